//! Training a chosen model again on all rows, as long as it needed before.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;

use super::choice::Part;
use super::record::{HeldOutScores, Member, store_record};
use super::{Folder, Ledger, Record, Results, Run, Trial};
use crate::data::Dataset;
use crate::experiment::{ENSEMBLE, PlannedTrial};
use crate::models::Registry;
use crate::ops::system;
use crate::train::{Engine, Outcome, Scores, Status, Training};

/// The trials to train again.
pub struct Refit {
    /// Each trial comes after its start, and an ensemble comes last.
    pub plan: Vec<PlannedTrial>,
    /// For each trial that trains, its outcome before.
    earlier: Vec<Outcome>,
    /// The ensemble's members, as indices in `plan`, with their weights.
    members: Vec<(usize, f64)>,
    /// The chosen model's validation scores before.
    valid: Scores,
}

impl Refit {
    /// Of the model named `model`, which predicts with `parts`. Parts that differ in their fold alone become one.
    pub fn of(
        registry: &Registry,
        results: &Results,
        model: &str,
        parts: &[Part],
        valid: Scores,
    ) -> Result<Self> {
        let mut refit = Self { plan: Vec::new(), earlier: Vec::new(), members: Vec::new(), valid };
        let alike = parts.iter().into_group_map_by(|part| {
            (&part.trial.plan.model, part.trial.plan.point(), part.trial.plan.seed)
        });
        for (_, mut folds) in alike.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
            let needed = |part: &Part| part.trial.ok().map_or(0.0, |outcome| outcome.best_epoch);
            folds.sort_by(|a, b| needed(a).total_cmp(&needed(b)));
            let index = refit.add(registry, results, folds[folds.len() / 2].trial)?;
            refit.members.push((index, folds.iter().map(|part| part.weight).sum()));
        }
        if parts.iter().all(|part| part.trial.plan.model == model) && refit.members.len() == 1 {
            refit.members.clear();
            let chosen = refit.plan.len() - 1;
            refit.plan[chosen].automatic = false;
            return Ok(refit);
        }
        let candidates = (0..refit.plan.len()).collect();
        refit.plan.push(PlannedTrial {
            model: model.into(),
            kind: ENSEMBLE.into(),
            seed: 1,
            candidates,
            ..PlannedTrial::default()
        });
        Ok(refit)
    }

    /// Adds a trial after its start, unless it is there, and returns its index.
    fn add(&mut self, registry: &Registry, results: &Results, trial: &Trial) -> Result<usize> {
        let record = trial.record.as_ref().context("the trial has not finished")?;
        let start = record
            .start
            .as_ref()
            .map(|id| self.add(registry, results, results.trial_with_id(id)?))
            .transpose()?;
        let plan = PlannedTrial {
            fold: 0,
            dataset: 0,
            starts: Vec::from_iter(start),
            best_of: Vec::new(),
            halving: None,
            automatic: true,
            ..trial.plan.with_later_keys(registry)?
        };
        let is_same = |other: &PlannedTrial| {
            (&other.model, &other.settings, other.seed) == (&plan.model, &plan.settings, plan.seed)
        };
        Ok(self.plan.iter().position(is_same).unwrap_or_else(|| {
            self.plan.push(plan);
            self.earlier.push(record.outcome.clone());
            self.plan.len() - 1
        }))
    }

    /// Trains the trials of `run`, on every core. `notify` takes each one when it is done.
    pub fn train(
        &self,
        registry: &Registry,
        data: &Dataset,
        (folder, run): (&Folder, &Run),
        notify: &(dyn Fn(&PlannedTrial, &Outcome) + Sync),
    ) -> Result<()> {
        let mut ids: HashMap<usize, String> = HashMap::new();
        let mut left = BTreeSet::from_iter(0..self.earlier.len());
        while !left.is_empty() {
            let has_start =
                |index: &usize| self.plan[*index].starts.iter().all(|start| ids.contains_key(start));
            let ready = left.extract_if(.., has_start).collect_vec();
            let train = |index: usize| {
                let start = self.plan[index].starts.first().map(|start| ids[start].as_str());
                let id = run.trial_id(&self.plan[index], start);
                notify(&self.plan[index], &self.train_one(registry, data, folder, index, (&id, start))?);
                Ok((index, id))
            };
            let trained: Vec<_> = ready.into_par_iter().with_max_len(1).map(train).collect::<Result<_>>()?;
            ids.extend(trained);
        }
        if self.members.is_empty() {
            return Ok(());
        }
        let member = |&(index, weight): &(usize, f64)| Member { id: ids[&index].clone(), weight };
        let ledger = Ledger::for_reading(folder, run)?;
        let record = Record {
            id: ledger.identities[self.earlier.len()].clone().context("the members were not stored")?.id,
            data: Some(data.fingerprint.clone()),
            members: self.members.iter().map(member).collect(),
            ..Record::unstored(Outcome { valid: self.valid.clone(), ..Outcome::untrained(Status::Ok) })
        };
        store_record(folder, record, HeldOutScores::default())
    }

    fn train_one(
        &self,
        registry: &Registry,
        data: &Dataset,
        folder: &Folder,
        index: usize,
        (id, start): (&str, Option<&str>),
    ) -> Result<Outcome> {
        system::prepare();
        let (plan, earlier) = (&self.plan[index], &self.earlier[index]);
        let weights = folder.start_weights(plan, start, &data.schema)?;
        let training = Training::new(registry, data, &[plan.setup()], &[weights], Engine::Kernels)?;
        let (weights, mut outcome) = training.replay(earlier).with_context(|| plan.label())?;
        outcome.valid = if self.members.is_empty() { &self.valid } else { &earlier.valid }.clone();
        weights.save(&folder.trial_file(id, "safetensors"))?;
        let record = Record {
            id: id.to_owned(),
            start: start.map(str::to_owned),
            data: Some(data.fingerprint.clone()),
            ..Record::unstored(outcome.clone())
        };
        store_record(folder, record, HeldOutScores::default())?;
        Ok(outcome)
    }
}
