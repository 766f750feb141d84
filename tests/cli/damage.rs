//! Stored files that are damaged or missing: each gives the sound result or a clear error.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::support::*;

const EXPERIMENT: &str = "figures.curves = {}\n[data]\npath = 'log.csv'\nlabel = 'click'\n\
    [columns]\nweight = 'weight'\ngroup = 'user'\n[train]\nepochs = 4\nbatch_size = 32\n\
    [models.lr]\nkind = 'lr'\n[models.fm]\nkind = 'fm'\nembedding_size = 4\nlearning_rate = 0.1\n";

fn trained() -> Sandbox {
    let sandbox = Sandbox::new();
    let row = |row| {
        let (user, item) = (below(row, "user", 8), below(row, "item", 8));
        let click = u8::from((user + item).is_multiple_of(2) != (uniform(row, "noise") < 0.1));
        format!("u{user},i{item},{}.5,{},{click}", below(row, "price", 50), 1 + row % 3)
    };
    sandbox.write("log.csv", lines("user,item,price,weight,click", 1000, row));
    sandbox.write("x.toml", EXPERIMENT);
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    sandbox
}

/// Every file under a folder, with its bytes.
pub fn snapshot(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let within = |path: PathBuf| {
        if path.is_dir() { snapshot(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() }
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| within(entry.unwrap().path())).collect()
}

/// The numbers of a report, without its times.
fn numbers(sandbox: &Sandbox, folder: &str) -> [Vec<Record>; 2] {
    let mut leaderboard = sandbox.csv(&format!("{folder}/tables/leaderboard.csv"));
    leaderboard.iter_mut().for_each(|row| drop(row.remove("Training (s)")));
    [sandbox.trials(folder), leaderboard]
}

fn survives(damage: impl Fn(&mut Vec<u8>, usize)) {
    let sandbox = trained();
    let predict = ["predict", "out", "log.csv"];
    let (predictions, sound) = (sandbox.succeed(&predict).stdout, numbers(&sandbox, "out"));
    let image = fs::read(sandbox.path("out/figures/curves.png")).unwrap();
    let stored: BTreeMap<_, _> =
        ["out", "cache"].iter().flat_map(|folder| snapshot(&sandbox.path(folder))).collect();
    for (number, (path, bytes)) in stored.iter().filter(|(_, bytes)| !bytes.is_empty()).enumerate() {
        stored.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        let mut damaged = bytes.clone();
        damage(&mut damaged, number);
        fs::write(path, damaged).unwrap();

        let name = path.file_name().unwrap().to_str().unwrap();
        let unless_refused = |arguments: &[&str]| {
            let said = sandbox.attempt(arguments);
            assert!(
                said.code == Some(0) || (said.code == Some(1) && said.stderr.contains(name)),
                "{path:?}: {said:?}"
            );
            (said.code == Some(0)).then_some(said.stdout)
        };
        assert!(unless_refused(&predict).is_none_or(|now| now == predictions), "{path:?}");
        assert!(
            unless_refused(&["report", "out"]).is_none() || numbers(&sandbox, "out") == sound,
            "{path:?}"
        );

        // A run makes everything again. With its records gone, it has to train on what the cache gives.
        if path.starts_with(sandbox.path("cache")) {
            sandbox.records("out", "json").iter().for_each(|record| fs::remove_file(record).unwrap());
        }
        sandbox.succeed(&["run", "x.toml", "--out", "out"]);
        assert_eq!(numbers(&sandbox, "out"), sound, "{path:?}");
        assert!(fs::read(sandbox.path("out/figures/curves.png")).unwrap() == image, "{path:?}");
        assert!(sandbox.succeed(&predict).stdout == predictions, "{path:?}");
    }
}

#[test]
fn each_stored_file_in_turn_is_half_zeroed() {
    survives(|bytes, _| {
        let half = bytes.len() / 2;
        bytes[half..].fill(0);
    });
}

#[test]
fn each_stored_file_in_turn_is_cut_short() {
    survives(|bytes, _| bytes.truncate(bytes.len() / 2));
}

#[test]
fn each_stored_file_in_turn_has_a_bit_flipped() {
    survives(|bytes, number| {
        // In text, a digit's last bit leaves a file that still parses.
        let from = below(number, "place", bytes.len());
        let place = (from..bytes.len()).find(|&place| bytes[place].is_ascii_digit()).unwrap_or(from);
        bytes[place] ^= 1;
    });
}

#[test]
fn predict_uses_the_winner_without_its_scores_and_refuses_without_its_record() {
    let sandbox = trained();
    let winner = &sandbox.csv("out/trials.csv")[1]["record"];
    fs::remove_file(sandbox.path(&format!("out/records/{winner}.scores"))).unwrap();
    assert_mentions(&sandbox.succeed(&["predict", "out", "log.csv"]).stderr, &["Using fm"]);
    fs::remove_file(sandbox.path(&format!("out/records/{winner}.json"))).unwrap();
    assert_mentions(&sandbox.fail(&["predict", "out", "log.csv"]), &[winner, "is missing"]);
}

#[test]
fn a_folder_that_was_copied_without_its_dot_files_opens_and_keeps_its_owners_files() {
    let sandbox = trained();
    sandbox.write("out/figures/mine.svg", "mine");
    for arguments in [&["report", "out"][..], &["run", "x.toml", "--out", "out"]] {
        fs::remove_file(sandbox.path("out/.repro-files")).unwrap();
        let _ = fs::remove_file(sandbox.path("out/records/.repro-lock"));
        sandbox.succeed(arguments);
    }
    assert_eq!(sandbox.read("out/figures/mine.svg"), "mine");
}

#[test]
fn rows_that_are_appended_while_a_file_is_read_are_noticed() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", lines("user,click", 200_000, |row| format!("u{},{}", row % 50, row % 3 % 2)));
    let mut command = sandbox.command(&["compare", "log.csv", "--label", "click", "--dry-run"]);
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = fs::OpenOptions::new().append(true).open(sandbox.path("log.csv")).unwrap();
    wait_until("it ends", || {
        log.write_all(b"u1,1\n").unwrap();
        run.try_wait().unwrap().is_some()
    });
    assert_mentions(
        &Said::from(run.wait_with_output().unwrap()).stderr,
        &["log.csv changed while it was being read"],
    );
}
