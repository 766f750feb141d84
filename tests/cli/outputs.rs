//! No command replaces an input, another's file, or models of other data.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::damage::snapshot;
use crate::support::*;
use crate::tables::{LOG, clicks};

#[test]
fn output_refuses_inputs_and_results_by_any_path() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", clicks(300));
    sandbox.train_fm(LOG);
    sandbox.write("copy.csv", clicks(300));
    sandbox.write("log.csv", clicks(310));
    sandbox.write("parts/a.csv", clicks(20));
    fs::hard_link(sandbox.path("parts/a.csv"), sandbox.path("hard.csv")).unwrap();
    symlink("results/x/run.json", sandbox.path("soft.csv")).unwrap();
    let weights = sandbox.records("results/x", "safetensors").remove(0);
    let before = snapshot(&sandbox.path(""));
    let results = ["results/x/run.json", "results/x/trials.csv", "soft.csv", weights.to_str().unwrap()];
    for output in
        [["parts/a.csv", "hard.csv", "log.csv", "copy.csv"], results].concat().into_iter().chain(["x.toml"])
    {
        for command in ["predict", "explain"] {
            assert_mentions(
                &sandbox.fail(&[command, "results/x", "parts", "-o", output]),
                &["would replace"],
            );
        }
    }
    assert_mentions(&sandbox.fail(&["export", "results/x", "-o", "log.csv"]), &["trained from"]);
    assert!(snapshot(&sandbox.path("")) == before);
    let onto_itself = ["compare", "results/x/trials.csv", "--label", "seed", "--out", "results/x"];
    sandbox.fail(&onto_itself);
    assert!(before[&sandbox.path("results/x/trials.csv")] == sandbox.read("results/x/trials.csv").as_bytes());
}

#[test]
fn another_file_keeps_its_mode_and_a_link_its_target() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", clicks(300));
    sandbox.train_fm(LOG);
    sandbox.write("private/scores.csv", "old");
    fs::set_permissions(sandbox.path("private/scores.csv"), Permissions::from_mode(0o600)).unwrap();
    symlink("private/scores.csv", sandbox.path("link.csv")).unwrap();
    sandbox.succeed(&["predict", "results/x", "log.csv", "-o", "link.csv"]);
    assert!(sandbox.path("link.csv").is_symlink() && sandbox.csv("private/scores.csv").len() == 300);
    assert_eq!(sandbox.path("private/scores.csv").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn compare_on_another_file_or_label_gets_a_folder_of_its_own() {
    let sandbox = Sandbox::new();
    let row = |row| format!("u{},i{},{},{}", below(row, "u", 9), below(row, "i", 9), row % 2, row % 3 % 2);
    sandbox.write("shop.de.csv", lines("user,item,click,buy", 200, row));
    sandbox.write("shop.fr.csv", lines("user,item,click,buy", 220, row));
    let compare =
        |file, label| sandbox.succeed(&["compare", file, "--label", label, "--set", "train.epochs=1"]).stdout;
    compare("shop.de.csv", "click");
    let first = snapshot(&sandbox.path("results/shop"));
    assert_mentions(&compare("shop.fr.csv", "click"), &["results/shop-fr/report.html"]);
    assert_mentions(&compare("shop.fr.csv", "buy"), &["results/shop-fr-buy/report.html"]);
    sandbox.succeed(&["compare", "shop.de.csv", "--label", "click", "--dry-run"]);
    assert!(snapshot(&sandbox.path("results/shop")) == first);
    assert_mentions(&compare("shop.de.csv", "click"), &["results/shop/report.html"]);
}

#[test]
fn models_of_a_folders_earlier_data_still_predict() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", clicks(300));
    sandbox.write("new.csv", clicks(20));
    sandbox.train_fm(LOG);
    let before = sandbox.predict("new.csv").stdout;
    sandbox.write("log.csv", clicks(400));
    let said = sandbox.succeed(&["run", "x.toml"]).stderr;
    let aside = said.split_whitespace().find(|word| word.starts_with("results/x/earlier/")).unwrap();
    assert_eq!(sandbox.succeed(&["predict", aside, "new.csv"]).stdout, before);
    assert_ne!(sandbox.predict("new.csv").stdout, before);
    sandbox.succeed(&["report", aside]);
    sandbox.write("log.csv", clicks(300));
    sandbox.succeed(&["run", "x.toml", "--set", "models.fm.epochs=1"]);
    assert_eq!(sandbox.succeed(&["predict", aside, "new.csv"]).stdout, before);
}

#[test]
fn a_report_on_several_runs_leaves_them_untouched_and_has_what_is_declared() {
    let sandbox = Sandbox::with_rows(300);
    sandbox.experiment("[tables.own]\n[models.fm]\nkind = 'fm'\nepochs = 1\n");
    sandbox.succeed(&["run", "x.toml", "--out", "runs/a"]);
    sandbox.succeed(&["run", "x.toml", "--out", "runs/b", "--set", "models.fm.epochs=2"]);
    let before = snapshot(&sandbox.path("runs"));
    sandbox.write("f.toml", "title = 'Two budgets'\n[tables.sizes]\ny = 'parameters'\n");
    sandbox.succeed(&["report", "runs/a", "runs/b", "--declare", "f.toml", "--out", "c"]);
    assert!(snapshot(&sandbox.path("runs")) == before);
    assert_mentions(&sandbox.read("c/report.md"), &["Two budgets"]);
    assert_eq!(sandbox.csv("c/tables/sizes-2.csv")[0]["Model"], "fm");
}

#[test]
fn escape_sequences_in_users_text_do_not_reach_the_terminal() {
    let sandbox = Sandbox::new();
    let row = |row| format!("u{},{}", row % 7, row % 3 % 2);
    sandbox.write("log\u{1b}[2J.csv", lines("\u{1b}]0;user\u{7},click", 200, row));
    sandbox.write(
        "x.toml",
        "title = \"\\u001b[31m\"\n[data]\npath = 'log*.csv'\nlabel = 'click'\n[models.lr]\nkind = 'lr'\n",
    );
    for arguments in
        [&["run", "x.toml"][..], &["data", "inspect", "log*.csv", "--label", "absent"], &["run", "\u{9b}2J"]]
    {
        let Said { stdout, stderr, .. } = sandbox.attempt(arguments);
        assert!(
            !stderr.is_empty() && !(stdout + &stderr).contains(['\u{1b}', '\u{7}', '\u{9b}']),
            "{arguments:?}"
        );
    }
}
