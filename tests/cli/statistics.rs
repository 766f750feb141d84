//! Counts and label means as features: what they add, and that they leak nothing.

use itertools::Itertools;

use crate::support::{Sandbox, assert_mentions, below, lines, number, uniform};

const NETWORK: &str =
    "[models.net]\nkind = 'dnn'\nembedding_size = 4\nhidden = [32]\nepochs = 6\npatience = 0\n";

/// Each user has about four rows, which share a day.
fn log(rows: usize, click: impl Fn(usize, usize, usize) -> bool) -> String {
    lines("user,item,day,noise,click", rows, |row| {
        let (user, item) = (below(row, "user", rows / 4), below(row, "item", 40));
        format!(
            "u{user},i{item},{},n{},{}",
            user % 50,
            below(row, "noise", 3),
            u8::from(click(row, user, item))
        )
    })
}

fn experiment(data: &str, statistics: &str) -> String {
    format!(
        "[data]\npath = 'log.csv'\nlabel = 'click'\nsplit = [0.6, 0.2, 0.2]\n{data}\n\
         [columns]\nignore = ['user', 'item', 'day']\nstatistics = {statistics}\n{NETWORK}\
         [tables.last]\nseries = 'net epoch=last'\ny = ['train_auc', 'valid_auc']\n"
    )
}

/// Training and validation AUC after the last epoch, and test AUC.
fn aucs(sandbox: &Sandbox) -> Vec<f64> {
    let last = sandbox.csv("results/x/tables/last.csv").remove(0);
    let on_curve =
        last.iter().filter(|(title, _)| title.ends_with("AUC")).map(|(_, auc)| auc.parse().unwrap());
    on_curve.chain([number(&sandbox.trials("results/x")[0], "test_auc")]).collect()
}

#[test]
fn statistics_of_random_labels_predict_nothing_on_any_split() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", log(20_000, |row, _, _| uniform(row, "click") < 0.4));
    for data in ["", "split_time = 'day'", "split_group = 'day'"] {
        sandbox.write("x.toml", experiment(data, "['user', 'item', ['user', 'item']]"));
        assert_mentions(&sandbox.succeed(&["run", "x.toml"]).stdout, &["Label statistics are on"]);
        let aucs = aucs(&sandbox);
        assert!(aucs.len() == 3 && aucs.iter().all(|auc| (auc - 0.5).abs() < 0.05), "{data}: {aucs:?}");
    }
}

#[test]
fn a_column_beside_its_own_statistic_does_not_give_a_training_row_its_label() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", log(20_000, |row, _, _| uniform(row, "click") < 0.4));
    let columns = "['user']\ncategorical = ['day']";
    sandbox.write("x.toml", experiment("", "['item', 'day']").replace("['user', 'item', 'day']", columns));
    // A network fits some noise in any case.
    let [with, without] = ["beside", "no"].map(|usage| {
        sandbox.succeed(&["run", "x.toml", "--set", &format!("train.use_statistics={usage}")]);
        aucs(&sandbox)
    });
    assert!(
        with.iter().zip(&without).all(|(with, without)| (with - without).abs() < 0.04),
        "{with:?} {without:?}"
    );
}

#[test]
fn a_training_row_learns_nothing_from_its_own_time_or_group() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", log(8000, |_, user, _| uniform(user, "taste") < 0.5));
    for (data, is_learnable) in [("", true), ("split_time = 'day'", false), ("split_group = 'day'", false)] {
        sandbox.write("x.toml", experiment(data, "['user', 'item']"));
        sandbox.succeed(&["run", "x.toml"]);
        let aucs = aucs(&sandbox);
        assert!(
            aucs.iter().all(|&auc| if is_learnable { auc > 0.95 } else { auc < 0.57 }),
            "{data}: {aucs:?}"
        );
    }
}

#[test]
fn a_saved_model_has_its_statistics_for_tables_and_for_libfm_rows() {
    let sandbox = Sandbox::with_rows(3000);
    let cell = |row: usize| {
        let (tags, price) = (["a|b", "b|a", "c", ""][below(row, "tags", 4)], uniform(row, "price"));
        let click = (tags.len() == 3) == (price < 0.5);
        format!("{tags},{price},2024-03-{:02} 10:00,{}", 1 + below(row, "day", 28), u8::from(click))
    };
    sandbox.write("train.csv", lines("tags,price,time,click", 3000, cell));
    sandbox.write("test.csv", lines("tags,price,time,click", 500, |row| cell(row + 3000)));
    let cases = [
        (
            "train = 'train.csv'\ntest = 'test.csv'\nlabel = 'click'",
            "['time', ['tags', 'price']]",
            "test.csv",
        ),
        (
            "train = 'train.libfm'\ntest = 'test.libfm'\nfields = { a = [0, 9], b = [10, 19], c = [20, 39] }",
            "[['a', 'b']]",
            "test.libfm",
        ),
    ];
    for (data, statistics, test) in cases {
        let models = "[models.lr]\nkind = 'lr'\ngrid.use_statistics = ['beside', 'no']\n";
        sandbox.write("x.toml", format!("[data]\n{data}\n[columns]\nstatistics = {statistics}\n{models}"));
        sandbox.succeed(&["run", "x.toml"]);
        let trials = sandbox.trials("results/x");
        let aucs = trials.iter().map(|trial| number(trial, "test_auc")).collect_vec();
        assert!(aucs[0] > 0.85 && aucs[1] < 0.62, "{test}: {aucs:?}");
        let loss = format!("log loss {:.6}", number(&trials[0], "test_logloss"));
        assert_mentions(&sandbox.predict(test).stderr, &[&loss]);
    }
}

#[test]
fn mistakes_in_statistics_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", log(400, |row, _, _| row % 2 == 0));
    let cases = [
        ("['click']", "is the label"),
        ("['usr']", "`user`"),
        ("[[]]", "one or more different columns"),
        ("[['user', 'item'], ['item', 'user']]", "listed twice"),
    ];
    for (statistics, cause) in cases {
        sandbox.write("x.toml", experiment("", statistics));
        assert_mentions(&sandbox.fail(&["run", "x.toml"]), &["columns.statistics", cause]);
    }
}

#[test]
fn negatives_that_were_made_before_the_split_draw_a_warning() {
    let sandbox = Sandbox::new();
    let row = |row: usize| format!("u{},i{},1,{}", row / 2, below(row, "item", 40), row % 2);
    sandbox.write("log.csv", lines("user,item,day,click", 2000, row));
    sandbox.write("x.toml", experiment("", "['user']"));
    assert_mentions(&sandbox.succeed(&["run", "x.toml"]).stdout, &["`user` tend to have opposite labels"]);
}
