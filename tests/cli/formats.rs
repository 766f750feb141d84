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

#[track_caller]
fn assert_predicts(sandbox: &Sandbox, arguments: &[&str], expected: &str) {
    sandbox.succeed(&[&["predict"], arguments, &["--output", "now.csv"]].concat());
    for (then, now) in itertools::zip_eq(sandbox.csv(expected), sandbox.csv("now.csv")) {
        assert!((number(&then, "prediction") - number(&now, "prediction")).abs() < 1e-5, "{arguments:?}");
    }
}

#[test]
fn a_results_folder_of_each_format_gives_its_report_and_its_predictions() {
    ["1", "2", "2-folds", "2-ranking"].into_iter().for_each(assert_opens);
}

#[test]
fn a_stored_ranking_recommends_as_before() {
    let sandbox = with_stored("2-ranking");
    sandbox.succeed(&["recommend", "results", "--model", "fm", "--top", "2", "--output", "now.csv"]);
    let items = |file| sandbox.csv(file).into_iter().map(|row| row["item"].clone()).collect::<Vec<_>>();
    assert_eq!(items("now.csv"), items("expected/lists.csv"));
}

fn assert_opens(version: &str) {
    let sandbox = with_stored(version);
    sandbox.succeed(&["report", "results"]);
    let (stored, redrawn) = (sandbox.csv("expected/trials.csv"), sandbox.csv("results/trials.csv"));
    assert_eq!(stored.len(), redrawn.len());
    for (stored, redrawn) in stored.iter().zip(&redrawn) {
        assert!(stored.iter().all(|(column, value)| redrawn[column] == *value), "{stored:?} {redrawn:?}");
        let model = &stored["model"];
        assert_predicts(
            &sandbox,
            &["results", "new.csv", "--model", model],
            &format!("expected/{model}.csv"),
        );
    }
}

/// One frame was saved as CSV and as Parquet, and a model was trained on each. Its columns are float ids, plain
/// and hashed, booleans, zoned times, lists, numbers near 1.7e9 and a side table's.
#[test]
fn models_of_format_1_predict_as_before_on_float_ids_booleans_and_zoned_times() {
    let sandbox = with_stored("1-typed");
    for format in ["csv", "parquet"] {
        assert_predicts(&sandbox, &[format, &format!("new.{format}")], &format!("expected/{format}.csv"));
    }
    // Format 1 misread this pair.
    assert_predicts(&sandbox, &["csv", "new.parquet"], "expected/csv.csv");
    assert_mentions(&sandbox.succeed(&["predict", "parquet", "new.csv"]).stderr, &["`time`", "UTC"]);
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

/// If a new key breaks this, give it a value in `TrainSettings::neutral` or `Kind::neutral`.
#[test]
fn a_trials_name_stays_as_it_is_from_release_to_release() {
    let sandbox = Sandbox::with_rows(100);
    sandbox.experiment("[models.fm]\nkind = 'fm'\nepochs = 1\n");
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    let name = "d8983299ae377593e673a13f72c15951";
    assert_eq!(sandbox.csv("out/trials.csv")[0]["record"], name);
    assert!(sandbox.path(&format!("out/records/{name}.safetensors")).exists());

    let run = repro::sweep::Results::load(&sandbox.path("out")).unwrap().run;
    let with_new_key = |value: f64| {
        let mut plan = run.trials[0].clone();
        plan.neutral.insert("warm_up".into(), 0.0.into());
        plan.settings.insert("warm_up".into(), value.into());
        run.trial_id(&plan, None)
    };
    assert!(with_new_key(0.0) == name && with_new_key(0.1) != name);
}
