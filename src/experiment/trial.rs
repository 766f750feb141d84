//! One trial, as planned.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Halving;
use crate::data::Task;
use crate::train::{Metric, Setup};

/// The keys that take data from a model. They are swept to see what it loses, and are never tuned.
pub const DATA_KEYS: [&str; 2] = ["without", "train_share"];
/// The key that names outside predictions, and the `kind` of such a trial.
pub const PREDICTIONS: &str = "predictions";

/// What an automatic FM start takes from the model that it is for. The rest are the `standard` protocol's
/// defaults, since a rate or a penalty that suits that model seldom suits FM.
pub const INHERITED: [&str; 13] = [
    "embedding_size",
    "batch_size",
    "epochs",
    "patience",
    "validate_every",
    "monitor",
    "objective",
    "bias_at_mean",
    "scale_labels",
    "use_statistics",
    "use_numbers",
    "without",
    "train_share",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlannedTrial {
    /// The entry's name under `[models]`, or the name given to an automatic FM start.
    pub model: String,
    pub kind: String,
    /// The kind's identity, if that is not its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    pub seed: u64,
    /// Counted from 0. Without `data.folds` there is one.
    #[serde(default)]
    pub fold: usize,
    /// The index of its encoded data: each fold's, and then those again for each share of the training rows.
    #[serde(default)]
    pub dataset: usize,
    /// The keys that this model sweeps, with this trial's values.
    pub swept: Map<String, Value>,
    /// Every model and training key, with defaults filled in.
    pub settings: Map<String, Value>,
    /// Later keys, each with the value that leaves results as they were without it.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub neutral: Map<String, Value>,
    /// The trials that it may start from, as indices in the plan. The best on validation is taken.
    pub starts: Vec<usize>,
    /// The sweep whose best point it repeats, as indices in the plan. Until that has ended, `settings` lacks
    /// the swept keys.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub best_of: Vec<usize>,
    /// In an ensemble, the trials that it chooses its members from, as indices in the plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<usize>,
    /// See [`Kind::IS_FLOOR`](crate::models::Kind::IS_FLOOR).
    #[serde(default)]
    pub is_floor: bool,
    /// Whether it is there only for another model's sake, as an FM start that repro added by itself is.
    pub automatic: bool,
    /// The successive halving that its model's sweep goes through.
    pub halving: Option<Halving>,
}

impl PlannedTrial {
    pub fn setup(&self) -> Setup<'_> {
        Setup {
            kind: self.identity.as_ref().unwrap_or(&self.kind),
            settings: &self.settings,
            seed: self.seed,
        }
    }

    pub fn is_ensemble(&self) -> bool {
        !self.candidates.is_empty()
    }

    pub fn has_embeddings(&self) -> bool {
        self.settings.contains_key("embedding_size")
    }

    /// Whether it takes steps, and so has a learning curve.
    pub fn is_trained(&self) -> bool {
        self.is_built() && !self.is_floor
    }

    /// Whether a worker builds it from a kind.
    pub fn is_built(&self) -> bool {
        !self.is_ensemble() && self.predictions().is_none()
    }

    /// The file of its predictions, if it was trained elsewhere.
    pub fn predictions(&self) -> Option<&str> {
        self.settings.get(PREDICTIONS).filter(|_| self.kind == PREDICTIONS)?.as_str()
    }

    pub fn train_share(&self) -> f64 {
        self.settings.get("train_share").and_then(Value::as_f64).unwrap_or(1.0)
    }

    /// Least for the trial of a sweep that has the most data.
    pub fn data_left_out(&self) -> (bool, Reverse<u64>) {
        let has_all_columns =
            self.settings.get("without").is_none_or(|names| names.as_array().is_some_and(Vec::is_empty));
        (!has_all_columns, Reverse(self.train_share().to_bits()))
    }

    /// The trials that must end before it can begin, in groups that many trials have in common.
    pub fn prerequisites(&self) -> impl Iterator<Item = &[usize]> {
        [&self.starts[..], &self.best_of, &self.candidates].into_iter().filter(|group| !group.is_empty())
    }

    pub fn waits_for(&self) -> impl Iterator<Item = usize> {
        self.prerequisites().flatten().copied()
    }

    /// The epoch limit.
    pub fn epochs(&self) -> usize {
        self.settings.get("epochs").and_then(Value::as_u64).unwrap_or(0) as usize
    }

    /// What its early stopping watches.
    pub fn monitor(&self, task: Task) -> Metric {
        self.settings
            .get("monitor")
            .and_then(|named| Metric::deserialize(named).ok())
            .unwrap_or(Metric::loss(task))
    }

    /// As in `nfm dropout=0.5 seed 1`.
    pub fn label(&self) -> String {
        let space = if self.swept.is_empty() { "" } else { " " };
        let fold = if self.fold == 0 { String::new() } else { format!(" fold {}", self.fold + 1) };
        format!("{}{space}{} seed {}{fold}", self.model, self.point(), self.seed)
    }

    /// The swept values, as in `dropout=0.5 hidden=[64,64]`.
    pub fn point(&self) -> String {
        self.swept
            .iter()
            .map(|(key, value)| format!("{key}={}", show_value(value)))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// The shares of the training rows that a plan has: all of them first.
pub fn train_shares(trials: &[PlannedTrial]) -> Vec<f64> {
    let shares = trials.iter().map(PlannedTrial::train_share).chain([1.0]);
    shares.sorted_by(|a, b| b.total_cmp(a)).dedup().collect()
}

/// Of each model's items, those whose trial has the most data.
pub fn on_most_data<'a, T>(
    items: impl IntoIterator<Item = T>,
    plan: impl Fn(&T) -> &'a PlannedTrial,
) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    let least =
        items.iter().map(|item| (&plan(item).model, plan(item).data_left_out())).into_grouping_map().min();
    items.retain(|item| plan(item).data_left_out() == least[&plan(item).model]);
    items
}

/// A setting's value as users write it, without quotes.
pub fn show_value(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Adds to `wanted` the trials that decide what becomes of them: those they wait for, and their rivals in a halving.
pub fn with_prerequisites(trials: &[PlannedTrial], mut wanted: Vec<bool>) -> Vec<bool> {
    let mut open: Vec<usize> = (0..trials.len()).filter(|&index| wanted[index]).collect();
    let mut halved = std::collections::HashSet::new();
    while let Some(trial) = open.pop().map(|index| &trials[index]) {
        let mut needed = Vec::from_iter(trial.waits_for());
        if trial.halving.is_some() && halved.insert(&trial.model) {
            needed.extend((0..trials.len()).filter(|&rival| trials[rival].model == trial.model));
        }
        open.extend(needed.into_iter().filter(|&index| !std::mem::replace(&mut wanted[index], true)));
    }
    wanted
}
