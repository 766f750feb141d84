//! `repro compare`, from a table to a leaderboard.

use itertools::Itertools;

use crate::support::{Record, Sandbox, assert_mentions, below, lines, number, real_data, uniform};
use crate::tables::clicks;

const SEVEN: [&str; 7] = ["afm", "deepfm", "fm", "fnn", "lr", "nfm", "pnn"];

const ADDED: [&str; 3] = ["ensemble", "constant", "column_mean"];

/// A model's test score, at its trial with the least validation `loss`.
fn tuned(trials: &[Record], model: &str, loss: &str, score: &str) -> f64 {
    let own = trials.iter().filter(|trial| trial["model"] == model && trial["status"] == "ok");
    number(own.min_by(|a, b| number(a, loss).total_cmp(&number(b, loss))).expect(model), score)
}

fn finished(trials: &[Record]) -> Vec<&str> {
    trials
        .iter()
        .filter(|trial| trial["status"] == "ok" && !ADDED.contains(&trial["model"].as_str()))
        .map(|trial| trial["model"].as_str())
        .unique()
        .sorted()
        .collect()
}

#[test]
fn compare_ranks_the_seven_and_writes_an_experiment_that_runs_the_same() {
    let sandbox = Sandbox::new();
    let table = clicks(2000).lines().enumerate().map(|(at, line)| format!("{at},{line}")).join("\n");
    sandbox.write("my log.csv", table.replacen('0', "request", 1));
    let command = ["compare", "my log.csv", "--label", "click", "--set", "train.embedding_size=8"];
    assert_mentions(
        &sandbox.succeed(&command).stdout,
        &[
            "`request` (row id)",
            "better than constant",
            "better than column_mean",
            "beyond noise",
            "repro run results/my-log/my-log.toml",
        ],
    );
    let trials = sandbox.trials("results/my-log");
    assert_eq!(finished(&trials), SEVEN);
    for model in SEVEN {
        let auc = tuned(&trials, model, "valid_logloss", "test_auc");
        assert!(auc > 0.72, "{model} has AUC {auc}");
    }

    let file = "results/my-log/my-log.toml";
    let written = sandbox.read(file);
    assert_mentions(
        &written,
        &[
            "categorical = [\"user\", \"item\"]",
            "ignore = [\"request\"]",
            "embedding_size = 8",
            "folds = 5",
            "statistics = [[\"user\", \"item\"]",
        ],
    );
    sandbox.succeed(&["run", file, "--out", "afresh"]);
    assert_eq!(sandbox.trials("afresh"), trials);
    sandbox.succeed(&command);
    assert_eq!(sandbox.read(file), written);
    let pairs = sandbox.succeed(&["explain", "results/my-log", "my log.csv", "--means"]);
    assert!(pairs.stdout.lines().nth(1).unwrap().starts_with("user,item,"), "{pairs:?}");
    sandbox.write(file, format!("{written}# mine\n"));
    assert_mentions(&sandbox.fail(&command), &["has been edited"]);
    assert!(sandbox.read(file).ends_with("# mine\n"));
}

#[test]
fn compare_fits_labels_of_any_scale_from_numbers_alone() {
    let sandbox = Sandbox::new();
    let row = |at: usize| {
        let (a, b) = ((at * 37 % 101) as f64 / 50.0 - 1.0, (at * 53 % 103) as f64 / 51.0 - 1.0);
        let wild = ["1e9", "", "NaN", "inf"].get(at).map_or(format!("{}.5", at % 9), |&cell| cell.into());
        format!("{a},{b},{wild},7,{}\n", 500_000.0 + 300_000.0 * a * b)
    };
    sandbox.write("houses.csv", format!("a,b,wild,same,price\n{}", (0..1000).map(row).join("")));
    sandbox.succeed(&[
        "compare",
        "houses.csv",
        "--label",
        "price",
        "--set",
        "columns.numeric=['wild','same']",
    ]);
    let trials = sandbox.trials("results/houses");
    let rmse = |model| tuned(&trials, model, "valid_rmse", "test_rmse");
    assert!(SEVEN.iter().all(|&model| model == "lr" || rmse(model) < 0.5 * rmse("constant")), "{trials:?}");
}

#[test]
fn compare_runs_what_it_can_on_one_column_or_on_rows_without_fields() {
    let sandbox = Sandbox::new();
    let rows = || (0..200).map(|at| (at % 5, usize::from((at % 5 < 2) != (at % 7 == 0))));
    sandbox.write("one.csv", format!("a,y\n{}", rows().map(|(a, y)| format!("v{a},{y}\n")).join("")));
    sandbox.succeed(&["compare", "one.csv", "--label", "y", "--set", "train.epochs=2"]);
    assert_eq!(finished(&sandbox.trials("results/one")), SEVEN);
    assert_mentions(&sandbox.fail(&["compare", "one.csv"]), &["--label"]);
    assert_mentions(
        &sandbox.fail(&["compare", "one.csv", "--label", "y", "--set", "train.epoch=2"]),
        &["`epochs`"],
    );

    sandbox.write(
        "ragged.svm",
        rows().map(|(a, y)| format!("{y} {a}:1 9:0.5{}\n", " 10:1".repeat(a % 2))).join(""),
    );
    let said = sandbox.succeed(&["compare", "ragged.svm", "--set", "train.epochs=2"]);
    assert_mentions(&said.stderr, &["fnn is left out", "deepfm is left out", "data.fields"]);
    assert_eq!(finished(&sandbox.trials("results/ragged")), ["afm", "fm", "lr", "nfm"]);
}

#[test]
fn compare_takes_other_kinds_and_leaves_out_those_that_a_wide_table_has_no_room_for() {
    let sandbox = Sandbox::new();
    let header = (0..1500).map(|column| format!("c{column},")).join("") + "y";
    let row = |row: usize| {
        let cells = (0..1500).map(|column| format!("v{},", below(row, &column.to_string(), 3))).join("");
        format!("{cells}{}", u8::from((below(row, "7", 3) == 0) != (uniform(row, "noise") < 0.1)))
    };
    sandbox.write("wide.csv", lines(&header, 800, row));
    let command = ["compare", "wide.csv", "--label", "y", "--minutes", "0.1", "--jobs", "2", "--models"];
    let said = sandbox.succeed(&[&command[..], &["lr,afm,DCN"]].concat());
    assert_mentions(&said.stdout, &["afm is left out: ", "column_mean (by `c7`)"]);
    assert_eq!(finished(&sandbox.trials("results/wide")), ["dcn", "lr"]);
    assert_mentions(&sandbox.fail(&[&command[..], &["deepfn"]].concat()), &["`deepfm`"]);
}

#[test]
#[ignore = "needs real data; `make test` runs it when REPRO_DATA is set"]
fn real_data_compare_tunes_fm_on_movielens_to_an_rmse_of_at_most_0_95() {
    let folder = real_data().join("ml-100k");
    let (sandbox, [train, test]) = (Sandbox::new(), ["ua.base", "ua.test"].map(|name| folder.join(name)));
    let files = [train.to_str().unwrap(), "--test", test.to_str().unwrap()];
    sandbox.succeed(
        &[&["compare", "--label", "3", "--set", "columns.ignore=[4]", "--dry-run"], &files[..]].concat(),
    );
    let written = sandbox.read("results/ua/ua.toml");
    let only_fm =
        written.split("\n\n").filter(|part| !part.starts_with("[models.") || part.starts_with("[models.fm]"));
    sandbox.write("x.toml", only_fm.collect_vec().join("\n\n"));
    sandbox.succeed(&["run", "x.toml"]);
    let rmse = tuned(&sandbox.trials("results/x"), "fm", "valid_rmse", "test_rmse");
    assert!(rmse <= 0.95, "{rmse}");
}
