//! A results folder, read back: the plan, and the record of each trial that has finished.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use super::{Folder, Ledger, Run};
use crate::data::{Array, Encoder, Schema};
use crate::experiment::PlannedTrial;
use crate::files::{self, Checksum, Versioned};
use crate::train::metrics::Targets;
use crate::train::{Outcome, Status};

/// `records/<id>.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// The hash of all that decides the outcome.
    pub id: String,
    /// The id of the trial that it started from.
    pub start: Option<String>,
    /// The fingerprint of the data that it was trained on. Format 1 has none.
    pub data: Option<String>,
    /// The checksum of its test scores. Format 1 has none.
    pub scores: Option<Checksum>,
    pub outcome: Outcome,
}

impl Versioned for Record {
    const MIGRATIONS: &[fn(&mut serde_json::Value)] = &[files::adding_checksums];
}

impl Record {
    /// Of a trial that never ran, and has no files.
    pub fn unstored(outcome: Outcome) -> Self {
        Self { id: String::new(), start: None, data: None, scores: None, outcome }
    }
}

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
    /// The records that are missing although their trials' weights are there.
    pub lost: Vec<PathBuf>,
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
    /// An array in `records/`, verified if its checksum is known.
    fn array<T: Pod>(
        &self,
        id: &str,
        extension: &str,
        len: usize,
        checksum: Option<&Checksum>,
    ) -> Result<Array<T>> {
        let path = self.trial_file(id, extension);
        let array = Array::map(&path, len).with_context(|| files::damaged(&path))?;
        let is_sound = checksum.is_none_or(|known| *known == Checksum::of(bytemuck::cast_slice(&array)));
        ensure!(is_sound, files::damaged(&path));
        Ok(array)
    }

    pub(super) fn test_scores(&self, run: &Run, record: &Record) -> Result<Array<f32>> {
        self.array(&record.id, "scores", run.data.rows[2], record.scores.as_ref())
    }
}

impl Results {
    /// Reads a folder, also while a run is writing to it. Fails if a record is damaged.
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
        let ledger = Ledger::for_reading(&folder, &run)?;
        let (lost, trials) = (ledger.lost_records(), ledger.into_trials());
        Ok(Self { folder, run, trials, lost })
    }

    /// Fails if the test labels or scores are damaged. A report can do without those that are absent.
    pub fn verify_test_rows(&self) -> Result<()> {
        let unless_absent = |read: Result<()>, id: &str, extension: &str| {
            read.or_else(
                |error| if self.folder.trial_file(id, extension).exists() { Err(error) } else { Ok(()) },
            )
        };
        unless_absent(self.test_rows().map(drop), &self.run.data_fingerprint, "labels")?;
        let mut records = self.trials.iter().filter_map(|trial| trial.ok().and(trial.record.as_ref()));
        records.try_for_each(|record| unless_absent(self.test_scores(record).map(drop), &record.id, "scores"))
    }

    pub fn test_rows(&self) -> Result<TestRows> {
        Ok(TestRows {
            task: self.run.schema.task,
            labels: self.test_array("labels")?,
            weights: self
                .has_test_array("row-weights")
                .then(|| self.test_array("row-weights"))
                .transpose()?,
            groups: self.has_test_array("groups").then(|| self.test_array("groups")).transpose()?,
        })
    }

    fn has_test_array(&self, extension: &str) -> bool {
        self.run.test_rows.contains_key(extension)
            || self.folder.trial_file(&self.run.data_fingerprint, extension).exists()
    }

    fn test_array<T: Pod>(&self, extension: &str) -> Result<Array<T>> {
        let Run { data_fingerprint, data, test_rows, .. } = &self.run;
        self.folder.array(data_fingerprint, extension, data.rows[2], test_rows.get(extension))
    }

    /// A trial's score for each test row, as [`Targets::evaluate`] takes them, with [`Self::clip`].
    pub fn test_scores(&self, record: &Record) -> Result<Array<f32>> {
        self.folder.test_scores(&self.run, record)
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
