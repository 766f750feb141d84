//! One trial, as planned.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Halving;
use crate::data::Task;
use crate::train::{Metric, Setup};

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
    /// The keys that this model sweeps, with this trial's values.
    pub swept: Map<String, Value>,
    /// Every model and training key, with defaults filled in.
    pub settings: Map<String, Value>,
    /// Later keys, each with the value that leaves results as they were without it.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub neutral: Map<String, Value>,
    /// The trials that it may start from, as places in the plan. The best on validation is taken.
    pub starts: Vec<usize>,
    /// The sweep whose best point it repeats, as places in the plan. Until that has ended, `settings` lacks
    /// the swept keys.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub best_of: Vec<usize>,
    /// In an ensemble, the trials that it chooses its members from, as places in the plan.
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
        !self.is_ensemble() && !self.is_floor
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

/// A setting's value as users write it, without quotes.
pub fn show_value(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Adds to `wanted` the trials that decide what becomes of them: those they wait for, and their rivals in a halving.
pub fn with_prerequisites(trials: &[PlannedTrial], mut wanted: Vec<bool>) -> Vec<bool> {
    let mut open: Vec<usize> = (0..trials.len()).filter(|&place| wanted[place]).collect();
    let mut halved = std::collections::HashSet::new();
    while let Some(trial) = open.pop().map(|place| &trials[place]) {
        let mut needed = Vec::from_iter(trial.waits_for());
        if trial.halving.is_some() && halved.insert(&trial.model) {
            needed.extend((0..trials.len()).filter(|&rival| trials[rival].model == trial.model));
        }
        open.extend(needed.into_iter().filter(|&place| !std::mem::replace(&mut wanted[place], true)));
    }
    wanted
}
