//! `predictions`: a model that was trained elsewhere, and is known by its scores alone.

use std::path::Path;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::PlannedTrial;
use super::entry::seeds;
use super::source::Source;
use super::trial::PREDICTIONS;
use crate::data;

/// The file's checksum, which stands among a trial's settings so that it enters the trial's hash.
const CHECKSUM: &str = "predictions_checksum";

/// A model that was trained elsewhere, on the rows that `repro data split` writes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Outside {
    /// A file with the columns `row` and `prediction`. `{seed}` and `{fold}` in its path stand for each.
    predictions: Option<String>,
    seeds: Option<Vec<u64>>,
}

pub fn is_outside(source: &Source, model: &str) -> bool {
    source.get(&["models", model, PREDICTIONS]).is_some()
}

/// A trial for each seed and fold. Paths start at `base`.
pub fn trials_of(source: &Source, model: &str, folds: usize, base: &Path) -> Option<Vec<PlannedTrial>> {
    let keys = source.table::<Outside>(&["models", model]);
    let pattern = keys.predictions?;
    let refuse = |message: String| {
        source.mistake(&["models", model, PREDICTIONS], message);
        None
    };
    let has_seeds = pattern.contains("{seed}");
    let seeds = if has_seeds || keys.seeds.is_some() { seeds(source, model) } else { vec![1] };
    if seeds.len() > 1 && !has_seeds {
        return refuse("each seed needs a file of its own; put {seed} in the path".into());
    }
    if folds > 1 && !pattern.contains("{fold}") {
        return refuse("each fold needs a file of its own; put {fold} in the path".into());
    }
    let mut trials = Vec::new();
    for (seed, fold) in seeds.into_iter().cartesian_product(0..folds) {
        let path = pattern.replace("{seed}", &seed.to_string()).replace("{fold}", &(fold + 1).to_string());
        let checksum = match data::checksum(&base.join(&path)) {
            Ok(checksum) => checksum,
            Err(error) => return refuse(format!("{error:#}. `repro data split` writes the rows to predict")),
        };
        trials.push(PlannedTrial {
            model: model.to_owned(),
            kind: PREDICTIONS.to_owned(),
            seed,
            fold,
            dataset: fold,
            settings: [(PREDICTIONS, path), (CHECKSUM, checksum)]
                .into_iter()
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            ..PlannedTrial::default()
        });
    }
    Some(trials)
}
