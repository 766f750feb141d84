//! Results folders that earlier releases wrote must open whole. tests/formats/ holds one for each version of
//! the stored formats, made from generated rows; never rewrite one.

use std::path::Path;

use crate::support::*;

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy(&entry.path(), &target);
        } else {
            std::fs::copy(entry.path(), target).unwrap();
        }
    }
}

fn with_stored(version: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    copy(Path::new(&in_repository(&format!("tests/formats/{version}"))), &sandbox.path(""));
    sandbox
}

#[test]
fn a_results_folder_of_format_1_gives_its_report_and_its_predictions() {
    let sandbox = with_stored("1");
    sandbox.succeed(&["report", "results"]);
    let (stored, redrawn) = (sandbox.csv("expected/trials.csv"), sandbox.csv("results/trials.csv"));
    assert_eq!(stored.len(), redrawn.len());
    for (stored, redrawn) in stored.iter().zip(&redrawn) {
        assert!(stored.iter().all(|(column, value)| redrawn[column] == *value), "{stored:?} {redrawn:?}");
        let model = &stored["model"];
        sandbox.succeed(&["predict", "results", "new.csv", "--model", model, "--output", "now.csv"]);
        for (then, now) in
            itertools::zip_eq(sandbox.csv(&format!("expected/{model}.csv")), sandbox.csv("now.csv"))
        {
            assert!((number(&then, "prediction") - number(&now, "prediction")).abs() < 1e-5, "{model}");
        }
    }
}

#[test]
fn a_folder_from_a_later_release_is_refused_and_left_as_it_is() {
    let sandbox = with_stored("1");
    let later = sandbox.read("results/run.json").replacen("\"format\":1", "\"format\":999", 1);
    sandbox.write("results/run.json", &later);
    assert_mentions(&sandbox.fail(&["report", "results"]), &["format 999", "upgrade"]);
    assert_mentions(&sandbox.fail(&["run", "x.toml", "--out", "results"]), &["format 999", "upgrade"]);
    assert_eq!(sandbox.read("results/run.json"), later);
}
