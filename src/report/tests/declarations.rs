//! Reading an experiment file's tables, figures and claims.

use itertools::Itertools;

use super::fixture::{plan, source};
use crate::experiment::outputs::Outputs;

fn read(text: &str, overrides: &[&str]) -> anyhow::Result<Outputs> {
    let source = source(text, overrides);
    let outputs = Outputs::read(&source, &plan());
    source.finish().map(|()| outputs)
}

/// The points that `--only a` would run.
fn needed(text: &str) -> Vec<String> {
    let needed = read(text, &[]).unwrap().needed("a", &plan()).unwrap();
    let trials = plan().into_iter().zip(needed).filter(|(_, needed)| *needed);
    trials.map(|(trial, _)| format!("{} {}", trial.model, trial.point()).trim().to_owned()).dedup().collect()
}

#[test]
fn every_mistake_is_reported_at_once_with_its_line_and_a_remedy() {
    let lines = [
        ("[figures.a]", ""),
        ("series = ['nfn', 'fm']", "unknown model `nfn`; did you mean `nfm`?"),
        ("x = 'dropuot'", "did you mean `dropout`?"),
        ("y = 'rmse'", "say which split"),
        ("titel = 'A'", "did you mean `title`?"),
        ("lines = 'fm dropout=0.3'", "dropout takes 0, 0.2, 0.4, 0.6"),
        ("[tables.b]", ""),
        ("series = 'fm'", ""),
        ("x = 'dropout'", ""),
        ("[tables.b.published]", "state one here or under [paper]"),
        ("source = 'Table 1'", ""),
        ("from = 'memory'", "table, plot"),
        ("others.HOFM = [1, 2]", "list the values of dropout"),
        ("values.FM = 1", "did you mean `fm`?"),
        ("[claims.c]", ""),
        ("order = ['fm epoch=2', 'lr']", ""),
        ("y = 'test_rmse'", "only training and validation scores"),
        ("[claims.e]", ""),
        ("order = ['fm']", "at least two entries"),
        ("[figures.'../d']", "letters, digits"),
    ];
    let message = read(&lines.iter().map(|(line, _)| line).join("\n"), &[]).unwrap_err().to_string();
    for (number, (_, expected)) in (1..).zip(lines).filter(|(_, (_, expected))| !expected.is_empty()) {
        let mut reported = message.lines().filter(|line| line.starts_with(&format!("test.toml:{number}: ")));
        assert!(reported.any(|line| line.contains(expected)), "line {number}: {expected}\n{message}");
    }
}

#[test]
fn a_metric_that_the_task_lacks_is_refused() {
    let error = read("data.task = 'regression'\ntables.a.y = 'test_logloss'", &[]).unwrap_err();
    assert!(error.to_string().contains("a regression task has no test log loss"), "{error}");
}

#[test]
fn a_value_that_set_took_out_of_a_grid_is_no_mistake() {
    let text = "claims.a.order = ['fm dropout=0.3', 'lr']";
    assert!(read(text, &[]).is_err());
    assert!(read(text, &["models.fm.grid.dropout=[0, 0.2, 0.4, 0.6]"]).is_ok());
}

#[test]
fn only_picks_the_trials_that_an_output_shows() {
    let figure = "[figures.a]\nseries = ['nfm hidden=[64, 32]', 'fm']\nlines = 'lr'\nwhere = 'embedding_size>64'\n\
                  x = 'dropout'\nat = [0.2]";
    assert_eq!(needed(figure), ["lr", "fm dropout=0.2", "nfm dropout=0.2 embedding_size=256 hidden=[64,32]"]);
    assert_eq!(
        needed("claims.a.order = ['fm dropout=0|0.4', 'twin dropout!=0|0.2|0.4']"),
        ["fm dropout=0", "fm dropout=0.4", "twin dropout=0.6"]
    );
}

#[test]
fn an_unknown_name_lists_the_valid_ones() {
    let outputs = read("[tables.one]\n[figures.two]\n[claims.three]\norder = ['fm', 'lr']", &[]).unwrap();
    assert!(outputs.needed("four", &plan()).unwrap_err().to_string().ends_with("one, two, three"));
}

#[test]
fn values_of_the_wrong_type_are_mistakes_and_never_panics() {
    let keys = ["series", "x", "y", "at", "by", "kind", "where", "panels", "published", "y_range", "labels"];
    for (key, value) in keys.into_iter().cartesian_product(["true", "[]", "[[true]]", "{ a = true }", "''"]) {
        let result = read(&format!("figures.a.{key} = {value}"), &[]);
        assert!(result.is_err() || ["[]", "''"].contains(&value), "{key} = {value}");
    }
}
