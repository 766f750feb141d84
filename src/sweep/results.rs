//! A results folder, read back: the plan, and the record of each trial that has finished.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Folder, Ledger, Run};
use crate::data::{Array, Dataset, Encoder, Prepared, Schema};
use crate::experiment::PlannedTrial;
use crate::files::{self, Versioned};
use crate::train::metrics::Targets;
use crate::train::{Outcome, Status};

/// `records/<id>.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// The hash of all that decides the outcome.
    pub id: String,
    /// The id of the trial that it started from.
    pub start: Option<String>,
    pub outcome: Outcome,
}

impl Versioned for Record {}

#[derive(Clone, Debug)]
pub struct Trial {
    pub plan: PlannedTrial,
    /// `None` until the trial has finished.
    pub record: Option<Record>,
}

impl Trial {
    /// The outcome, if the trial finished well.
    pub fn ok(&self) -> Option<&Outcome> {
        self.record.as_ref().map(|record| &record.outcome).filter(|outcome| outcome.status == Status::Ok)
    }

    /// As trials.csv spells it.
    pub fn status(&self) -> &'static str {
        self.record.as_ref().map_or("pending", |record| record.outcome.status.name())
    }
}

#[derive(Debug)]
pub struct Results {
    pub folder: Folder,
    pub run: Run,
    /// In the plan's order.
    pub trials: Vec<Trial>,
}

/// The test split's labels, weights and groups, as the results folder keeps them.
#[derive(Debug)]
pub struct TestRows {
    task: crate::data::Task,
    labels: Array<f32>,
    weights: Option<Array<f32>>,
    groups: Option<Array<u32>>,
}

impl TestRows {
    pub fn targets(&self) -> Targets<'_> {
        let Self { task, labels, weights, groups } = self;
        Targets { task: *task, labels, weights: weights.as_deref(), groups: groups.as_deref() }
    }
}

impl Folder {
    /// Keeps what reports and predictions need of the data: the test labels and the fitted columns.
    pub fn keep_data(&self, prepared: &Prepared) -> Result<()> {
        let Dataset { fingerprint, test, .. } = &prepared.dataset;
        let arrays = [
            ("labels", Some(bytemuck::cast_slice(&test.labels))),
            ("row-weights", test.weights.as_deref().map(bytemuck::cast_slice)),
            ("groups", test.groups.as_deref().map(bytemuck::cast_slice)),
        ];
        for (extension, bytes) in arrays {
            bytes.map(|bytes| files::write(&self.trial_file(fingerprint, extension), bytes)).transpose()?;
        }
        prepared.save_columns(&self.trial_file(fingerprint, "columns"))
    }
}

impl Results {
    /// Reads a folder, also while a run is writing to it.
    pub fn load(root: &Path) -> Result<Self> {
        let folder = Folder::new(root);
        ensure!(
            folder.run_file().exists(),
            "{} holds no run.json; name a folder that `repro run` wrote",
            root.display()
        );
        let run = Run::load(&folder.run_file())?;
        ensure!(
            run.trials.iter().flat_map(PlannedTrial::waits_for).all(|place| place < run.trials.len()),
            files::damaged(&folder.run_file())
        );
        let trials = Ledger::new(&folder, &run, vec![true; run.trials.len()]).into_trials();
        Ok(Self { folder, run, trials })
    }

    pub fn test_rows(&self) -> Result<TestRows> {
        let file = |extension| self.folder.trial_file(&self.run.data_fingerprint, extension);
        let count = self.run.data.rows[2];
        Ok(TestRows {
            task: self.run.schema.task,
            labels: Array::map(&file("labels"), count)?,
            weights: file("row-weights")
                .exists()
                .then(|| Array::map(&file("row-weights"), count))
                .transpose()?,
            groups: file("groups").exists().then(|| Array::map(&file("groups"), count)).transpose()?,
        })
    }

    /// A trial's score for each test row, as [`Targets::evaluate`] takes them, with [`Self::clip`].
    pub fn test_scores(&self, record: &Record) -> Result<Array<f32>> {
        Array::map(&self.folder.trial_file(&record.id, "scores"), self.run.data.rows[2])
    }

    /// The range that a trial's predictions are clipped to.
    pub fn clip(&self, plan: &PlannedTrial) -> Option<(f32, f32)> {
        (plan.settings.get("clip_predictions") == Some(&true.into())).then_some(self.run.schema.label_range)
    }

    /// Where a trial's weights lie, if they were kept.
    pub fn weights_file(&self, record: &Record) -> PathBuf {
        self.folder.trial_file(&record.id, "safetensors")
    }

    /// The fitted feature columns.
    pub fn encoder(&self) -> Result<Encoder> {
        let folder = self.folder.trial_file(&self.run.data_fingerprint, "columns");
        let mut encoder = Encoder::open(&folder)?;
        let Schema { feature_count, fields, .. } = &self.run.schema;
        let suits = encoder.feature_count() == *feature_count && encoder.fields().ok() == fields.clone().ok();
        ensure!(suits, files::damaged(&folder));
        encoder.note_training_file(&self.run.data.name);
        Ok(encoder)
    }
}
