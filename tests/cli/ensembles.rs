//! Ensembles, floors and folds, and what is then done with the winner.

use std::io::Write;
use std::process::Stdio;

use itertools::Itertools;
use polars::prelude::{ParquetReader, SerReader};

use crate::support::{Record, Said, Sandbox, assert_mentions, below, lines, number, uniform};

const MODELS: &str = "
[train]
embedding_size = 4
epochs = 12
batch_size = 32
[models.blend]
ensemble = ['lr', 'fm', 'fnn']
[models.lr]
kind = 'lr'
[models.fm]
kind = 'fm'
points = [{ l2 = 0.1, dropout = 0 }, { dropout = 0.2, l2 = 1 }]
[models.fnn]
kind = 'fnn'
pretrain = 'fm'
weight_averaging = 0.5
[models.flat]
kind = 'constant'
[models.one]
kind = 'column_mean'
";

/// The rating depends on `shop` alone, and on `user` and `item` together.
fn ratings(rows: std::ops::Range<usize>) -> String {
    lines("id,user,item,shop,noise,rating", rows.len(), |offset| {
        let row = rows.start + offset;
        let [user, item, shop, noise] = ["user", "item", "shop", "noise"].map(|name| below(row, name, 6));
        let rating = shop as f64 + ((user + item) % 2) as f64 + uniform(row, "error");
        format!("{row:05},u{user},i{item},s{shop},n{noise},{rating:.3}")
    })
}

fn trained(data: &str) -> (Sandbox, Said) {
    let sandbox = Sandbox::new();
    sandbox.write("train.csv", ratings(0..1500));
    sandbox.write("test.csv", ratings(1500..2000));
    sandbox
        .write("x.toml", format!("[data]\nlabel = 'rating'\n{data}\n[columns]\nignore = ['id']\n{MODELS}"));
    let said = sandbox.succeed(&["run", "x.toml"]);
    (sandbox, said)
}

const GIVEN: &str = "train = 'train.csv'\ntest = 'test.csv'";

fn trials_of(sandbox: &Sandbox, model: &str) -> Vec<Record> {
    sandbox.trials("results/x").into_iter().filter(|trial| trial["model"] == model).collect()
}

fn predictions(said: &Said) -> Vec<f64> {
    said.stdout.lines().skip(1).map(|line| line.parse().unwrap()).collect()
}

fn test_rmse(said: &Said) -> f64 {
    let table = ratings(1500..2000);
    let labels = table.lines().skip(1).map(|line| line.rsplit(',').next().unwrap().parse::<f64>().unwrap());
    (predictions(said).iter().zip_eq(labels).map(|(own, label)| (own - label).powi(2)).sum::<f64>() / 500.0)
        .sqrt()
}

#[test]
fn an_ensemble_is_chosen_on_validation_and_predicts_what_it_was_scored_on() {
    for folds in ["", "folds = 3"] {
        let (sandbox, said) = trained(&format!("{GIVEN}\n{folds}"));
        assert_mentions(&said.stdout, &["won on validation", "better than flat", "beyond noise"]);
        let [blend] = &trials_of(&sandbox, "blend")[..] else { panic!("it is one trial") };
        let board = sandbox.csv("results/x/tables/leaderboard.csv");
        assert!(number(blend, "valid_rmse") <= number(&board[0], "Validation RMSE") + 1e-4);
        let predicted = sandbox.succeed(&["predict", "results/x", "test.csv", "--model", "blend"]);
        assert_mentions(&predicted.stderr, &["Using blend = "]);
        assert!((test_rmse(&predicted) - number(blend, "test_rmse")).abs() < 1e-5);

        let trials = sandbox.trials("results/x");
        sandbox
            .records("results/x", "safetensors")
            .iter()
            .for_each(|file| std::fs::remove_file(file).unwrap());
        std::fs::remove_file(&sandbox.records("results/x", "valid-scores")[0]).unwrap();
        sandbox.succeed(&["run", "x.toml"]);
        assert_eq!(sandbox.trials("results/x"), trials);
        assert_eq!(
            sandbox.succeed(&["predict", "results/x", "test.csv", "--model", "blend"]).stdout,
            predicted.stdout
        );

        sandbox.succeed(&[
            "explain",
            "results/x",
            "test.csv",
            "--model",
            "blend",
            "--means",
            "-o",
            "pairs.csv",
        ]);
        let strongest = sandbox.csv("pairs.csv").remove(0);
        assert_eq!([&strongest["column_a"], &strongest["column_b"]], ["user", "item"]);
        assert_mentions(&sandbox.fail(&["export", "results/x", "--model", "blend"]), &["is an ensemble"]);
        sandbox.succeed(&["export", "results/x"]);
    }
}

#[test]
fn the_floors_are_the_training_mean_and_the_best_columns_means() {
    let (sandbox, _) = trained("train = 'train.csv'\nvalid = 'test.csv'\ntest = 'test.csv'");
    let rows = sandbox.csv("train.csv");
    let mean = rows.iter().map(|row| number(row, "rating")).sum::<f64>() / 1500.0;
    let predict =
        |model| predictions(&sandbox.succeed(&["predict", "results/x", "test.csv", "--model", model]));
    assert!(predict("flat").iter().all(|own| (own - mean).abs() < 1e-5));
    for (new, own) in sandbox.csv("test.csv").iter().zip(predict("one")) {
        let alike = rows
            .iter()
            .filter(|row| row["shop"] == new["shop"])
            .map(|row| number(row, "rating"))
            .collect_vec();
        let smoothed = (alike.iter().sum::<f64>() + 10.0 * mean) / (alike.len() as f64 + 10.0);
        assert!((own - smoothed).abs() < 1e-4, "{own} and {smoothed}");
    }
}

#[test]
fn without_a_test_split_each_fold_tests_in_turn() {
    let (sandbox, said) = trained("path = 'train.csv'\nfolds = 4");
    assert_mentions(&said.stdout, &["over folds"]);
    for model in ["lr", "fnn", "blend"] {
        let trials = trials_of(&sandbox, model);
        assert_eq!(trials.iter().map(|trial| &trial["fold"]).collect_vec(), ["1", "2", "3", "4"]);
        assert!(trials.iter().map(|trial| &trial["test_rmse"]).all_unique());
    }
    let tested: u64 =
        sandbox.records("results/x", "labels").iter().map(|file| file.metadata().unwrap().len() / 4).sum();
    assert_eq!(tested, 1500);
    let said = sandbox.succeed(&["predict", "results/x", "test.csv", "--model", "fnn"]);
    assert_mentions(&said.stderr, &["the mean over 4 folds"]);
    assert!(test_rmse(&said) < 0.4);
    assert_mentions(
        &sandbox.fail(&["run", "x.toml", "--set", "data.split_time=id"]),
        &["train on the future"],
    );
}

#[test]
fn mistakes_in_ensembles_and_points_are_named() {
    let sandbox = Sandbox::with_rows(100);
    let cases = [
        ("[models.b]\nensemble = ['mf']", "no model `mf`"),
        ("[models.b]\nensemble = []", "one or more"),
        ("[models.b]\nensemble = ['fm']\n[models.c]\nensemble = ['b']", "an ensemble itself"),
        ("[models.b]\nensemble = ['fm']\n[models.c]\nkind = 'fm'\npretrain = 'b'", "no embeddings"),
        ("points = [{ l2 = 1 }, { dropout = 0 }]", "the same keys"),
        ("points = [{ l2 = -1 }]", "points.l2"),
        ("l2 = 1\npoints = [{ l2 = 2 }]", "given twice"),
    ];
    for (rest, cause) in cases {
        sandbox.experiment(&format!("[models.fm]\nkind = 'fm'\n{rest}"));
        assert_mentions(&sandbox.fail(&["run", "x.toml", "--dry-run"]), &[cause]);
    }
}

#[test]
fn a_refit_trains_on_every_row_and_shows_no_test_score() {
    let (sandbox, _) = trained(&format!("{GIVEN}\nfolds = 3"));
    // A shop that only the test file has, with ratings of its own.
    let with_new_shop = ratings(1500..2000).replace(",s5,", ",s9,");
    sandbox.write("test.csv", &with_new_shop);
    sandbox.succeed(&["run", "x.toml"]);
    let before = test_rmse(&sandbox.predict("test.csv"));
    for model in ["blend", "fnn"] {
        let said = sandbox.succeed(&["refit", "results/x", "--model", model, "--out", "final"]);
        assert_mentions(&said.stdout, &["all 2,000 rows"]);
        assert!(!format!("{}{}", said.stdout, said.stderr).contains("test RMSE"));
        let said = sandbox.succeed(&["predict", "final", "test.csv"]);
        assert_mentions(&said.stderr, &[&format!("Using {model}"), "before the refit"]);
        assert!(test_rmse(&said) < 0.45 && before > 0.8, "{} and {before}", test_rmse(&said));
    }
    sandbox.succeed(&["explain", "final", "test.csv", "--importance"]);
    assert_mentions(&sandbox.fail(&["report", "final"]), &["no scores to report"]);
    assert_mentions(&sandbox.fail(&["refit", "final", "--out", "again"]), &["a refit already"]);
    assert_mentions(&sandbox.fail(&["refit", "results/x", "--out", "results/x"]), &["another --out"]);
}

#[test]
fn importance_ranks_the_columns_of_any_model_with_labels_or_without() {
    let (sandbox, _) = trained(GIVEN);
    let unlabelled =
        ratings(1500..2000).lines().map(|line| line.rsplit_once(',').unwrap().0.to_owned()).join("\n");
    sandbox.write("new.csv", unlabelled);
    for (model, file) in ["blend", "fm", "lr", "one"].into_iter().cartesian_product(["test.csv", "new.csv"]) {
        sandbox.succeed(&["explain", "results/x", file, "--importance", "--model", model, "-o", "out.csv"]);
        let ranked = sandbox.csv("out.csv");
        assert_eq!((ranked.len(), ranked[0]["column"].as_str()), (4, "shop"));
        let has_pairs = ["blend", "fm"].contains(&model);
        assert_eq!(number(&ranked[2], "importance") > 0.2, has_pairs, "{model}: {ranked:?}");
        assert!(number(&ranked[3], "importance") < 0.1);
    }

    let sandbox = Sandbox::with_rows(3000);
    sandbox.train_fm("train = 'train.libfm'\ntest = 'test.libfm'");
    sandbox.succeed(&["explain", "results/x", "test.libfm", "--importance", "-o", "out.csv"]);
    let importances = sandbox.csv("out.csv").iter().map(|row| number(row, "importance") > 0.1).collect_vec();
    assert_eq!(importances, [true, true, false, false]);
}

#[test]
fn predict_keeps_columns_reads_standard_input_and_writes_parquet() {
    let (sandbox, _) = trained(GIVEN);
    let plain = predictions(&sandbox.predict("test.csv"));
    let piped = |text: &str, arguments: &[&str]| {
        let mut command = sandbox.command(&[&["predict", "results/x", "-"], arguments].concat());
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
        Said::from(child.wait_with_output().unwrap())
    };
    let rows = sandbox.read("test.csv").replace("\n01501,", "\n=1+1,");
    let said = piped(&rows, &["--keep", "ID,user", "--name", "stars"]);
    sandbox.write("kept.csv", &said.stdout);
    let kept = sandbox.csv("kept.csv");
    assert!(said.stdout.starts_with("id,user,stars\n01500,") && kept[1]["id"] == "'=1+1", "{said:?}");
    assert_eq!(kept.iter().map(|row| number(row, "stars")).collect_vec(), plain);
    assert_mentions(&piped("id,user\n1,2\n", &[]).stderr, &["error: standard input", "`item`"]);

    sandbox.succeed(&["predict", "results/x", "test.csv", "--keep", "id", "-o", "out.parquet"]);
    let frame =
        ParquetReader::new(std::fs::File::open(sandbox.path("out.parquet")).unwrap()).finish().unwrap();
    assert_eq!(frame["id"].str().unwrap().get(0), Some("01500"));
    assert_eq!(frame["prediction"].f32().unwrap().get(499), Some(plain[499] as f32));
    let fail = |more: &[&str]| sandbox.fail(&[&["predict", "results/x", "test.csv"], more].concat());
    assert_mentions(&fail(&["--keep", "usr"]), &["`user`"]);
    assert_mentions(&fail(&["--keep", "id", "--name", "id"]), &["two columns"]);
}
