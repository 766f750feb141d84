//! What a run prints: how wide it is, and what it calls things.

use crate::support::{Said, Sandbox, assert_mentions};
use crate::tables::clicks;

const EXPERIMENT: &str = "[data]\npath = 'log.csv'\nlabel = 'click'\n[train]\nepochs = 3\nseeds = [1, 2]\n\
    [models.deepfm]\nkind = 'deepfm'\ngrid = { hidden_dropout = [0, 0.1], weight_averaging = [0.5] }\n\
    [models.my_fm]\nkind = 'fm'\n";

fn with_experiment(rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", clicks(1000));
    sandbox.write("x.toml", format!("{EXPERIMENT}{rest}"));
    sandbox
}

#[test]
fn a_run_fits_the_terminal_keeps_auc_and_breaks_no_word() {
    let sandbox = with_experiment("");
    let whole = sandbox.succeed(&["run", "x.toml"]).stdout;
    for width in [80, 120] {
        let mut command = sandbox.command(&["run", "x.toml"]);
        let Said { stdout, stderr, .. } = command.env("COLUMNS", width.to_string()).output().unwrap().into();
        assert!(
            stdout.lines().chain(stderr.lines()).all(|line| line.chars().count() <= width),
            "{stdout}{stderr}"
        );
        assert_mentions(&stdout, &["AUC", "weight_averaging=0.5"]);
        let is_whole = |word: &str| word.starts_with('─') || whole.split_whitespace().any(|own| own == word);
        assert!(stdout.split_whitespace().all(is_whole), "{stdout}");
    }
}

#[test]
fn a_model_that_is_named_after_its_kind_gets_its_papers_spelling() {
    let sandbox = with_experiment("");
    assert_mentions(&sandbox.succeed(&["run", "x.toml"]).stdout, &["DeepFM ", "my_fm "]);
    assert_mentions(&sandbox.read("results/x/figures/roc.svg"), &["DeepFM (AUC 0.", "my_fm (AUC 0."]);
    assert_eq!(sandbox.trials("results/x")[0]["model"], "deepfm");
}

#[test]
fn a_name_is_suggested_only_if_it_is_close_in_meaning() {
    let suggests = |measure: &str| {
        let sandbox = with_experiment(&format!("[tables.a]\ny = '{measure}'\n"));
        sandbox.fail(&["run", "x.toml"]).contains("did you mean")
    };
    assert!(suggests("test_logloos") && !suggests("test_precision"));
}
