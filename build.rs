//! Checks libtorch's version, and records where it lies, so that binaries run with no library path set.

use std::env;
use std::path::Path;

fn main() {
    println!("cargo::rerun-if-changed=libtorch-version");
    // They are part of the program.
    println!("cargo::rerun-if-changed=experiments");
    println!("cargo::rerun-if-env-changed=REPRO_WHEEL");
    let wanted = include_str!("libtorch-version").trim();
    let folder = env::var("DEP_TCH_LIBTORCH_LIB").expect("torch-sys names libtorch's folder");
    let header = Path::new(&folder).join("../include/torch/headeronly/version.h");
    if !Path::new(&folder).exists() {
        // torch-sys remembers the folder, and pip removes its build environment.
        println!(
            "cargo::error=an earlier build used {folder}, which is gone; run `cargo clean --release -p torch-sys`, or unset CARGO_TARGET_DIR"
        );
    } else if !std::fs::read_to_string(header).is_ok_and(|text| text.contains(&format!("\"{wanted}\""))) {
        println!(
            "cargo::error=repro needs libtorch {wanted}, and {folder} holds another version; \
             point LIBTORCH at a copy of {wanted}, or in a checkout unset it and run `make build`"
        );
    }
    // A crate that depends on this one reads it as DEP_REPRO_LIBTORCH.
    println!("cargo::metadata=libtorch={folder}");
    let search = if env::var_os("REPRO_WHEEL").is_some() { beside_a_wheel() } else { folder };
    println!("cargo::rustc-link-arg=-Wl,-rpath,{search}");
}

/// pip puts the program in `bin/`, and torch under the `lib/` beside it, in a folder that names Python's version.
fn beside_a_wheel() -> String {
    let layouts = [("lib", "site"), ("lib64", "site"), ("lib", "dist")];
    let folders = (11..=15).flat_map(|minor| {
        layouts.map(|(lib, kind)| format!("$ORIGIN/../{lib}/python3.{minor}/{kind}-packages/torch/lib"))
    });
    folders.collect::<Vec<_>>().join(":")
}
