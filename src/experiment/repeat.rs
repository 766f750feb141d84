//! `best_of`: a model that repeats the best point of another's sweep, on seeds of its own.

use itertools::Itertools;

use super::entry::seeds;
use super::plan::INHERITED;
use super::source::{Source, suggestion};
use super::{PlannedTrial, keys};

const BEST_OF: &str = "best_of";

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
    source.allow(&["models", model], &keys::names::<keys::Repeat>());
    let path = ["models", model, BEST_OF];
    let swept: String = source.typed(&path)?;
    let is_candidate = |trial: &PlannedTrial| !trial.automatic && trial.best_of.is_empty();
    let best_of = plan.iter().positions(|trial| trial.model == swept && is_candidate(trial)).collect_vec();
    let Some(first) = best_of.first().map(|&place| &plan[place]) else {
        let names = plan.iter().filter(|trial| is_candidate(trial)).map(|trial| trial.model.as_str()).dedup();
        source.mistake(&path, format!("no sweep above it is named `{swept}`; {}", suggestion(&swept, names)));
        return None;
    };
    // Starts are planned before any trial has run.
    let has_start =
        |&place: &usize| plan[place].settings.get("pretrain").is_some_and(|start| *start != false);
    let decides_start = |key: &&String| *key == "pretrain" || INHERITED.contains(&key.as_str());
    if let Some(key) = first.swept.keys().find(decides_start).filter(|_| best_of.iter().any(has_start)) {
        source.mistake(
            &path,
            format!("`{swept}` sweeps `{key}`, which decides its start; give that key one value"),
        );
        return None;
    }
    let mut repeat = PlannedTrial { model: model.to_owned(), best_of, halving: None, ..first.clone() };
    repeat.settings.retain(|key, _| !first.swept.contains_key(key));
    repeat.swept.clear();
    let runs = seeds(source, model).into_iter().cartesian_product(0..folds);
    Some(runs.map(|(seed, fold)| PlannedTrial { seed, fold, ..repeat.clone() }).collect())
}
