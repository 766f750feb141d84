//! Values from a paper, which a table or figure shows beside the run's own.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Margin, Measure, Selection};

/// Where a value was read. One from a plot is approximate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Table,
    Plot,
}

/// The published values of one series and measure.
#[derive(Clone, Debug)]
pub struct Published {
    pub label: String,
    /// The trials that reproduce it, and how closely they must; `None` for a baseline that was not run.
    pub ours: Option<(Selection, Margin)>,
    pub measure: Measure,
    /// Each with its value of `x`, if it depends on that.
    pub values: Vec<(Option<Value>, f64)>,
    pub source: String,
    pub origin: Origin,
    /// The likely cause of a miss.
    pub cause: Option<String>,
    /// A setting of the run that was inferred from these values, so that they do not count.
    pub inferred: Option<String>,
}
