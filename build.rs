//! Checks libtorch's version, and records where it lies, so that binaries run with no library path set.

use std::path::Path;

fn main() {
    println!("cargo::rerun-if-changed=libtorch-version");
    let wanted = include_str!("libtorch-version").trim();
    let folder = std::env::var("DEP_TCH_LIBTORCH_LIB").expect("torch-sys names libtorch's folder");
    let header = Path::new(&folder).join("../include/torch/headeronly/version.h");
    if !std::fs::read_to_string(header).is_ok_and(|text| text.contains(&format!("\"{wanted}\""))) {
        println!(
            "cargo::error=repro needs libtorch {wanted}, and {folder} holds another version; unset LIBTORCH and run `make build`"
        );
    }
    println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
}
