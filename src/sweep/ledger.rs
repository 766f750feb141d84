//! Where each trial of a plan stands. That is a function of the plan and the stored records alone, so a
//! first run, a resumed one, a cluster task and a report all agree on it.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;

use super::choice::{Point, best_point, best_trial, points};
use super::halving::{self, Verdict};
use super::record::TEST_SCORES;
use super::{Folder, Record, Run, Trial};
use crate::files::{self, Versioned};
use crate::train::{Outcome, Status};

/// Held-out scores are kept for every trial while they take less than this, and for the best points otherwise.
const SCORE_BYTES: usize = 1 << 30;

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// Other trials must get further first.
    Waiting,
    /// It can train: to its end, or for `until` epochs.
    Ready { until: Option<usize> },
    /// It has its record.
    Done,
}

/// A trial's id and its start's, once the start is known.
#[derive(Clone, Debug)]
pub struct Identity {
    pub id: String,
    pub start: Option<String>,
}

pub struct Ledger<'a> {
    pub folder: &'a Folder,
    pub run: &'a Run,
    /// Their plans have the settings that `best_of` has decided; those of `run` do not.
    pub trials: Vec<Trial>,
    pub states: Vec<State>,
    pub(super) identities: Vec<Option<Identity>>,
    /// The indices of the trials in view, by model.
    pub(super) models: Vec<Vec<usize>>,
    /// The indices of the trials that some ensemble chooses from.
    pub(super) blended: HashSet<usize>,
    /// What has been read from `records/`, by id. A trial at a rung has a record whose status is `pruned`.
    stored: HashMap<String, Option<Record>>,
    /// Whether a trial whose files are unsound is to train again. If not, `damage` has the first fault.
    can_retrain: bool,
    damage: Option<anyhow::Error>,
    /// The ids whose weights have been verified.
    pub(super) verified: RefCell<HashSet<String>>,
}

impl<'a> Ledger<'a> {
    /// Reads the records of the trials `in_view`, which must include their prerequisites.
    pub fn new(folder: &'a Folder, run: &'a Run, in_view: Vec<bool>) -> Self {
        Self::read(folder, run, in_view, true)
    }

    /// For a command that trains nothing. Fails if a record is damaged.
    pub(super) fn for_reading(folder: &'a Folder, run: &'a Run) -> Result<Self> {
        let mut ledger = Self::read(folder, run, vec![true; run.trials.len()], false);
        ledger.damage.take().map_or(Ok(ledger), Err)
    }

    fn read(folder: &'a Folder, run: &'a Run, in_view: Vec<bool>, can_retrain: bool) -> Self {
        let mut models: IndexMap<&str, Vec<usize>> = IndexMap::new();
        for (index, trial) in run.trials.iter().enumerate().filter(|(index, _)| in_view[*index]) {
            models.entry(&trial.model).or_default().push(index);
        }
        let mut ledger = Self {
            folder,
            run,
            trials: run.trials.iter().map(|plan| Trial { plan: plan.clone(), record: None }).collect(),
            states: vec![State::Waiting; run.trials.len()],
            identities: vec![None; run.trials.len()],
            models: models.into_values().collect(),
            blended: run.trials.iter().flat_map(|trial| &trial.candidates).copied().collect(),
            stored: HashMap::new(),
            can_retrain,
            damage: None,
            verified: RefCell::default(),
        };
        ledger.refresh();
        ledger
    }

    pub fn into_trials(self) -> Vec<Trial> {
        self.trials
    }

    /// The records that are missing although their trials' weights are there.
    pub(super) fn lost_records(&self) -> Vec<PathBuf> {
        let unread = self.stored.iter().filter(|(_, record)| record.is_none()).map(|(id, _)| id);
        let trained = unread.filter(|id| self.folder.trial_file(id, "safetensors").exists());
        trained.map(|id| self.folder.trial_file(id, "json")).filter(|path| !path.exists()).collect()
    }

    /// Reads a trial's record again, since a worker has written it. [`Self::refresh`] then takes it in.
    pub fn reread(&mut self, index: usize, id: &str) -> Option<&Record> {
        self.stored.remove(id);
        self.stored(index, id)
    }

    /// Forgets that trials crashed, so that they run again.
    pub fn retry_crashed(&mut self) {
        let has_crashed = |record: &Record| record.outcome.status == Status::Crashed;
        for (id, _) in self.stored.extract_if(|_, record| record.as_ref().is_some_and(has_crashed)) {
            let _ = std::fs::remove_file(self.folder.trial_file(&id, "json"));
        }
        self.states.fill(State::Waiting);
        self.identities.fill(None);
        self.trials.iter_mut().for_each(|trial| trial.record = None);
        self.refresh();
    }

    /// Brings the states up to date with the records.
    pub fn refresh(&mut self) {
        let done = |ledger: &Self| ledger.states.iter().filter(|state| **state == State::Done).count();
        // A round that settles a start lets the next one settle what starts from it.
        loop {
            let before = done(self);
            for model in 0..self.models.len() {
                self.refresh_model(&self.models[model].clone());
            }
            if done(self) == before {
                return;
            }
        }
    }

    fn refresh_model(&mut self, indices: &[usize]) {
        for &index in indices {
            if self.states[index] == State::Done {
                continue;
            }
            let Some(id) = self.identify(index) else { continue };
            let (monitor, can_retrain) =
                (self.trials[index].plan.monitor(self.run.schema.task), self.can_retrain);
            // Format 1 passed over a start that was the best point.
            let is_outdated = |record: &Record| {
                can_retrain && record.data.is_none() && record.outcome.is_worse_than_start(monitor)
            };
            let needs_scores = can_retrain && self.blended.contains(&index);
            let has_score_files = needs_scores && self.folder.trial_file(&id, TEST_SCORES).exists();
            let lacks_scores = |record: &Record| {
                needs_scores
                    && record.outcome.status == Status::Ok
                    && (record.valid_scores.is_none() || !has_score_files)
            };
            let is_final = |record: &&Record| {
                record.outcome.status != Status::Pruned && !is_outdated(record) && !lacks_scores(record)
            };
            match self.stored(index, &id).filter(is_final).cloned() {
                Some(record) => self.settle(index, record),
                None => self.states[index] = State::Ready { until: None },
            }
        }
        if indices.iter().all(|&index| self.states[index] == State::Done) {
            return;
        }
        let Some(rules) = &self.run.trials[indices[0]].halving else { return };
        let so_far = |index: usize| {
            self.trials[index]
                .record
                .as_ref()
                .or_else(|| self.stored.get(&self.identities[index].as_ref()?.id)?.as_ref())
        };
        let entrants: Vec<_> = indices
            .iter()
            .map(|&index| (&self.run.trials[index], so_far(index).map(|record| &record.outcome)))
            .collect();
        let verdicts = halving::judge(rules, &entrants, self.run.schema.task);
        let records: Vec<Option<Record>> = indices
            .iter()
            .zip(&verdicts)
            .map(|(&index, verdict)| {
                so_far(index).filter(|_| matches!(verdict, Verdict::Pruned { .. })).cloned()
            })
            .collect();
        for ((&index, verdict), record) in indices.iter().zip(verdicts).zip(records) {
            if !matches!(self.states[index], State::Ready { .. }) {
                continue;
            }
            match (verdict, record) {
                (Verdict::Train { until }, _) => self.states[index] = State::Ready { until },
                (Verdict::Pruned { rung }, Some(mut record)) => {
                    record.outcome.cause = Some(format!("successive halving stopped it after epoch {rung}"));
                    self.settle(index, record);
                }
                _ => self.states[index] = State::Waiting,
            }
        }
    }

    fn settle(&mut self, index: usize, record: Record) {
        (self.trials[index].record, self.states[index]) = (Some(record), State::Done);
    }

    /// The best of the trials that a trial may start from, among those that have finished.
    pub(super) fn best_start(&self, index: usize) -> Option<&Trial> {
        let starts = &self.run.trials[index].starts;
        let monitor = self.run.trials[*starts.first()?].monitor(self.run.schema.task);
        best_trial(starts.iter().map(|&start| &self.trials[start]), monitor)
    }

    /// The points that an ensemble may take: those whose every trial has finished well.
    pub(super) fn candidates(&self, index: usize) -> Vec<Point<'_>> {
        let mut all = points(self.run.trials[index].candidates.iter().map(|&other| &self.trials[other]));
        all.retain(|point| point.trials.iter().all(|trial| trial.ok().is_some()));
        all
    }

    /// Gives a trial the settings of the sweep that it repeats, and returns its start's id.
    /// Fails with the cause if all that it waited for has failed.
    fn complete(&mut self, index: usize) -> Result<Option<String>, String> {
        let (plans, task) = (&self.run.trials, self.run.schema.task);
        let lacks = |first: usize, what| {
            format!("no trial of `{}` finished well, so it has no {what}", plans[first].model)
        };
        if let Some(&first) = plans[index].best_of.first() {
            let rivals = plans[index].best_of.iter().map(|&rival| &self.trials[rival]);
            let best =
                best_point(rivals, plans[first].monitor(task)).ok_or_else(|| lacks(first, "settings"))?;
            let (best, own) = (best.trials[0].plan.clone(), &mut self.trials[index].plan);
            (own.swept, own.settings) = (best.swept, best.settings);
        }
        let Some(&first) = plans[index].starts.first() else { return Ok(None) };
        let start = self.best_start(index).and_then(|start| start.record.as_ref());
        Ok(Some(start.ok_or_else(|| lacks(first, "start"))?.id.clone()))
    }

    fn identity(&mut self, index: usize) -> Result<Identity, String> {
        if !self.run.trials[index].is_ensemble() {
            let start = self.complete(index)?;
            return Ok(Identity { id: self.run.trial_id(&self.trials[index].plan, start.as_deref()), start });
        }
        let ids_of = |point: &Point| point.trials.iter().filter_map(|trial| trial.id()).join(",");
        let ids = self.candidates(index).iter().map(ids_of).join(" ");
        if ids.is_empty() {
            return Err("none of its models finished well".into());
        }
        Ok(Identity { id: self.run.trial_id(&self.trials[index].plan, Some(&ids)), start: None })
    }

    /// The trial's id, once those that it waits for have ended. If they failed, it is settled as skipped.
    fn identify(&mut self, index: usize) -> Option<String> {
        if self.identities[index].is_none()
            && self.run.trials[index].waits_for().all(|other| self.states[other] == State::Done)
        {
            match self.identity(index) {
                Ok(identity) => self.identities[index] = Some(identity),
                Err(cause) => {
                    let outcome = Outcome::failed(Status::Skipped, cause);
                    self.settle(index, Record::unstored(outcome));
                }
            }
        }
        self.identities[index].as_ref().map(|identity| identity.id.clone())
    }

    fn stored(&mut self, index: usize, id: &str) -> Option<&Record> {
        if !self.stored.contains_key(id) {
            let record = self.load(index, id).unwrap_or_else(|error| {
                self.damage.get_or_insert(error);
                None
            });
            self.stored.insert(id.to_owned(), record);
        }
        self.stored[id].as_ref()
    }

    fn load(&self, index: usize, id: &str) -> Result<Option<Record>> {
        let path = self.folder.trial_file(id, "json");
        if !path.exists() {
            return Ok(None);
        }
        let record = Record::load(&path)?;
        ensure!(record.id == id, files::damaged(&path));
        let has_scores = self.keeps_all_scores() || self.folder.trial_file(id, TEST_SCORES).exists();
        if self.can_retrain && record.outcome.status == Status::Ok && has_scores {
            let plan = &self.run.trials[index];
            self.folder.held_out::<u8>(self.run, plan, &record, 2)?;
            if record.valid_scores.is_some() {
                self.folder.held_out::<u8>(self.run, plan, &record, 1)?;
            }
        }
        Ok(Some(record))
    }

    pub(super) fn keeps_all_scores(&self) -> bool {
        let [_, valid, test] = self.run.data.rows;
        self.trials.len() * (valid + test) * self.run.bytes_per_row() <= SCORE_BYTES
    }
}
