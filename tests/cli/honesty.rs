//! Results that would mislead if they were taken as they come.

use std::collections::HashMap;

use itertools::Itertools;

use crate::support::*;
use crate::tables::LOG;

/// Users and items interact. Items differ much by themselves too, and `ctx` is noise.
fn planted(row: usize) -> String {
    let (user, item) = (below(row, "user", 12), below(row, "item", 12));
    let logit = 3.0 * (uniform(item, "own") - 0.5) + if (user + item).is_multiple_of(2) { 0.7 } else { -0.7 };
    let click = u8::from(uniform(row, "click") < 1.0 / (1.0 + (-logit).exp()));
    format!("u{user},i{item},c{},{click}", below(row, "ctx", 3))
}

#[test]
fn only_the_ratios_of_row_weights_count() {
    let sandbox = Sandbox::new();
    let losses = [1.0, 1e-6, 1e6].map(|scale| {
        let row = |row| format!("{},{}", planted(row), scale * (1 + row % 2) as f64);
        sandbox.write("log.csv", lines("user,item,ctx,click,weight", 1000, row));
        sandbox.train_fm(&format!("{LOG}[columns]\nweight = 'weight'"));
        number(&sandbox.trials("results/x")[0], "test_logloss")
    });
    assert!(losses.iter().all(|loss| (loss - losses[0]).abs() < 1e-4), "{losses:?}");
}

#[test]
fn explain_ranks_the_planted_pair_first_and_main_effects_do_not_count() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", lines("user,item,ctx,click", 6000, planted));
    // Without a linear term, main effects can only go through pairs.
    let models = ["fm", "nfm", "afm"].map(|kind| format!("[models.{kind}]\nkind = '{kind}'\n")).concat();
    let train = "[train]\nembedding_size = 8\nepochs = 20\nfreeze = ['linear']\n";
    sandbox.write("x.toml", format!("[data]\n{LOG}{train}{models}"));
    sandbox.succeed(&["run", "x.toml"]);
    for model in ["fm", "nfm", "afm"] {
        sandbox.succeed(&["explain", "results/x", "log.csv", "--model", model, "--means", "-o", "means.csv"]);
        let pairs = sandbox.csv("means.csv");
        assert_eq!([&pairs[0]["column_a"], &pairs[0]["column_b"]], ["user", "item"], "{model}: {pairs:?}");
        assert!(number(&pairs[0], "strength") > 2.0 * number(&pairs[1], "strength"), "{model}: {pairs:?}");
    }
}

#[test]
fn a_model_that_only_gets_worse_keeps_its_start_and_one_worse_than_a_constant_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", lines("user,item,ctx,click", 1000, planted));
    let models = "[models.wild]\nkind = 'fm'\nlearning_rate = 3\nepochs = 2\n\
        [models.far]\nkind = 'fm'\nembedding_init = 1\nlearning_rate = 0.001\nepochs = 1\n";
    sandbox.write("x.toml", format!("[data]\n{LOG}{models}"));
    let said = sandbox.succeed(&["run", "x.toml"]).stdout;
    assert_mentions(&said, &["wild got no better in training", "far is worse than a constant"]);
    let wild = &sandbox.trials("results/x")[0];
    assert!(wild["best_epoch"] == "0" && number(wild, "test_logloss") < 0.72, "{wild:?}");
}

#[test]
fn an_exported_fm_gives_its_predictions_and_reads_back() {
    let sandbox = Sandbox::new();
    let users = ["=q", "'=q", "q", "''=q"];
    for scale in [1, 1000] {
        let row =
            |row: usize| format!("{},i{},{}", users[row % 4], row % 5, scale * (3 + row % 4 * (row % 5) % 3));
        sandbox.write("log.csv", lines("user,item,y", 400, row));
        let experiment = "[data]\npath = 'log.csv'\nlabel = 'y'\n[models.fm]\nkind = 'fm'\nembedding_size = 2\nepochs = 3\n\
            clip_predictions = false\n";
        sandbox.write("x.toml", experiment);
        sandbox.succeed(&["run", "x.toml"]);
        sandbox.succeed(&["export", "results/x", "-o", "vectors.csv"]);
        sandbox.succeed(&["predict", "results/x", "log.csv", "-o", "scores.csv"]);
        let exported = sandbox.csv("vectors.csv");
        let key = |row: &Record| row[if row["slot"] == "value" { "value" } else { "slot" }].clone();
        let rows: HashMap<String, &Record> = exported.iter().map(|row| (key(row), row)).collect();
        let unit = rows.get("unit").map_or(1.0, |unit| number(unit, "linear"));
        for (row, scored) in sandbox.csv("scores.csv").iter().enumerate().take(20) {
            let (user, item) = (rows[["'=q", "''=q", "q", "'''=q"][row % 4]], rows[&format!("i{}", row % 5)]);
            let linear: f64 = [rows["bias"], user, item].iter().map(|own| number(own, "linear")).sum();
            let product: f64 = ["e0", "e1"].iter().map(|axis| number(user, axis) * number(item, axis)).sum();
            assert!((unit * (linear + product) / number(scored, "prediction") - 1.0).abs() < 1e-5);
        }
        sandbox.write("x.toml", format!("{experiment}embeddings = 'vectors.csv'\nfreeze = ['embeddings']\n"));
        sandbox.succeed(&["run", "x.toml", "--out", "again"]);
        sandbox.succeed(&["export", "again", "-o", "again.csv"]);
        let vectors =
            |rows: &[Record]| rows.iter().map(|row| [row["e0"].clone(), row["e1"].clone()]).collect_vec();
        assert_eq!(vectors(&sandbox.csv("again.csv")), vectors(&exported));
    }
}

#[test]
fn the_memory_estimate_covers_the_longest_row() {
    let sandbox = Sandbox::with_rows(1000);
    let long = (0..8000).map(|feature| format!("{feature}:1")).join(" ");
    sandbox.write("train.libfm", format!("{}1 {long}\n", sandbox.read("train.libfm")));
    sandbox.experiment("[models.afm]\nkind = 'afm'\nepochs = 1\n");
    assert_mentions(&sandbox.fail(&["run", "x.toml", "--memory", "1"]), &["afm", "GB"]);
}
