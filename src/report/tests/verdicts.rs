//! Rankings, ties, verdicts and advice.

use serde_json::json;

use super::fixture::{Fixture, grid, plan};
use crate::data::Task;
use crate::train::{Metric, Status};

/// The verdict of a claim, and whether `--check` would fail.
fn judge(fixture: &Fixture) -> (String, bool) {
    let failed = fixture.report().check_failed;
    (fixture.column("tables/claims.csv", "Verdict").remove(0), failed)
}

fn claim(task: Task, claim: &str) -> Fixture {
    Fixture::new(task, plan(), &format!("figures.a.series = 'lr'\n[claims.a]\n{claim}"))
}

/// Each model's standing on the leaderboard, without its p-value.
fn standings(fixture: &Fixture) -> Vec<String> {
    fixture.report();
    let standings = fixture.column("tables/leaderboard.csv", "Against the best");
    standings.iter().map(|standing| standing.split(',').next().unwrap().to_owned()).collect()
}

#[test]
fn a_difference_within_noise_is_a_tie_in_either_direction_of_metric_and_with_one_seed() {
    for (task, seeds) in [(Task::Regression, 1), (Task::Regression, 3), (Task::Binary, 1), (Task::Binary, 3)]
    {
        let plan = ["lr", "fm", "twin"].map(|model| grid(model, json!({}), seeds)).concat();
        let fixture = Fixture::new(task, plan, "figures.a = {}");
        assert_eq!(standings(&fixture), ["best", "tie", "worse"]);
        assert_eq!(fixture.column("tables/leaderboard.csv", "Model")[2], "lr");
    }
}

#[test]
fn seed_noise_turns_a_clear_difference_on_the_rows_into_a_tie() {
    let plan = ["nfm", "fm"].map(|model| grid(model, json!({}), 3)).concat();
    let mut fixture = Fixture::new(Task::Regression, plan, "figures.a = {}");
    assert_eq!(standings(&fixture), ["best", "worse"]);
    for (trial, score) in fixture.results.trials[3..].iter_mut().zip([0.2, 0.4, 0.6]) {
        trial.record.as_mut().unwrap().outcome.test.insert(Metric::Rmse, score);
    }
    assert_eq!(standings(&fixture), ["best", "tie"]);
}

#[test]
fn settings_are_chosen_on_validation_whatever_the_test_scores_say() {
    let mut fixture = Fixture::new(Task::Regression, grid("fm", json!({ "dropout": [0.2, 0.6] }), 1), "");
    fixture.results.trials[1].record.as_mut().unwrap().outcome.test.insert(Metric::Rmse, 0.01);
    fixture.report();
    assert_eq!(fixture.column("tables/leaderboard.csv", "Chosen settings"), ["dropout=0.2"]);
}

#[test]
fn without_test_scores_the_report_says_that_rows_were_not_tested() {
    let fixture =
        Fixture::new(Task::Regression, ["fm", "lr"].map(|model| grid(model, json!({}), 1)).concat(), "");
    std::fs::remove_file(fixture.path("records/1.scores")).unwrap();
    assert_eq!(standings(&fixture), ["best", "not tested"]);
    assert!(fixture.report().terminal.contains("the row-level test was not made"));
}

#[test]
fn a_claim_holds_fails_or_lies_within_noise() {
    let cases = [
        ("order = ['nfm', ['fm', 'twin'], 'lr']", "holds"),
        ("order = ['nfm', 'lr', 'fm']", "fails"),
        ("order = ['fm', 'twin']\ny = 'test'", "within noise"),
        ("order = ['nfm', 'fm']\neach = 'dropout'", "holds"),
        ("order = ['fm', 'fm dropout=0']\neach = 'dropout'", "fails"),
        ("order = ['fm', 'lr']\nby = '5%'", "holds"),
        ("order = ['fm', 'lr']\nby = 0.3", "fails"),
        ("order = ['* dropout=0.2', '* dropout=0.6']\nmodels = ['fm', 'nfm']", "holds"),
        ("order = ['*', 'fm']\nmodels = ['nfm', 'lr']", "fails"),
        ("order = ['nfm epoch=10', 'nfm epoch=2']", "holds"),
        ("order = ['nfm epoch=1000', 'lr']", "not checked"),
        ("improves = 'nfm'\nover = 'embedding_size'", "holds"),
        ("improves = 'nfm'\nover = 'dropout'", "fails"),
        ("close = ['fm', 'twin']\nwithin = 0.02", "holds"),
        ("close = 'fm'\nover = 'dropout'\nwithin = 0.01", "fails"),
    ];
    for task in [Task::Regression, Task::Binary] {
        for (text, verdict) in cases {
            assert_eq!(
                judge(&claim(task, text)),
                (verdict.to_owned(), verdict == "fails"),
                "{task:?}: {text}"
            );
        }
    }
    assert_eq!(judge(&claim(Task::Regression, "order = [0.35, 'fm', 0.45]")).0, "holds");
}

#[test]
fn a_claim_on_other_epochs_than_the_best_has_no_rows_and_with_one_seed_is_untested() {
    let cases = [
        ("10", "8", "untested (agrees)"),
        ("8", "10", "untested (disagrees)"),
        ("20", "18", "untested (agrees)"),
    ];
    for (winner, loser, verdict) in cases {
        let claim =
            format!("figures.a = {{}}\n[claims.a]\norder = ['lr epoch={winner}', 'lr epoch={loser}']");
        let fixture = Fixture::new(Task::Regression, grid("lr", json!({}), 1), &claim);
        assert_eq!(judge(&fixture), (verdict.to_owned(), false));
        assert!(fixture.column("tables/claims.csv", "Evidence")[0].ends_with("; noise unknown"));
    }
}

#[test]
fn a_check_waits_for_pending_trials_and_fails_on_diverged_ones() {
    let mut fixture = claim(Task::Regression, "order = ['lr', 'fm']");
    fixture.set("fm", |point| point == "dropout=0.6", None);
    assert_eq!(judge(&fixture), ("not checked".to_owned(), false));
    fixture.set("fm", |_| true, Some(Status::Diverged));
    assert_eq!(judge(&fixture), ("no result".to_owned(), true));
}

#[test]
fn a_published_value_is_matched_bettered_or_missed_in_the_metrics_direction() {
    let table = |values: &str| {
        format!(
            "[tables.a]\nseries = ['fm', 'twin', 'nfm']\n[tables.a.published]\nsource = 'Table 1'\nfrom = 'table'\n\
             tolerance = 0.01\ncause = 'A likely story'\nvalues = {values}"
        )
    };
    let cases = [
        (Task::Regression, "{ fm = 0.4, twin = 0.5, nfm = 0.2 }"),
        (Task::Binary, "{ fm = 0.96, twin = 0.9, nfm = 1.1 }"),
    ];
    for (task, values) in cases {
        let fixture = Fixture::new(task, plan(), &table(values));
        assert!(fixture.report().check_failed);
        assert_eq!(
            fixture.column("tables/a.csv", "Published verdict"),
            ["matches", "ours better", "ours worse"]
        );
        assert_eq!(
            fixture.column("tables/verdicts.csv", "Likely cause"),
            ["", "A likely story", "A likely story"]
        );
    }
    assert!(
        !Fixture::new(Task::Regression, plan(), &table("{ fm = 0.4, twin = 0.5 }")).report().check_failed
    );
}

#[test]
fn a_lower_training_score_differs_and_an_inferred_value_is_not_counted() {
    let table = "[tables.a]\nseries = ['fm', 'nfm']\ny = 'train_rmse'\n[tables.a.published]\nsource = 'Table 1'\n\
                 from = 'table'\ntolerance = 0.01\nvalues = { fm = 5, nfm = 0 }\ninferred.nfm = 'the rate'";
    let fixture = Fixture::new(Task::Regression, plan(), table);
    assert!(!fixture.report().check_failed);
    assert_eq!(fixture.column("tables/verdicts.csv", "Verdict"), ["differs", "not counted"]);
    assert_eq!(
        fixture.column("tables/verdicts.csv", "Likely cause"),
        ["", "Inferred from these values: the rate."]
    );
}

#[test]
fn advice_names_a_best_value_at_the_edge_and_a_model_still_improving() {
    let advice = Fixture::new(Task::Regression, plan(), "figures.a = {}").report().advice;
    assert_eq!(advice.len(), 2, "{advice:?}");
    assert!(advice[0].starts_with("nfm: the best embedding_size, 256, is the largest"));
    assert!(advice[1].starts_with("lr was still improving"));
}
