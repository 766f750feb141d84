//! run.json: how a results folder was made.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::data::{Schema, Summary};
use crate::experiment::PlannedTrial;
use crate::files::{self, Checksum, Versioned};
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
    /// The checksum of each file of test rows in `records/`, by its extension. Format 1 has none.
    #[serde(default)]
    pub test_rows: BTreeMap<String, Checksum>,
    /// The paths from the results folder to the files that the run read. No command writes over those.
    #[serde(default)]
    pub inputs: Vec<String>,
    pub environment: Environment,
    pub trials: Vec<PlannedTrial>,
}

impl Versioned for Run {
    const MIGRATIONS: &[fn(&mut Value)] = &[files::adding_checksums];
}

impl Run {
    /// The hash of all that decides a trial's outcome. It names the trial's files.
    pub fn trial_id(&self, plan: &PlannedTrial, start: Option<&str>) -> String {
        // The start's id stands for `pretrain`, so that renaming a model trains nothing again.
        let counts =
            |(key, value): &(&String, &Value)| *key != "pretrain" && plan.neutral.get(*key) != Some(*value);
        let settings: BTreeMap<_, _> = plan.settings.iter().filter(counts).collect();
        let Environment { semantics, device, .. } = &self.environment;
        let parts =
            (semantics, device, &self.data_fingerprint, plan.setup().kind, settings, plan.seed, start);
        let text = serde_json::to_vec(&parts).expect("settings are JSON");
        blake3::hash(&text).to_hex()[..32].to_owned()
    }
}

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
