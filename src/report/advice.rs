//! Hints that a sweep has not found a model's best.

use itertools::Itertools;
use serde_json::Value;

use super::leaderboard::{self, Entry};
use super::{reading, trials};
use crate::experiment::DATA_KEYS;
use crate::sweep::Results;
use crate::sweep::choice::Point;

/// With fewer values than this, the best is at an edge whatever happens.
const INNER_POINT: usize = 3;

pub fn advice(results: &Results) -> Vec<String> {
    let (mut advice, mut unfinished) = (Vec::new(), Vec::new());
    for entry in leaderboard::entries(results, "") {
        let Ok(point) = reading::choose(results, &entry.selection) else { continue };
        // Listed points are no grid, and have no edges.
        let is_listed = results
            .run
            .experiment
            .get("models")
            .is_some_and(|models| !models[entry.model]["points"].is_null());
        if !is_listed && entry.selection.trials.iter().all(|&trial| results.trials[trial].record.is_some()) {
            advice.extend(edges(&entry, &point));
        }
        let outcomes = point.trials.iter().filter_map(|trial| trial.ok());
        let improving =
            outcomes.filter(|outcome| outcome.reached_limit && outcome.best_epoch >= outcome.epochs);
        // One of several folds may be so by chance.
        if 2 * improving.count() > results.run.fold_count() {
            unfinished.push(entry.model);
        }
    }
    if !unfinished.is_empty() {
        let verb = if unfinished.len() == 1 { "was" } else { "were" };
        advice.push(format!(
            "{} {verb} still improving at the last epoch; allow more epochs.",
            unfinished.join(", ")
        ));
    }
    advice
}

fn edges(entry: &Entry, point: &Point) -> Vec<String> {
    let edge = |(key, best): (&String, &Value)| {
        let values = entry.selection.values(key, &entry.results.run.trials);
        let values = values.iter().map(Value::as_f64).collect::<Option<Vec<_>>>()?;
        let number = best.as_f64().filter(|_| values.len() >= INNER_POINT)?;
        // Nothing lies below a rate of 0, or a size of 1.
        let is_floor = number == 0.0 || number == 1.0 && values.iter().all(|value| value.fract() == 0.0);
        let (end, beyond) = match number {
            _ if number == values[0] && !is_floor => ("smallest", "smaller"),
            _ if Some(&number) == values.last() => ("largest", "larger"),
            _ => return None,
        };
        Some(format!(
            "{}: the best {key}, {}, is the {end} tried, at the edge of its grid; try {beyond} values.",
            entry.model,
            trials::value(best)
        ))
    };
    point.trials[0]
        .plan
        .swept
        .iter()
        .filter(|(key, _)| !DATA_KEYS.contains(&key.as_str()))
        .filter_map(edge)
        .collect_vec()
}
