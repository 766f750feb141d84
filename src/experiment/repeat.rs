//! `best_of`: a model that repeats the best point of another's sweep, on seeds of its own.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::PlannedTrial;
use super::entry::seeds;
use super::source::{Source, suggestion};
use super::trial::{DATA_KEYS, INHERITED, on_most_data};

const BEST_OF: &str = "best_of";

/// A model that repeats another's best settings on seeds of its own.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::experiment) struct Repeat {
    /// The model whose sweep decides the settings, on validation.
    best_of: Option<String>,
    /// Read as every model's seeds are.
    #[expect(dead_code)]
    seeds: Option<Vec<u64>>,
}

pub fn is_repeat(source: &Source, model: &str) -> bool {
    source.get(&["models", model, BEST_OF]).is_some()
}

/// A trial for each seed and fold, which has all but the swept settings. `plan` holds the models before it in the file.
pub fn trials_of(
    source: &Source,
    model: &str,
    folds: usize,
    plan: &[PlannedTrial],
) -> Option<Vec<PlannedTrial>> {
    let path = ["models", model, BEST_OF];
    let swept = source.table::<Repeat>(&["models", model]).best_of?;
    let is_candidate =
        |trial: &PlannedTrial| !trial.automatic && trial.best_of.is_empty() && trial.is_built();
    let rivals = plan.iter().positions(|trial| trial.model == swept && is_candidate(trial));
    let best_of = on_most_data(rivals, |&index| &plan[index]);
    let Some(first) = best_of.first().map(|&position| &plan[position]) else {
        let names = plan.iter().filter(|trial| is_candidate(trial)).map(|trial| trial.model.as_str()).dedup();
        source.mistake(&path, format!("no sweep above it is named `{swept}`; {}", suggestion(&swept, names)));
        return None;
    };
    // Starts are planned before any trial has run.
    let has_start =
        |&position: &usize| plan[position].settings.get("pretrain").is_some_and(|start| *start != false);
    let is_tuned = |key: &str| !DATA_KEYS.contains(&key);
    let decides_start =
        |key: &&String| *key == "pretrain" || (INHERITED.contains(&key.as_str()) && is_tuned(key));
    if let Some(key) = first.swept.keys().find(decides_start).filter(|_| best_of.iter().any(has_start)) {
        source.mistake(
            &path,
            format!("`{swept}` sweeps `{key}`, which decides its start; give that key one value"),
        );
        return None;
    }
    let mut repeat = PlannedTrial { model: model.to_owned(), best_of, halving: None, ..first.clone() };
    repeat.settings.retain(|key, _| !first.swept.contains_key(key) || !is_tuned(key));
    repeat.swept.clear();
    let runs = seeds(source, model).into_iter().cartesian_product(0..folds);
    Some(runs.map(|(seed, fold)| PlannedTrial { seed, fold, ..repeat.clone() }).collect())
}
