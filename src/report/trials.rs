//! The list of all trials, and what went wrong among them.

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::Value;

use super::doubts::doubts;
use super::reading;
use super::table::{Cell, Column, Table, Tone};
use crate::experiment::outputs::{Measure, Split, setting};
use crate::experiment::{PlannedTrial, show_value};
use crate::sweep::{Results, Trial};
use crate::text;
use crate::train::{Metric, Outcome, Status};

const EFFORT: [&str; 3] = ["epochs", "best_epoch", "train_seconds"];
/// The column with the name of a trial's files in `records/`.
const RECORD: &str = "record";

/// Failed trials that are named one by one.
const NAMED_FAILURES: usize = 6;

/// A setting's value for reading, with the long fractions of a random search rounded.
pub fn value(value: &Value) -> String {
    if value.as_array().is_some_and(Vec::is_empty) {
        return "none".to_owned();
    }
    value.as_f64().filter(|_| value.is_f64()).map_or_else(|| show_value(value), text::short)
}

/// The swept values, for reading.
pub fn point(plan: &PlannedTrial) -> String {
    plan.swept.iter().map(|(key, swept)| format!("{key}={}", value(swept))).join(" ")
}

fn outcome(trial: &Trial) -> Option<&Outcome> {
    trial.record.as_ref().map(|record| &record.outcome)
}

/// The table behind trials.csv.
pub fn table(results: &Results) -> Table {
    let keys = results.trials.iter().flat_map(|trial| trial.plan.swept.keys()).unique().collect_vec();
    let measured =
        results.trials.iter().filter_map(outcome).flat_map(|o| o.valid.keys().chain(o.test.keys()));
    let metrics: Vec<Metric> = measured
        .copied()
        .filter(|metric| metric.cutoff() == results.run.monitor.cutoff())
        .chain([results.run.monitor])
        .unique()
        .sorted()
        .collect();

    let mut columns =
        vec![Column::text("model"), Column::text("kind"), Column::text("seed"), Column::text("status")];
    let has_folds = results.run.fold_count() > 1;
    columns.extend(has_folds.then(|| Column::text("fold")));
    // `epochs` can be swept too, and two columns must not share a name.
    columns.extend(keys.iter().map(|key| Column::text(if *key == "epochs" { "max_epochs" } else { key })));
    columns.extend(EFFORT.map(Column::numeric));
    for split in ["valid", "test"] {
        columns.extend(metrics.iter().map(|metric| Column::numeric(format!("{split}_{}", metric.key()))));
    }
    columns.extend([Column::numeric("parameters"), Column::text(RECORD)]);

    let row = |trial: &Trial| {
        let plan = &trial.plan;
        let status = match outcome(trial).map(|outcome| outcome.status) {
            Some(Status::Ok) => Cell::text(trial.status()),
            None | Some(Status::Pruned) => Cell::default().tagged(trial.status(), Tone::Neutral),
            Some(_) => Cell::default().tagged(trial.status(), Tone::Bad),
        };
        let exact = |value: &Value| {
            // A default of 0.0 and a swept 0 are one value.
            let whole = value
                .as_f64()
                .filter(|number| value.is_f64() && number.fract() == 0.0 && number.abs() < 1e15);
            Cell {
                number: value.as_f64(),
                ..Cell::text(whole.map_or_else(|| show_value(value), |n| n.to_string()))
            }
        };
        let mut row = vec![Cell::text(&plan.model), Cell::text(&plan.kind), exact(&plan.seed.into()), status];
        row.extend(has_folds.then(|| exact(&(plan.fold + 1).into())));
        let shown =
            |key: &&String| setting(plan, key).filter(|value| !value.is_null()).map(|value| exact(&value));
        row.extend(keys.iter().map(|key| shown(key).unwrap_or_default()));
        if let Some(outcome) = outcome(trial) {
            let cell = |measure, value| Cell::number(value, reading::places(measure, value));
            row.extend([outcome.epochs, outcome.best_epoch].map(|epochs| cell(Measure::Epochs, epochs)));
            row.push(cell(Measure::TrainSeconds, outcome.train_seconds));
            for scores in [&outcome.valid, &outcome.test] {
                let score =
                    |metric| scores.get(metric).map(|&score| cell(Measure::Score(Split::Test, None), score));
                row.extend(metrics.iter().map(|metric| score(metric).unwrap_or_default()));
            }
            row.push(cell(Measure::Parameters, outcome.parameters as f64));
            row.extend(trial.record.iter().map(|record| Cell::text(&record.id)));
        }
        row.resize(columns.len(), Cell::default());
        row
    };
    let rows = results.trials.iter().map(row).collect();
    Table::new("trials", "Trials", columns, rows)
}

/// The same table for a screen, with the scores ahead of the epochs and the time.
pub fn scores_first(mut table: Table) -> Table {
    if let Some(first) = table.columns.iter().position(|column| column.numeric) {
        table.columns[first..].rotate_left(EFFORT.len());
        table.rows.iter_mut().for_each(|row| row[first..].rotate_left(EFFORT.len()));
    }
    table.drop_columns(|table, at| table.columns[at].title == RECORD)
}

/// As in "40 trials: 38 ok, 2 diverged".
pub fn tally(results: &Results) -> String {
    let counts = results.trials.iter().map(Trial::status).counts();
    let counts = counts.into_iter().sorted_by_key(|&(status, _)| (status != Status::Ok.name(), status));
    let counts = counts.map(|(status, count)| format!("{count} {status}")).join(", ");
    format!("{}: {counts}", text::counted(results.trials.len(), "trial"))
}

/// What a reader must know before trusting the numbers: trials that failed, learned nothing or have not run.
pub fn warnings(results: &Results) -> Vec<String> {
    let mut failures: IndexMap<_, Vec<u64>> = IndexMap::new();
    for trial in &results.trials {
        if let Some(outcome) = outcome(trial).filter(|o| !matches!(o.status, Status::Ok | Status::Pruned)) {
            let name = format!("{} {}", trial.plan.model, point(&trial.plan));
            failures.entry((name, trial.status(), &outcome.cause)).or_default().push(trial.plan.seed);
        }
    }
    let describe = |((name, status, cause), seeds): ((String, &str, &Option<String>), Vec<u64>)| {
        let cause =
            cause.as_ref().map(|cause| format!(": {}", cause.trim_end_matches('.'))).unwrap_or_default();
        let seeds = seeds.into_iter().unique().collect_vec();
        let noun = if seeds.len() == 1 { "seed" } else { "seeds" };
        format!("{} ({noun} {}) is marked {status}{cause}.", name.trim_end(), seeds.iter().join(", "))
    };
    let mut warnings = failures.into_iter().map(describe).collect_vec();
    if warnings.len() > NAMED_FAILURES {
        warnings.truncate(NAMED_FAILURES);
        warnings.push("More trials failed; trials.csv lists them.".to_owned());
    }
    warnings.extend(doubts(results));
    let pending = results.trials.iter().filter(|trial| trial.record.is_none()).count();
    if pending > 0 {
        let only = results.run.only.as_ref().map(|name| format!(" (--only {name})")).unwrap_or_default();
        let total = text::counted(results.trials.len(), "trial");
        warnings.push(format!("Partial results{only}, with {pending} of {total} still to run."));
    }
    warnings
}
