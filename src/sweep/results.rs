//! A results folder, read back: the plan, and the record of each trial that has finished.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;

use super::attachments::segment_extension;
use super::choice::{Part, Point};
use super::record::TEST_SCORES;
use super::{Folder, Ledger, Record, Run, Trial};
use crate::data::{Array, Encoder, Field, Log, LogNames, Schema};
use crate::experiment::PlannedTrial;
use crate::files::{self, Versioned};
use crate::train::metrics::Targets;
use crate::train::ranking::Placing;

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

/// Some of the test rows.
#[derive(Clone, Copy, Debug)]
pub struct Segment<'a> {
    /// A table's `segments`.
    pub key: &'a str,
    /// An index in [`Run::segments`].
    pub code: u32,
}

impl TestRows {
    /// The rows that have any weight.
    pub fn count(&self) -> usize {
        (0..self.labels.len()).filter(|&row| self.targets().weight(row) > 0.0).count()
    }

    pub fn targets(&self) -> Targets<'_> {
        let Self { task, labels, weights, groups } = self;
        Targets { task: *task, labels, weights: weights.as_deref(), groups: groups.as_deref() }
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
            run.trials.iter().flat_map(PlannedTrial::waits_for).all(|index| index < run.trials.len())
                && run
                    .trials
                    .iter()
                    .all(|plan| plan.fold < run.fold_count() && plan.dataset <= run.other_datasets.len())
                && (1..=run.datasets().count()).contains(&run.fold_count()),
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
        for (fold, data) in self.run.datasets().enumerate() {
            unless_absent(self.test_rows(fold).map(drop), data.fingerprint, "labels")?;
        }
        for key in self.run.segments.keys() {
            for fold in 0..self.run.fold_count() {
                self.test_array::<u32>(fold, &segment_extension(key))?;
            }
        }
        let mut finished = self.trials.iter().filter_map(|trial| Some((trial, trial.id()?)));
        finished.try_for_each(|(trial, id)| {
            unless_absent(self.held_out::<u8>(trial, 2).map(drop), id, TEST_SCORES)
        })
    }

    pub fn test_rows(&self, fold: usize) -> Result<TestRows> {
        Ok(TestRows {
            task: self.run.schema.task,
            labels: self.test_array(fold, "labels")?,
            weights: self.optional_test_array(fold, "row-weights")?,
            groups: self.optional_test_array(fold, "groups")?,
        })
    }

    /// Likewise, with a weight of 0 for the rows outside the segment.
    pub fn test_rows_in(&self, fold: usize, segment: Option<Segment>) -> Result<TestRows> {
        let rows = self.test_rows(fold)?;
        let Some(Segment { key, code }) = segment else { return Ok(rows) };
        let codes: Array<u32> = self.test_array(fold, &segment_extension(key))?;
        let weight =
            |(row, &own): (usize, &u32)| if own == code { rows.targets().weight(row) as f32 } else { 0.0 };
        Ok(TestRows {
            weights: Some(codes.iter().enumerate().map(weight).collect::<Vec<_>>().into()),
            ..rows
        })
    }

    /// The trial, or its member, if that was trained elsewhere.
    pub fn outside_part<'a>(&'a self, trial: &'a Trial) -> Option<&'a PlannedTrial> {
        let members = trial.record.iter().flat_map(|record| &record.members);
        let parts = members.filter_map(|member| self.trial_with_id(&member.id).ok()).chain([trial]);
        parts.map(|part| &part.plan).find(|plan| plan.predictions().is_some())
    }

    fn optional_test_array<T: Pod>(&self, fold: usize, extension: &str) -> Result<Option<Array<T>>> {
        let data = self.run.dataset(fold);
        let is_there = data.test_rows.contains_key(extension)
            || self.folder.trial_file(data.fingerprint, extension).exists();
        is_there.then(|| self.test_array(fold, extension)).transpose()
    }

    fn test_array<T: Pod>(&self, fold: usize, extension: &str) -> Result<Array<T>> {
        let data = self.run.dataset(fold);
        self.folder.array(data.fingerprint, extension, data.rows[2], data.test_rows.get(extension))
    }

    /// A trial's score for each test row, as [`Targets::evaluate`] takes them, with [`Run::clip`].
    pub fn test_scores(&self, trial: &Trial) -> Result<Array<f32>> {
        ensure!(!self.run.schema.is_ranking(), "a ranking keeps no scores");
        self.held_out(trial, 2)
    }

    /// In a ranking task, a trial's placing of each validation (1) or test (2) row.
    pub fn placings(&self, trial: &Trial, split: usize) -> Result<Array<Placing>> {
        self.held_out(trial, split)
    }

    fn held_out<T: Pod>(&self, trial: &Trial, split: usize) -> Result<Array<T>> {
        let record = trial.record.as_ref().context("the trial has not finished")?;
        self.folder.held_out(&self.run, &trial.plan, record, split)
    }

    /// A ranking task's users and items.
    pub fn log(&self, dataset: usize) -> Result<(Log, LogNames)> {
        let folder = self.folder.trial_file(self.run.dataset(dataset).fingerprint, "columns");
        let (log, names) = rayon::join(|| Log::open(&folder), || LogNames::open(&folder));
        let (log, names) = (log?, names?);
        ensure!(
            (names.users.len(), names.items.len()) == (log.users.len(), log.items.len()),
            files::damaged(&folder)
        );
        Ok((log, names))
    }

    /// What a point predicts with: the mean of its folds, and of an ensemble's members.
    pub fn parts<'a>(&'a self, point: &Point<'a>) -> Result<Vec<Part<'a>>> {
        let folds = point.best_of_folds(self.run.monitor);
        let share = 1.0 / folds.len() as f64;
        let mut parts = Vec::new();
        for trial in folds {
            if !trial.plan.is_ensemble() {
                parts.push(Part { trial, weight: share });
            }
            for member in trial.record.iter().flat_map(|record| &record.members) {
                parts.push(Part { trial: self.trial_with_id(&member.id)?, weight: share * member.weight });
            }
        }
        Ok(parts)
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
    pub fn encoder(&self, dataset: usize) -> Result<Encoder> {
        let data = self.run.dataset(dataset);
        let folder = self.folder.trial_file(data.fingerprint, "columns");
        let mut encoder = Encoder::open(&folder)?;
        let Schema { feature_count, fields, .. } = data.schema;
        let layout = |fields: &[Field]| {
            fields.iter().map(|field| (field.name.clone(), field.features.clone())).collect::<Vec<_>>()
        };
        let suits = encoder.feature_count() == *feature_count
            && encoder.fields().as_deref().ok().map(layout) == fields.as_deref().ok().map(layout);
        ensure!(suits, files::damaged(&folder));
        encoder.note_training_file(&self.run.data.name);
        Ok(encoder)
    }
}
