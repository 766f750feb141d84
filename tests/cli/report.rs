//! Declared outputs through `repro run`, and `repro report`.

use std::fs;

use crate::support::{Sandbox, assert_mentions, in_repository};

const MODELS: &str = "[train]\nepochs = 8\nseeds = [1, 2, 3]\n[models.lr]\nkind = 'lr'\n\
                      [models.fm]\nkind = 'fm'\ngrid.embedding_size = [4, 8]\n";

fn with_models(declarations: &str) -> Sandbox {
    let sandbox = Sandbox::with_rows(2000);
    sandbox.experiment(&format!("{MODELS}{declarations}"));
    sandbox
}

#[test]
fn check_fails_on_a_worse_value_or_a_failed_claim_and_on_nothing_else() {
    let sandbox = with_models(
        "[claims.pairs]\norder = ['fm', 'lr']\n[tables.scores]\n\
         published = { source = 'Table 1', from = 'table', tolerance = 0.1, values = { lr = 1, fm = 2 } }\n",
    );
    let run = ["run", "x.toml", "--check"];
    assert_mentions(
        &sandbox.succeed(&run).stdout,
        &["1 claim: 1 holds", "1 of 2 published values reproduces (50%). The others: 1 better"],
    );
    for change in ["claims.pairs.order=['lr', 'fm']", "tables.scores.published.values.fm=0.1"] {
        assert_mentions(&sandbox.fail(&[&run[..], &["--set", change]].concat()), &["the check failed"]);
        sandbox.succeed(&["run", "x.toml", "--set", change]);
    }
}

#[test]
fn only_trains_what_one_figure_needs() {
    let sandbox = with_models(
        "[figures.small]\nseries = 'fm embedding_size=4'\n[claims.pairs]\norder = ['lr', 'fm']\n",
    );
    assert_mentions(&sandbox.fail(&["run", "x.toml", "--only", "large"]), &["small, pairs"]);
    let said = sandbox.succeed(&["run", "x.toml", "--out", "out", "--only", "small", "--check"]);
    assert_mentions(&said.stdout, &["Figure: out/figures/small.svg", "6 of 9 trials still to run"]);
    assert!(!(said.stdout + &sandbox.read("out/report.md")).contains("not run"));
    for trial in sandbox.trials("out") {
        assert_eq!(trial["status"] == "ok", trial["embedding_size"] == "4", "{trial:?}");
    }
    assert_mentions(&sandbox.succeed(&["run", "x.toml", "--out", "out"]).stdout, &["1 claim"]);
    let again = sandbox.succeed(&["run", "x.toml", "--out", "out", "--only", "small"]);
    assert!(!again.stdout.contains("claim"), "{again:?}");
    assert_mentions(&sandbox.read("out/report.md"), &["1 claim"]);
}

#[test]
fn a_mistake_in_a_declaration_stops_the_run_before_training() {
    let sandbox = with_models("[figures.a]\nx = 'embeding_size'\n");
    assert_mentions(&sandbox.fail(&["run", "x.toml", "--out", "out"]), &["x.toml:15", "`embedding_size`?"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn report_redraws_the_same_files_without_the_experiment_or_its_data() {
    let sandbox = with_models("");
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    let files =
        ["report.html", "report.md", "trials.csv", "figures/embedding_size.png", "tables/leaderboard.tex"];
    let read = |file| fs::read(sandbox.path("out").join(file)).unwrap();
    let before = files.map(read);
    let inputs = ["x.toml", "train.libfm", "test.libfm"].map(|file| sandbox.path(file));
    for file in files.map(|file| sandbox.path("out").join(file)).iter().chain(&inputs) {
        fs::remove_file(file).unwrap();
    }
    assert_mentions(&sandbox.succeed(&["report", "out"]).stdout, &["Leaderboard", "report.html"]);
    assert!(files.map(read) == before);
}

#[test]
fn report_keeps_a_report_whose_records_are_gone_and_refuses_other_folders() {
    let sandbox = with_models("");
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    let before = sandbox.read("out/report.md");
    assert_mentions(&sandbox.fail(&["report", "out", "--out", "out"]), &["choose another --out"]);
    fs::remove_dir_all(sandbox.path("out/records")).unwrap();
    assert_mentions(&sandbox.fail(&["report", "out"]), &["no records"]);
    assert_eq!(sandbox.read("out/report.md"), before);
    assert_mentions(&sandbox.fail(&["report", "nowhere"]), &["nowhere", "run.json"]);
}

#[test]
fn report_sets_runs_side_by_side_and_says_when_their_data_differ() {
    let sandbox = with_models("");
    sandbox.succeed(&["run", "x.toml", "--out", "first"]);
    sandbox.succeed(&["run", "x.toml", "--out", "second", "--set", "train.epochs=1"]);
    sandbox.succeed(&["run", "x.toml", "--out", "third", "--set", "data.test=valid.libfm"]);
    let same = sandbox.succeed(&["report", "first", "second"]).stdout;
    assert!(same.contains("Leaderboard") && !same.contains("rows differ"), "{same}");
    assert_eq!(sandbox.csv("results/side-by-side/tables/leaderboard.csv")[0]["Run"], "first");
    assert_mentions(
        &sandbox.succeed(&["report", "first", "third", "--out", "both"]).stdout,
        &["test rows differ"],
    );
    assert_mentions(&sandbox.read("both/report.html"), &["test rows differ", "third"]);
}

#[test]
fn the_manuals_examples_are_valid() {
    let manual = fs::read_to_string(in_repository("docs/reports.md")).unwrap();
    let examples: String =
        manual.split("```toml").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    let grid = "grid = { embedding_size = [128, 256], dropout = [0, 0.3] }";
    let models = format!(
        "[models]\nlr.kind = 'lr'\nfm = {{ kind = 'fm', {grid} }}\nnfm = {{ kind = 'nfm', {grid} }}\n"
    );
    let sandbox = Sandbox::new();
    sandbox.experiment(&format!("{models}{examples}"));
    assert_mentions(
        &sandbox.succeed(&["run", "x.toml", "--dry-run", "--only", "sizes"]).stdout,
        &["8 trials"],
    );
}

#[test]
fn new_declarations_redraw_a_stored_run_and_a_wrong_one_changes_nothing() {
    let sandbox = with_models("[claims.old]\norder = ['fm', 'lr']\n");
    sandbox.succeed(&["run", "x.toml", "--out", "out"]);
    fs::remove_file(sandbox.path("train.libfm")).unwrap();
    let stored = sandbox.read("out/run.json");
    sandbox.write("y.toml", "[figures.new]\nseries = 'nfm'\n");
    assert_mentions(&sandbox.fail(&["report", "out", "--declare", "y.toml"]), &["y.toml:2", "`nfm`"]);
    assert_eq!(sandbox.read("out/run.json"), stored);

    sandbox.succeed(&["report", "out", "--declare", "y.toml", "--set", "figures.new.series=fm"]);
    assert!(!sandbox.succeed(&["report", "out"]).stdout.contains("claim"));
    assert!(sandbox.path("out/figures/new.svg").exists());
}
