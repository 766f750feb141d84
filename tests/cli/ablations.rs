//! Data as an axis of a sweep, scores by segment, and one table over several runs.

use itertools::Itertools;

use crate::support::{Sandbox, assert_mentions, below, lines, number, uniform};

/// A click follows the user's taste for the item. `noise` says nothing, and a user in the last rows is new.
fn with_log() -> Sandbox {
    let row = |row: usize| {
        let user = below(row, "user", 30) + if row >= 5700 { 100 } else { 0 };
        let item = below(row, "item", 20);
        let click =
            ((uniform(user, "taste") < 0.5) == item.is_multiple_of(2)) != (uniform(row, "slip") < 0.1);
        format!("u{user},i{item},n{},{row},{}", below(row, "noise", 3), u8::from(click))
    };
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", lines("user,item,noise,time,click", 6000, row));
    sandbox
}

fn experiment(data: &str, rest: &str) -> String {
    format!(
        "[data]\npath = 'log.csv'\nlabel = 'click'\n{data}\n[columns]\nignore = ['time']\n\
         [train]\nepochs = 10\nembedding_size = 4\n[models.lr]\nkind = 'lr'\n[models.fm]\nkind = 'fm'\n{rest}"
    )
}

#[test]
fn an_ablation_of_every_column_says_which_ones_matter() {
    let sandbox = with_log();
    sandbox.write("x.toml", experiment("", "grid.without = ['user', 'item', 'noise']"));
    sandbox.succeed(&["run", "x.toml"]);
    let table = sandbox.csv("results/x/tables/differences.csv");
    let verdicts = table.iter().map(|row| (&*row["Without"], row["Verdict"].split(',').next().unwrap()));
    assert_eq!(
        verdicts.collect_vec(),
        [("none", ""), ("user", "worse"), ("item", "worse"), ("noise", "tie")]
    );
    let gap = number(&table[1], "Test log loss") - number(&table[0], "Test log loss");
    assert!((number(&table[1], "Difference") - gap).abs() < 1e-9);
    assert_mentions(&sandbox.predict("log.csv").stderr, &["fm without=[]"]);
    assert_mentions(&sandbox.fail(&["run", "x.toml", "--set", "models.fm.without=usr"]), &["`user`"]);
}

#[test]
fn a_curve_over_training_size_falls_and_is_scored_on_the_same_test_rows() {
    let sandbox = with_log();
    sandbox.write("x.toml", experiment("", "grid.train_share = [0.02, 0.1, 1.0]"));
    sandbox.succeed(&["run", "x.toml"]);
    let table = sandbox.csv("results/x/tables/differences.csv");
    assert!(table.iter().map(|row| number(row, "Train share")).eq([1.0, 0.1, 0.02]), "{table:?}");
    assert!(table.iter().map(|row| number(row, "Test log loss")).is_sorted(), "{table:?}");
    assert!(
        table[2]["Verdict"].starts_with("worse")
            && sandbox.path("results/x/figures/train_share.svg").exists()
    );
    let labels = sandbox.records("results/x", "labels").into_iter().map(|file| std::fs::read(file).unwrap());
    assert_eq!(labels.dedup_with_count().map(|(count, _)| count).collect_vec(), [3]);
}

#[test]
fn five_folds_are_tested_with_their_shared_training_rows_in_mind() {
    let sandbox = with_log();
    sandbox.write("x.toml", experiment("folds = 5", ""));
    assert_mentions(&sandbox.succeed(&["run", "x.toml"]).stdout, &["Nadeau and Bengio", "worse"]);
    assert_mentions(&sandbox.read("results/x/report.md"), &["split into 5 folds", "is positive where it is"]);
}

#[test]
fn segments_score_the_same_rows_as_a_file_of_them_does() {
    let sandbox = with_log();
    let tables =
        "[tables.cold]\nsegments = 'seen:user'\ny = 'test_auc'\n[tables.by_noise]\nsegments = 'noise'\n";
    sandbox.write("x.toml", experiment("split_time = 'time'", tables));
    sandbox.succeed(&["run", "x.toml"]);
    let of_fm = |table: &str, segment: &str| {
        let row = sandbox.csv(&format!("results/x/tables/{table}.csv")).remove(1);
        number(&row, row.keys().find(|title| title.starts_with(segment)).expect(segment))
    };
    assert!(of_fm("cold", "seen (300 rows)") > 0.85 && of_fm("cold", "unseen (300 rows)") < 0.65);

    let log = sandbox.read("log.csv");
    let rows = log.lines().take(1).chain(log.lines().skip(5401).filter(|line| line.contains(",n1,")));
    sandbox.write("some.csv", rows.collect_vec().join("\n"));
    assert_mentions(
        &sandbox.predict("some.csv").stderr,
        &[&format!("log loss {:.6}", of_fm("by_noise", "n1"))],
    );
    assert_mentions(&sandbox.fail(&["run", "x.toml", "--set", "tables.cold.segments=seen:usr"]), &["`user`"]);
}

#[test]
fn runs_with_the_same_test_rows_share_a_leaderboard_whatever_their_columns() {
    let sandbox = with_log();
    sandbox.write("x.toml", experiment("", ""));
    sandbox.succeed(&["run", "x.toml", "--out", "all"]);
    sandbox.succeed(&["run", "x.toml", "--out", "few", "--set", "columns.ignore=['time','user']"]);
    let said = sandbox.succeed(&["report", "all", "few", "--out", "both"]).stdout;
    assert!(said.contains("Leaderboard") && !said.contains("rows differ"), "{said}");
    let board = sandbox.csv("both/tables/leaderboard.csv");
    assert!(board[1..].iter().all(|row| row["Against the best"].starts_with("worse")), "{board:?}");
}

#[test]
fn one_table_over_data_sets_has_the_best_the_runner_up_marks_and_mean_ranks() {
    let sandbox = with_log();
    sandbox.write("x.toml", experiment("", ""));
    sandbox.succeed(&["run", "x.toml", "--out", "a"]);
    sandbox.succeed(&["run", "x.toml", "--out", "b", "--set", "data.split_seed=1"]);
    let command = ["report", "a", "b", "--out", "both", "--measures", "test_auc,test_logloss", "--against"];
    sandbox.succeed(&[&command[..], &["LR"]].concat());
    let ranks = sandbox.csv("both/tables/runs.csv").iter().map(|row| number(row, "Mean rank")).collect_vec();
    assert_eq!(ranks, [2.0, 1.0]);
    for (file, marks) in [
        ("tables/runs.tex", [r"\textbf{0.", r"\underline{0.", r"\uparrow"]),
        ("report.md", ["**0.", "<ins>0.", "**↑"]),
        ("report.html", ["<b>0.", "<u>0.", "</b>↑"]),
    ] {
        assert_mentions(&sandbox.read(&format!("both/{file}")), &marks);
    }
    assert_eq!(sandbox.csv("both/figures/runs.csv").len(), 8);
    assert_mentions(&sandbox.fail(&[&command[..], &["nfm"]].concat()), &["no run has a model `nfm`"]);
}
