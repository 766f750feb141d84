//! Using a trained model: `predict`, `explain` and `export`, and starting from exported vectors.

use itertools::Itertools;

use crate::support::{Record, Sandbox, assert_mentions, number};
use crate::tables::clicks;

const DATA: &str = "[data]\ntrain = 'train.csv'\ntest = 'test.csv'\nlabel = 'click'\n";
const TRAIN: &str = "[train]\nepochs = 6\nbatch_size = 32\nembedding_size = 4\nhidden = [8]\n";

fn models(kinds: &[&str]) -> String {
    kinds.iter().map(|kind| format!("[models.{kind}]\nkind = '{kind}'\n")).join("")
}

/// Runs an experiment on a click log into results/x, and returns the test file's text.
fn train(sandbox: &Sandbox, rest: &str) -> String {
    let all = clicks(1100);
    let test = all.lines().take(1).chain(all.lines().skip(1001)).join("\n");
    sandbox.write("train.csv", all.lines().take(1001).join("\n"));
    sandbox.write("test.csv", &test);
    sandbox.write("x.toml", format!("{DATA}{rest}"));
    sandbox.succeed(&["run", "x.toml"]);
    test
}

fn output(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Record> {
    sandbox.succeed(&[arguments, &["--output", "out.csv"]].concat());
    sandbox.csv("out.csv")
}

fn predict(sandbox: &Sandbox, file: &str, more: &[&str]) -> Vec<f64> {
    let rows = output(sandbox, &[&["predict", "results/x", file], more].concat());
    rows.iter().map(|row| number(row, "prediction")).collect()
}

fn vector(row: &Record) -> [f64; 4] {
    ["e0", "e1", "e2", "e3"].map(|axis| number(row, axis))
}

#[test]
fn predict_gives_the_runs_test_score_from_the_results_folder_alone() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "users.csv",
        format!("user,team\n{}", (0..12).map(|at| format!("u{at},t{}\n", at % 2)).join("")),
    );
    let kinds = models(&["lr", "fm", "fnn", "pnn", "deepfm", "nfm", "afm"]);
    let test = train(&sandbox, &format!("join = [{{ path = 'users.csv', on = 'user' }}]\n{TRAIN}{kinds}"));
    ["train.csv", "users.csv", "x.toml"]
        .iter()
        .for_each(|name| std::fs::remove_file(sandbox.path(name)).unwrap());
    std::fs::remove_dir_all(sandbox.path("cache")).unwrap();
    sandbox
        .write("reversed.csv", test.lines().map(|line| line.split(',').rev().skip(1).join(";")).join("\r\n"));

    let trials = sandbox.trials("results/x");
    for trial in &trials {
        let predictions = predict(&sandbox, "reversed.csv", &["--model", &trial["model"]]);
        let loss = |(line, p): (&str, f64)| -(if line.ends_with('1') { p } else { 1.0 - p }).ln() / 100.0;
        let loss: f64 = test.lines().skip(1).zip_eq(predictions).map(loss).sum();
        assert!((loss - number(trial, "test_logloss")).abs() < 1e-5, "{loss} {trial:?}");
    }
    let best = trials
        .iter()
        .min_by(|a, b| number(a, "valid_logloss").total_cmp(&number(b, "valid_logloss")))
        .unwrap();
    let expected = predict(&sandbox, "reversed.csv", &["--model", &best["model"]]);
    assert_eq!(predict(&sandbox, "test.csv", &[]), expected);
    sandbox.write("bare.csv", test.lines().skip(1).map(|line| &line[..line.len() - 2]).join("\n"));
    assert_eq!(predict(&sandbox, "bare.csv", &[]), expected);

    let header = "user,item,price,genres,time\n";
    sandbox.write("odd.csv", format!("{header}new,99,1e9,x|y,\nu1,1,inf,,\nu1,1,NaN,a,\nu1,1,,a,\n"));
    let odd = predict(&sandbox, "odd.csv", &[]);
    assert!(odd.iter().all(|p| (0.0..=1.0).contains(p)) && odd[2] == odd[3], "{odd:?}");
    assert_mentions(&sandbox.succeed(&["predict", "results/x", "odd.csv"]).stderr, &["user 25.00%"]);
    sandbox.write("alone.csv", format!("{header}u1,1,,a,\n"));
    assert!((predict(&sandbox, "alone.csv", &[])[0] - odd[3]).abs() < 1e-6, "a row's score is its own");

    sandbox.write("short.csv", "user,price\nu1,3\n");
    assert_mentions(
        &sandbox.fail(&["predict", "results/x", "short.csv"]),
        &["short.csv has no column `item`"],
    );
    assert_mentions(&sandbox.fail(&["predict", "results/x", "odd.csv", "--model", "deepfn"]), &["`deepfm`"]);
    assert_mentions(
        &sandbox.fail(&["predict", "results/x", "odd.csv", "-o", "./odd.csv"]),
        &["would replace"],
    );
}

#[test]
fn predict_takes_libfm_rows_with_or_without_labels() {
    let sandbox = Sandbox::with_rows(500);
    sandbox.experiment(&format!("{TRAIN}{}", models(&["deepfm"])));
    sandbox.succeed(&["run", "x.toml"]);
    let test = sandbox.read("test.libfm");
    let rows = test.lines().map(|line| line.split_once(' ').unwrap()).collect_vec();
    sandbox.write("bare.libfm", rows.iter().map(|row| row.1).join("\n"));
    let errors = rows
        .iter()
        .zip_eq(predict(&sandbox, "bare.libfm", &[]))
        .map(|(row, p)| row.0.parse::<f64>().unwrap() - p);
    let rmse = (errors.map(|error| error * error).sum::<f64>() / 300.0).sqrt();
    assert!((rmse - number(&sandbox.trials("results/x")[0], "test_rmse")).abs() < 1e-5);
}

#[test]
fn explained_pairs_add_up_to_the_score_and_single_out_the_planted_pair() {
    let sandbox = Sandbox::new();
    train(
        &sandbox,
        &format!("[columns]\nignore = ['price', 'time', 'genres']\n{TRAIN}{}", models(&["lr", "fm", "afm"])),
    );
    for model in ["fm", "afm"] {
        let exported = output(&sandbox, &["export", "results/x", "--model", model]);
        let weight = |column: &str, value: &str| {
            number(
                exported.iter().find(|row| row["column"] == column && row["value"] == value).unwrap(),
                "linear",
            )
        };
        let pairs = output(&sandbox, &["explain", "results/x", "test.csv", "--model", model]);
        let rows = itertools::izip!(
            sandbox.csv("test.csv"),
            pairs,
            predict(&sandbox, "test.csv", &["--model", model])
        );
        let biases = rows.map(|(row, pair, p)| {
            (p / (1.0 - p)).ln()
                - weight("user", &row["user"])
                - weight("item", &row["item"])
                - number(&pair, "contribution")
        });
        let (low, high) = biases.minmax().into_option().unwrap();
        assert!(
            high - low < 1e-3,
            "{model}: what is left must be the one bias, and runs from {low} to {high}"
        );
    }
    assert_mentions(
        &sandbox.fail(&["explain", "results/x", "test.csv", "--model", "lr"]),
        &["no pair interactions"],
    );

    train(&sandbox, &format!("{TRAIN}{}", models(&["deepfm", "afm"])));
    for model in ["deepfm", "afm"] {
        let means = output(&sandbox, &["explain", "results/x", "test.csv", "--model", model, "--means"]);
        assert_eq!([&means[0]["column_a"], &means[0]["column_b"]], ["user", "item"], "{model}");
    }
    let pairs = output(&sandbox, &["explain", "results/x", "test.csv", "--model", "afm"]);
    let totals = pairs.iter().map(|pair| (&pair["row"], number(pair, "attention"))).into_grouping_map().sum();
    assert!(totals.len() == 100 && totals.values().all(|total| (total - 1.0).abs() < 1e-4), "{totals:?}");
}

#[test]
fn embeddings_start_from_exported_vectors_frozen_or_not() {
    let sandbox = Sandbox::new();
    train(&sandbox, &format!("{TRAIN}{}", models(&["fm"])));
    sandbox.succeed(&["export", "results/x", "--output", "vectors.csv"]);
    let (text, given) = (sandbox.read("vectors.csv"), sandbox.csv("vectors.csv"));
    let starts = "[models.frozen]\nkind = 'fnn'\nembeddings = 'vectors.csv'\nfreeze = ['embeddings']\n\
                  [models.free]\nkind = 'fm'\nlinear_init = 1\nembeddings = 'vectors.csv'\n";
    let exported =
        |model| output(&sandbox, &["export", "results/x", "--model", model]).iter().map(vector).collect_vec();
    train(&sandbox, &format!("{TRAIN}{starts}"));
    assert_eq!(exported("frozen"), given.iter().map(vector).collect_vec());
    assert_ne!(exported("free"), exported("frozen"));
    assert_eq!(sandbox.trials("results/x").len(), 2, "FNN needs no FM start now");

    sandbox.write("vectors.csv", "column,value,a,b,c,d\nuser,u3,1,2,3,4\nuser,stranger,0,0,0,0\n");
    assert_mentions(&sandbox.succeed(&["run", "x.toml"]).stderr, &["1 of its 2 vectors"]);
    let (u3, vectors) = (given.iter().position(|row| row["value"] == "u3").unwrap(), exported("frozen"));
    assert!(vectors[u3] == [1.0, 2.0, 3.0, 4.0] && vectors[u3 + 1].iter().all(|number| number.abs() < 0.1));

    sandbox.write("vectors.csv", text);
    assert_mentions(
        &sandbox.fail(&["run", "x.toml", "--set", "train.embedding_size=8"]),
        &["embedding_size = 4"],
    );
}

#[test]
fn exported_values_are_not_formulas() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", clicks(200).replace("u1,", "=1+1,"));
    sandbox.write("x.toml", format!("[data]\npath = 'log.csv'\nlabel = 'click'\n{TRAIN}{}", models(&["fm"])));
    sandbox.succeed(&["run", "x.toml"]);
    let exported = output(&sandbox, &["export", "results/x"]);
    assert!(exported.iter().any(|row| row["value"] == "'=1+1"));
    let said = sandbox.succeed(&["run", "x.toml", "--set", "models.fm.embeddings=out.csv"]);
    // The last row is the bias.
    assert_mentions(&said.stderr, &[&format!("{0} of its {0} vectors", exported.len() - 1)]);
}

#[test]
fn a_row_of_weight_two_counts_as_that_row_twice() {
    let sandbox = Sandbox::new();
    let all = clicks(200);
    let (header, rows) = (all.lines().next().unwrap(), all.lines().skip(1).enumerate().collect_vec());
    let weighted = rows.iter().map(|(at, row)| format!("{row},{}\n", 1 + at % 2)).join("");
    let doubled = rows.iter().map(|(at, row)| format!("{row},1\n").repeat(1 + at % 2)).join("");
    let experiment = "[data]\ntrain = 'log.csv'\nvalid = 'log.csv'\ntest = 'log.csv'\nlabel = 'click'\n\
                      [columns]\nweight = 'w'\nignore = ['price', 'time']\n\
                      [models.fm]\nkind = 'fm'\nembedding_size = 4\nepochs = 5\nbatch_size = 1000\nlinear_init = 0.1";
    sandbox.write("x.toml", experiment);
    let [one, other] = [weighted, doubled].map(|rows| {
        sandbox.write("log.csv", format!("{header},w\n{rows}"));
        sandbox.succeed(&["run", "x.toml"]);
        sandbox.trials("results/x").remove(0)
    });
    for metric in ["test_logloss", "test_auc"] {
        assert!((number(&one, metric) - number(&other, metric)).abs() < 1e-4, "{one:?} {other:?}");
    }
}

#[test]
fn predict_reads_a_file_that_needs_the_training_datas_settings() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", clicks(200).replace(',', "^"));
    let data = "[data]\npath = 'log.csv'\nlabel = 'click'\nseparator = '^'\n";
    sandbox.write("x.toml", format!("{data}{TRAIN}{}", models(&["lr"])));
    sandbox.succeed(&["run", "x.toml"]);
    sandbox.write("plain.csv", clicks(200));
    assert_eq!(predict(&sandbox, "log.csv", &[]), predict(&sandbox, "plain.csv", &[]));
}
