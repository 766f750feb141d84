//! One trial, as planned.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlannedTrial {
    /// The entry's name under `[models]`, or the name given to an automatic FM start.
    pub model: String,
    pub kind: String,
    pub seed: u64,
    /// The keys that this model sweeps, with this trial's values.
    pub swept: Map<String, Value>,
    /// Every model and training key, with defaults filled in.
    pub settings: Map<String, Value>,
    /// The trials that it may start from, as places in the plan. The best on validation is taken.
    pub starts: Vec<usize>,
    /// Whether this is an FM start that repro added by itself.
    pub automatic: bool,
}

impl PlannedTrial {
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
