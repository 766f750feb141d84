//! A results folder, read back: the plan, and the record of each trial that has finished.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use super::storing::{TEST_SCORES, VALID_SCORES};
use super::{Folder, Ledger, Run};
use crate::data::{Array, Encoder, Schema};
use crate::experiment::PlannedTrial;
use crate::files::{self, Checksum, Versioned};
use crate::train::metrics::Targets;
use crate::train::{Outcome, Status, Weights};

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
    /// Likewise, of its validation scores.
    #[serde(default)]
    pub valid_scores: Option<Checksum>,
    /// Empty but for an ensemble.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Member>,
    pub outcome: Outcome,
}

/// A trial in an ensemble.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub id: String,
    pub weight: f64,
}

impl Versioned for Record {
    const MIGRATIONS: &[fn(&mut serde_json::Value)] = &[files::adding_checksums];
}

impl Record {
    /// Of a trial that never ran, and has no files.
    pub fn unstored(outcome: Outcome) -> Self {
        Self {
            id: String::new(),
            start: None,
            data: None,
            scores: None,
            valid_scores: None,
            members: Vec::new(),
            outcome,
        }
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

    /// Its id, if it finished well.
    pub fn id(&self) -> Option<&str> {
        self.ok().and(self.record.as_ref()).map(|record| record.id.as_str())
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

    pub(super) fn test_scores(&self, run: &Run, plan: &PlannedTrial, record: &Record) -> Result<Array<f32>> {
        self.array(&record.id, TEST_SCORES, run.fold(plan.fold).rows[2], record.scores.as_ref())
    }

    pub(super) fn valid_scores(&self, run: &Run, plan: &PlannedTrial, record: &Record) -> Result<Array<f32>> {
        self.array(&record.id, VALID_SCORES, run.fold(plan.fold).rows[1], record.valid_scores.as_ref())
    }

    /// The weights of the trial with the id `start`, or else the user's vectors that the plan names.
    pub(super) fn start_weights(
        &self,
        plan: &PlannedTrial,
        start: Option<&str>,
        schema: &Schema,
    ) -> Result<Option<Weights>> {
        let vectors = || plan.vectors().map(|checksum| self.vectors_file(checksum, schema));
        let file = start.map(|id| self.trial_file(id, "safetensors")).or_else(vectors);
        file.map(|file| Weights::load(&file)).transpose()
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
            run.trials.iter().flat_map(PlannedTrial::waits_for).all(|place| place < run.trials.len())
                && run.trials.iter().all(|plan| plan.fold < run.fold_count()),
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
        for (fold, data) in self.run.folds().enumerate() {
            unless_absent(self.test_rows(fold).map(drop), data.fingerprint, "labels")?;
        }
        let mut finished = self.trials.iter().filter_map(|trial| Some((trial, trial.id()?)));
        finished.try_for_each(|(trial, id)| unless_absent(self.test_scores(trial).map(drop), id, TEST_SCORES))
    }

    pub fn test_rows(&self, fold: usize) -> Result<TestRows> {
        Ok(TestRows {
            task: self.run.schema.task,
            labels: self.test_array(fold, "labels")?,
            weights: self.optional_test_array(fold, "row-weights")?,
            groups: self.optional_test_array(fold, "groups")?,
        })
    }

    fn optional_test_array<T: Pod>(&self, fold: usize, extension: &str) -> Result<Option<Array<T>>> {
        let data = self.run.fold(fold);
        let is_there = data.test_rows.contains_key(extension)
            || self.folder.trial_file(data.fingerprint, extension).exists();
        is_there.then(|| self.test_array(fold, extension)).transpose()
    }

    fn test_array<T: Pod>(&self, fold: usize, extension: &str) -> Result<Array<T>> {
        let data = self.run.fold(fold);
        self.folder.array(data.fingerprint, extension, data.rows[2], data.test_rows.get(extension))
    }

    /// A trial's score for each test row, as [`Targets::evaluate`] takes them, with [`Run::clip`].
    pub fn test_scores(&self, trial: &Trial) -> Result<Array<f32>> {
        let record = trial.record.as_ref().context("the trial has not finished")?;
        self.folder.test_scores(&self.run, &trial.plan, record)
    }

    pub fn trial_with_id(&self, id: &str) -> Result<&Trial> {
        let found = self.trials.iter().find(|trial| trial.id() == Some(id));
        found.with_context(|| files::damaged(&self.folder.trial_file(id, "json")))
    }

    /// Where a trial's weights lie, if they were kept.
    pub fn weights_file(&self, record: &Record) -> PathBuf {
        self.folder.trial_file(&record.id, "safetensors")
    }

    /// The fitted feature columns.
    pub fn encoder(&self, fold: usize) -> Result<Encoder> {
        let data = self.run.fold(fold);
        let folder = self.folder.trial_file(data.fingerprint, "columns");
        let mut encoder = Encoder::open(&folder)?;
        let Schema { feature_count, fields, .. } = data.schema;
        let suits = encoder.feature_count() == *feature_count && encoder.fields().ok() == fields.clone().ok();
        ensure!(suits, files::damaged(&folder));
        encoder.note_training_file(&self.run.data.name);
        Ok(encoder)
    }
}
