//! Labels, splits and sampled negatives.

use std::collections::HashSet;

use itertools::Itertools;

use crate::support::{Sandbox, assert_mentions, below, lines};
use crate::tables::{GIVEN, LOG};

fn labelled(rows: usize, label: impl Fn(usize) -> &'static str) -> String {
    lines("user,item,click", rows, |row| {
        format!("u{},i{},{}", below(row, "user", 9), below(row, "item", 7), label(row))
    })
}

#[test]
fn held_out_labels_that_are_spelt_otherwise_are_refused_in_training_and_in_predict() {
    let sandbox = Sandbox::new();
    let cases = [
        ("positive = 'high'", ["low", "high"], ["low.", "high."], "`high.`"),
        ("positive = 'high'", ["low", "high"], ["lo", "hi"], "`hi`"),
        ("", ["0", "1"], ["1", "2"], "2"),
    ];
    for (keys, trained, other, named) in cases {
        for name in ["train.csv", "valid.csv", "test.csv"] {
            sandbox.write(name, labelled(200, |row| trained[row % 2]));
        }
        sandbox.train_fm(&format!("{GIVEN}{keys}"));
        sandbox.write("test.csv", labelled(200, |row| other[row % 2]));
        assert_mentions(&sandbox.fail(&["run", "x.toml"]), &["test.csv:", named]);
        assert_mentions(&sandbox.fail(&["predict", "results/x", "test.csv"]), &["test.csv:", named]);
    }
    sandbox.write("log.csv", labelled(200, |row| ["low", "high", "low.", "high."][row % 4]));
    assert_mentions(&sandbox.refuse(&format!("{LOG}positive = 'high'")), &["log.csv:5", "`high.`"]);
}

#[test]
fn a_few_stray_labels_are_refused_and_each_remedy_works() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", labelled(500, |row| if row % 50 == 3 { "-1" } else { ["0", "1"][row % 2] }));
    assert_mentions(
        &sandbox.refuse(LOG),
        &["log.csv:5", "-1 in 10", "data.task", "data.threshold", "data.missing"],
    );
    assert_mentions(&sandbox.encode(&format!("{LOG}task = 'regression'")).shown, &["regression"]);
    assert_mentions(&sandbox.encode(&format!("{LOG}threshold = 1")).shown, &["positive class is 1 or more"]);
    let skipped = sandbox.encode(&format!("{LOG}missing = [-1]\nskip_unlabelled = true"));
    assert_mentions(&skipped.shown, &["positive class is `1`", "10 of 500"]);
}

#[test]
fn a_rare_class_is_in_every_split_and_a_split_without_it_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", labelled(1500, |row| if row % 300 == 7 { "1" } else { "0" }));
    for seed in 0..3 {
        let data = sandbox.encode(&format!("{LOG}split_seed = {seed}")).data;
        let positives = [data.train, data.valid, data.test].map(|rows| rows.labels.iter().sum::<f32>());
        assert_eq!((positives, data.summary.rows), ([3.0, 1.0, 1.0], [1200, 150, 150]));
    }
    for (labels, constant) in [(["0", "1", "0"], "0"), (["2.5", "3", "4"], "3")] {
        sandbox.write("train.csv", labelled(90, |row| labels[row % 3]));
        sandbox.write("valid.csv", labelled(90, |row| labels[row % 3]));
        sandbox.write("test.csv", labelled(30, |_| constant));
        assert_mentions(&sandbox.refuse(GIVEN), &[&format!("all 30 test rows have the label {constant}")]);
    }
}

#[test]
fn a_held_out_negative_is_none_of_its_users_items_in_any_split() {
    let sandbox = Sandbox::new();
    let log =
        lines("user,item", 900, |row| format!("u{},i{}", below(row, "user", 20), below(row, "item", 60)));
    sandbox.write("log.csv", &log);
    let known: HashSet<&str> = log.lines().collect();
    let encoding =
        sandbox.encode("path = 'log.csv'\nnegatives = { user = 'user', item = 'item', count = 3 }");
    let is_known = |rows, row| {
        let pair = encoding
            .row(rows, row)
            .iter()
            .map(|(name, _)| name.split_once('=').map_or("", |parts| parts.1))
            .join(",");
        known.contains(pair.as_str())
    };
    for rows in [&encoding.data.valid, &encoding.data.test] {
        assert!((0..rows.len()).all(|row| is_known(rows, row) == (rows.labels[row] == 1.0)));
    }
    let train = &encoding.data.train;
    assert!(
        (0..train.len()).any(|row| train.labels[row] == 0.0 && is_known(train, row)),
        "training has no look ahead"
    );
}

#[test]
fn rows_without_labels_get_no_metrics() {
    let sandbox = Sandbox::new();
    let features = |row| format!("{},{}", below(row, "user", 2), 500 + below(row, "item", 7));
    sandbox.write("log.csv", (0..200).map(|row| format!("{},{}\n", row % 2, features(row))).join(""));
    sandbox.train_fm("path = 'log.csv'\nlabel = 1");
    assert_mentions(&sandbox.predict("log.csv").stderr, &["Against the labels"]);
    sandbox.write("new.csv", (0..50).map(features).join("\n"));
    let said = sandbox.predict("new.csv");
    assert!(said.stdout.lines().count() == 51 && !said.stderr.contains("Against"), "{said:?}");
}

#[test]
fn predict_writes_a_row_for_each_row_even_a_blank_one() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", labelled(200, |row| ["0", "1"][row % 2]));
    sandbox.train_fm(LOG);
    for text in ["user,item\n,\nu1,i1\n,\nu1,i2\n\n", ",\nu1,i1\n,\nu1,i2\n"] {
        sandbox.write("new.csv", text);
        let scores = sandbox.predict("new.csv").stdout.lines().skip(1).map(String::from).collect_vec();
        assert!(scores.len() == 4 && scores[0] == scores[2] && scores[0] != scores[1], "{text}: {scores:?}");
    }
    sandbox.train_fm(&format!("{LOG}[columns]\nignore = ['item']"));
    sandbox.write("new.csv", "user\nu1\n\nu2\n");
    assert_eq!(sandbox.predict("new.csv").stdout.lines().count(), 4);
}
