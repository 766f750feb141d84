//! `repro data split`, and models that are known by their predictions.

use std::path::Path;

use itertools::Itertools;

use crate::support::{Said, Sandbox, assert_mentions, below, in_repository, lines, number};
use crate::tables::clicks;

const FM: &str = "[models.fm]\nkind = 'fm'\nembedding_size = 4\nepochs = 4\n";
const MINE: &str = "[models.mine]\npredictions = 'mine.csv'\n";

/// Trains an FM, writes its splits, and returns its own `row,prediction` lines for the held-out rows.
fn own_predictions(sandbox: &Sandbox, data: &str) -> Vec<String> {
    sandbox.write("x.toml", format!("[data]\n{data}\n{FM}"));
    sandbox.succeed(&["run", "x.toml"]);
    sandbox.succeed(&["data", "split", "results/x", "--out", "splits"]);
    let of_split = |file: &str| {
        let said = sandbox.succeed(&["predict", "results/x", file, "--keep", "row"]);
        said.stdout.lines().skip(1).map(String::from).collect_vec()
    };
    [of_split("splits/valid.csv"), of_split("splits/test.csv")].concat()
}

fn write_predictions(sandbox: &Sandbox, lines: &[String]) {
    sandbox.write("mine.csv", format!("row,prediction\n{}\n", lines.join("\n")));
}

#[test]
fn a_models_own_predictions_in_another_order_give_its_scores_exactly_and_a_tie() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", clicks(3000));
    let pair = |row| format!("u{},i{}", below(row, "user", 60), below(row, "item", 300));
    sandbox.write("positives.csv", lines("user,item", 1500, pair));
    let cases = [
        "path = 'log.csv'\nlabel = 'click'",
        "path = 'log.csv'\nlabel = 'click'\ntask = 'regression'\nsplit_group = 'user'",
        "path = 'positives.csv'\nnegatives = { user = 'user', item = 'item' }",
    ];
    for data in cases {
        let mut predictions = own_predictions(&sandbox, data);
        predictions.sort_by_key(|line| xxhash_rust::xxh3::xxh3_64(line.as_bytes()));
        write_predictions(&sandbox, &predictions);
        let more = "[models.both]\nensemble = ['fm', 'mine']\n[claims.same]\nclose = ['fm', 'mine']\nwithin = 1e-12\n";
        sandbox.write("x.toml", format!("[data]\n{data}\n{FM}{MINE}{more}"));
        assert_mentions(&sandbox.succeed(&["run", "x.toml"]).stdout, &["1 holds"]);
        let trials = sandbox.trials("results/x");
        for (column, score) in
            trials[0].iter().filter(|(column, _)| column.starts_with("test_") || column.starts_with("valid_"))
        {
            assert_eq!(&trials[1][column], score, "{data}: {column}");
        }
        let board = sandbox.csv("results/x/tables/leaderboard.csv");
        let mine = board.iter().find(|row| row["Model"] == "mine").unwrap();
        assert!(mine["Against the best"].starts_with("tie"), "{data}: {mine:?}");
        assert_mentions(
            &sandbox.fail(&["predict", "results/x", "splits/test.csv", "--model", "mine"]),
            &["trained elsewhere"],
        );
    }
}

#[test]
fn predictions_that_are_not_for_these_rows_are_refused_with_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", clicks(600));
    let good = own_predictions(&sandbox, "path = 'log.csv'\nlabel = 'click'");
    sandbox.write("x.toml", sandbox.read("x.toml") + MINE);
    assert_mentions(&sandbox.fail(&["run", "x.toml"]), &["mine.csv", "repro data split"]);

    let first = good[0].split(',').next().unwrap();
    let trained = &sandbox.csv("splits/train.csv")[0]["row"];
    let with_first = |line: String| [&[line], &good[1..]].concat();
    let cases = [
        (good[1..].to_vec(), format!("1 of the 60 validation rows are missing, such as row {first}")),
        ([&good[..], &good[..1]].concat(), format!("mine.csv:122: row {first} is repeated")),
        (with_first(format!("{trained},0.5")), "is a training row".into()),
        (with_first("601,0.5".into()), "row 601 is in no split".into()),
        (with_first(format!("{first},-1.5")), "apply a sigmoid".into()),
        (with_first(format!("{first},")), "blank".into()),
    ];
    for (predictions, cause) in cases {
        write_predictions(&sandbox, &predictions);
        assert_mentions(&sandbox.fail(&["run", "x.toml"]), &[&cause]);
    }
    write_predictions(&sandbox, &good);
    assert_mentions(&sandbox.fail(&["run", "x.toml", "--set", "models.mine.seeds=[1,2]"]), &["{seed}"]);
    assert_mentions(&sandbox.fail(&["run", "x.toml", "--set", "data.folds=2"]), &["{fold}"]);
}

#[test]
fn the_written_splits_train_to_the_same_scores_as_the_data_that_they_came_from() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", clicks(1500));
    let whole = sandbox.train_fm("path = 'log.csv'\nlabel = 'click'");
    sandbox.succeed(&["data", "split", "x.toml", "--out", "splits"]);
    let files = "train = 'splits/train.csv'\nvalid = 'splits/valid.csv'\ntest = 'splits/test.csv'";
    assert_eq!(sandbox.train_fm(&format!("{files}\nlabel = 'click'\n[columns]\nignore = ['row']")), whole);
}

#[test]
fn each_row_tests_in_one_fold_and_libfm_fields_become_columns() {
    let sandbox = Sandbox::with_rows(500);
    sandbox.write("x.toml", "[data]\npath = 'train.libfm'\nfolds = 3\n");
    sandbox.succeed(&["data", "split", "x.toml", "--out", "splits"]);
    let source = sandbox.read("train.libfm");
    let source = source.lines().collect_vec();
    let tested = (1..=3).flat_map(|fold| sandbox.csv(&format!("splits/fold{fold}/test.csv"))).collect_vec();
    assert!(tested.iter().map(|row| number(row, "row") as usize).sorted().eq(1..=500));
    for mut row in tested {
        let line = source[row.remove("row").unwrap().parse::<usize>().unwrap() - 1];
        assert_eq!(row.remove("label").unwrap() == "0", line.starts_with('-'));
        assert!(row.len() == 4 && row.values().all(|index| line.contains(&format!(" {index}:1"))), "{row:?}");
    }
}

#[test]
#[ignore = "needs Python with torch, and pdflatex"]
fn the_pytorch_example_ends_in_a_latex_table_over_two_data_sets() {
    let sandbox = Sandbox::new();
    let row = |row: usize| {
        let [user, movie, tag] = ["user", "movie", "tag"].map(|field| below(row, field, 8));
        format!("{} {user}:1 {}:1 {}:1\n", if (user + movie) % 2 == 0 { 1 } else { -1 }, 10 + movie, 20 + tag)
    };
    for (split, rows) in [("train", 0..4000), ("validation", 4000..4500), ("test", 4500..5000)] {
        sandbox.write(&format!("cache/data/ml-tag/ml-tag.{split}.libfm"), rows.map(row).join(""));
    }
    let program = Path::new(env!("CARGO_BIN_EXE_repro")).parent().unwrap();
    let mut script = sandbox.program("sh");
    script.args([&in_repository("examples/own_model/run.sh"), "synthetic", "ml-tag"]);
    script.env("PATH", format!("{}:{}", program.display(), std::env::var("PATH").unwrap()));
    let said = Said::from(script.output().unwrap());
    assert_eq!(said.code, Some(0), "{said:?}");
    let table = sandbox.read("work/table/tables/runs.tex");
    assert_mentions(
        &table,
        &["GatedNet", "DeepFM", "synthetic", "ml-tag", "Mean rank", r"\textbf", r"\underline"],
    );
    let mine = sandbox.trials("work/results/synthetic").pop().unwrap();
    assert!(mine["model"] == "GatedNet" && number(&mine, "test_auc") > 0.8, "{mine:?}");
    assert!(sandbox.path("work/table/paper.pdf").exists());
}
