//! run.json: how a results folder was made.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::data::{Dataset, FieldRole, Schema, Summary, Task};
use crate::experiment::PlannedTrial;
use crate::files::{self, Checksum, Versioned};
use crate::train::Metric;
use crate::train::ranking::Placing;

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
    /// The keys above are of data set 0: see [`PlannedTrial::dataset`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_datasets: Vec<StoredDataset>,
    /// `data.folds`.
    #[serde(default)]
    pub folds: Option<u32>,
    /// The names of the segments of the test rows, by the `segments` of each table.
    #[serde(default)]
    pub segments: BTreeMap<String, Vec<String>>,
    /// Whether each fold has test rows of its own.
    #[serde(default)]
    pub rotates_test: bool,
    /// Whether its model was trained again on all rows. It has no test scores, and earlier validation scores.
    #[serde(default)]
    pub is_refit: bool,
    /// The paths from the results folder to the files that the run read. No command writes over those.
    #[serde(default)]
    pub inputs: Vec<String>,
    pub environment: Environment,
    pub trials: Vec<PlannedTrial>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredDataset {
    pub schema: Schema,
    pub rows: [usize; 3],
    pub fingerprint: String,
    pub test_rows: BTreeMap<String, Checksum>,
}

/// What a run knows of one data set.
pub struct DatasetFacts<'a> {
    pub schema: &'a Schema,
    pub rows: [usize; 3],
    pub fingerprint: &'a str,
    pub test_rows: &'a BTreeMap<String, Checksum>,
}

impl Versioned for Run {
    const MIGRATIONS: &[fn(&mut Value)] = &[files::adding_checksums];
}

impl Run {
    pub fn fold_count(&self) -> usize {
        self.folds.unwrap_or(1) as usize
    }

    /// Of a trial's stored scores.
    pub(super) fn bytes_per_row(&self) -> usize {
        if self.schema.is_ranking() { size_of::<Placing>() } else { size_of::<f32>() }
    }

    /// How many sets of test rows it has.
    pub fn test_folds(&self) -> usize {
        if self.rotates_test { self.fold_count() } else { 1 }
    }

    /// Whether the two can be compared row by row, whatever their columns.
    pub fn shares_test_rows(&self, other: &Self) -> bool {
        let has_same_rows = self.data.test_rows.is_some() && self.data.test_rows == other.data.test_rows;
        let is_alike = self.schema.task == other.schema.task && self.test_folds() == other.test_folds();
        is_alike && (has_same_rows || self.data_fingerprint == other.data_fingerprint)
    }

    /// Whether this is its first data set, or at least has the same files and test rows.
    pub fn had(&self, data: &Dataset) -> bool {
        let has_same_rows =
            self.data.has_same_files(&data.summary) && self.data.test_rows == data.summary.test_rows;
        has_same_rows || self.data_fingerprint == data.fingerprint
    }

    pub(super) fn test_rows_mut(&mut self, dataset: usize) -> &mut BTreeMap<String, Checksum> {
        dataset.checked_sub(1).map_or(&mut self.test_rows, |other| &mut self.other_datasets[other].test_rows)
    }

    pub fn dataset(&self, index: usize) -> DatasetFacts<'_> {
        match index.checked_sub(1).map(|later| &self.other_datasets[later]) {
            Some(StoredDataset { schema, rows, fingerprint, test_rows }) => {
                DatasetFacts { schema, rows: *rows, fingerprint, test_rows }
            }
            None => DatasetFacts {
                schema: &self.schema,
                rows: self.data.rows,
                fingerprint: &self.data_fingerprint,
                test_rows: &self.test_rows,
            },
        }
    }

    /// Each fold's come first.
    pub fn datasets(&self) -> impl Iterator<Item = DatasetFacts<'_>> {
        (0..=self.other_datasets.len()).map(|index| self.dataset(index))
    }

    pub fn uses_statistics(&self, plan: &PlannedTrial) -> bool {
        let has_some = self.schema.fields.iter().flatten().any(|field| field.role == FieldRole::Statistic);
        has_some && plan.settings.get("use_statistics").is_none_or(|own| own != "no")
    }

    /// The range that a trial's predictions are clipped to.
    pub fn clip(&self, plan: &PlannedTrial) -> Option<(f32, f32)> {
        let schema = self.dataset(plan.dataset).schema;
        let is_clipped = plan.settings.get("clip_predictions") == Some(&true.into());
        (is_clipped && schema.task == Task::Regression).then_some(schema.label_range)
    }

    /// The hash of all that decides a trial's outcome. It names the trial's files. For an ensemble, `start` has the
    /// ids of its candidates.
    pub fn trial_id(&self, plan: &PlannedTrial, start: Option<&str>) -> String {
        // The start's id stands for `pretrain`, so that renaming a model trains nothing again.
        let counts =
            |(key, value): &(&String, &Value)| *key != "pretrain" && plan.neutral.get(*key) != Some(*value);
        let settings: BTreeMap<_, _> = plan.settings.iter().filter(counts).collect();
        let Environment { semantics, device, .. } = &self.environment;
        let parts = (
            semantics,
            device,
            self.dataset(plan.dataset).fingerprint,
            plan.setup().kind,
            settings,
            plan.seed,
            start,
        );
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
