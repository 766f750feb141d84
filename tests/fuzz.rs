//! Damaged libFM files and stored results give an answer or an error, and never a panic.
//! `REPRO_FUZZ_ROUNDS` makes the search longer. This is a program of its own, since it moves the cache.

use std::collections::BTreeMap;
use std::fs;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64Mcg;
use repro::data::{self, Request};
use repro::models::Registry;
use repro::sweep::Results;
use repro::train::{Predictor, Weights};
use serde_json::{Value, json};

const PIECES: [&str; 22] = [
    "",
    " ",
    ":",
    "\n",
    "\r",
    "#",
    "-",
    ".",
    "0",
    "1",
    "qid:",
    "nan",
    "inf",
    "1e39",
    "1e-45",
    "é",
    "\0",
    "\u{feff}",
    "4294967295",
    "4294967296",
    "18446744073709551615",
    "18446744073709551616",
];

/// The first input that led to each place of a panic.
static PANICS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
static INPUT: Mutex<String> = Mutex::new(String::new());

/// Whether `work` succeeded.
fn attempt(input: String, work: impl FnOnce() -> Result<()>) -> bool {
    *INPUT.lock().unwrap() = input;
    matches!(panic::catch_unwind(AssertUnwindSafe(work)), Ok(Ok(())))
}

fn damage_bytes(bytes: &mut Vec<u8>, random: &mut Pcg64Mcg) {
    for _ in 0..random.random_range(1..4) {
        let start = random.random_range(0..=bytes.len());
        let end = bytes.len().min(start + random.random_range(0..4));
        match random.random_range(0..10) {
            0 => bytes.truncate(start),
            1 | 2 => bytes[start..end].fill(random.random()),
            _ => drop(bytes.splice(start..end, PIECES.choose(random).unwrap().bytes())),
        }
    }
}

/// Changes one value and keeps the JSON valid. Returns where, and to what.
fn damage_value(value: &mut Value, random: &mut Pcg64Mcg) -> String {
    let mut children: Vec<(String, &mut Value)> = match value {
        Value::Object(table) => table.iter_mut().map(|(key, own)| (key.clone(), own)).collect(),
        Value::Array(items) => items.iter_mut().map(|own| ("[]".to_owned(), own)).collect(),
        _ => Vec::new(),
    };
    if !children.is_empty() && random.random_bool(0.85) {
        let (key, child) = children.swap_remove(random.random_range(0..children.len()));
        return format!(".{key}{}", damage_value(child, random));
    }
    let choices = match value {
        Value::Number(_) => json!([0, 1, 2, 7, -1, 0.5, 70_000, 1e300]),
        Value::Array(items) => json!([[], items[1.min(items.len())..], ([&items[..], items].concat())]),
        Value::Object(_) => json!([{}, null]),
        _ => json!(["", "fm", "é", null, true, false]),
    };
    *value = choices.as_array().unwrap().choose(random).unwrap().clone();
    format!(" = {value:.80}")
}

fn read_libfm(file: &Path, format: Option<&str>) -> Result<()> {
    let data = serde_json::from_value(json!({ "path": file, "format": format }))?;
    data::prepare(&Request { data, ..Request::default() }, &|_| {}).map(drop)
}

fn use_results(folder: &Path, with_report: bool) -> Result<()> {
    let results = Results::load(&folder.join("results"))?;
    if with_report {
        repro::report::write(&results)?;
    }
    let encoder = results.encoder(0)?;
    let encoded = encoder.encode(&serde_json::from_value(json!({ "path": folder.join("new.csv") }))?)?;
    encoder.slots().for_each(drop);
    for trial in &results.trials {
        let Some(record) = &trial.record else { continue };
        let weights = Weights::load(&results.weights_file(record))?;
        Predictor::new(&Registry::default(), &results.run.schema, trial.plan.setup(), &weights)?
            .scores(&encoded.rows);
    }
    Ok(())
}

/// Copies the stored folder, and returns the files under its `results/`.
fn restore(to: &Path) -> Vec<PathBuf> {
    let from = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1");
    let all =
        glob::glob(&format!("{}/**/*.*", from.display())).unwrap().flatten().filter(|path| path.is_file());
    let copy = |path: PathBuf| {
        let target = to.join(path.strip_prefix(&from).unwrap());
        repro::files::write(&target, &fs::read(path).unwrap()).unwrap();
        target
    };
    all.map(copy).filter(|path| path.starts_with(to.join("results"))).collect()
}

#[test]
fn no_damage_causes_a_panic() {
    let scratch = tempfile::tempdir().unwrap();
    // SAFETY: this is the program's only test, and it has started no thread yet.
    unsafe { std::env::set_var("REPRO_CACHE", scratch.path().join("cache")) };
    let rounds: usize = std::env::var("REPRO_FUZZ_ROUNDS").map_or(200, |rounds| rounds.parse().unwrap());
    let (mut random, mut opened) = (repro::ops::stream(1, "fuzz"), [0, 0]);
    panic::set_hook(Box::new(|info| {
        let cause =
            format!("{:.200}, from {}", info.payload_as_str().unwrap_or_default(), INPUT.lock().unwrap());
        PANICS.lock().unwrap().entry(info.location().unwrap().to_string()).or_insert(cause);
    }));

    let file = scratch.path().join("rows");
    for round in 0..2 * rounds {
        let (field, format) =
            [("", None), ("", Some("libfm")), ("0:", None), ("1:", Some("libffm"))][round % 4];
        let row = |row: usize| format!("{} {field}{}:1 {field}{}:0.5\n", row % 2, row % 3, 5 + row % 4);
        let mut bytes = (0..20).map(row).collect::<String>().into_bytes();
        damage_bytes(&mut bytes, &mut random);
        fs::write(&file, &bytes).unwrap();
        opened[0] += usize::from(attempt(bytes.escape_ascii().to_string(), || read_libfm(&file, format)));
    }

    let stored = restore(scratch.path());
    let central: Vec<_> =
        stored.iter().filter(|path| path.ends_with("run.json") || path.ends_with("columns.json")).collect();
    for round in 0..rounds {
        let path = if round % 2 == 0 {
            *central.choose(&mut random).unwrap()
        } else {
            stored.choose(&mut random).unwrap()
        };
        let whole = fs::read(path).unwrap();
        let (mut bytes, mut change) = (whole.clone(), String::new());
        match serde_json::from_slice::<Value>(&whole) {
            Ok(mut value) if random.random_bool(0.9) => {
                change = damage_value(&mut value, &mut random);
                bytes = value.to_string().into_bytes();
            }
            _ => damage_bytes(&mut bytes, &mut random),
        }
        fs::write(path, bytes).unwrap();
        let input = format!("{}{change}", path.file_name().unwrap().display());
        let with_report = !path.ends_with("columns.json");
        opened[1] += usize::from(attempt(input, || use_results(scratch.path(), with_report)));
        fs::write(path, whole).unwrap();
    }

    drop(panic::take_hook());
    let panics = PANICS.lock().unwrap();
    assert!(panics.is_empty(), "{panics:#?}");
    // Damage that is always refused at the door would test little.
    assert!(opened.iter().all(|&count| count > rounds / 20), "{opened:?}");
}
