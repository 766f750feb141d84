//! run.json: how a results folder was made.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::data::{Schema, Summary};
use crate::experiment::PlannedTrial;
use crate::files::Versioned;
use crate::train::Metric;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub title: String,
    /// The arguments that started the run, beginning with `repro`.
    pub command: Vec<String>,
    /// The experiment file's values, with `--set` applied.
    pub experiment: Map<String, Value>,
    /// The table or figure that `--only` named.
    pub only: Option<String>,
    /// What ranks the models against each other.
    pub monitor: Metric,
    pub schema: Schema,
    pub data: Summary,
    pub data_fingerprint: String,
    pub environment: Environment,
    pub trials: Vec<PlannedTrial>,
}

impl Versioned for Run {}

/// The software and hardware of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Environment {
    pub repro: String,
    pub libtorch: String,
    /// The version of the training semantics, which is part of each trial's name.
    pub semantics: u32,
    /// The class of device, which is part of each trial's name: `cpu`, `cpu-stacked` or `cuda`.
    pub device: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu: Option<String>,
    pub processor: String,
    pub instruction_set: String,
    pub cores: usize,
    pub system: String,
}
