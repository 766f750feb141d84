//! Which weights a results folder needs: each model's best, an ensemble's members, and the starts of other trials.

use std::collections::HashSet;
use std::fs;

use itertools::Itertools;

use super::choice::{Point, best_point, points};
use super::record::{TEST_SCORES, VALID_SCORES};
use super::{Ledger, Record, Run, State, Trial};
use crate::files::{PARTIAL_PREFIX, Versioned};
use crate::train::{Metric, Weights};

/// The ids of the weights that a point predicts with.
fn predicting_ids<'a>(point: &Point<'a>, monitor: Metric) -> Vec<&'a str> {
    let of_record = |record: &'a Record| {
        let members = record.members.iter().map(|member| member.id.as_str());
        members.chain(record.members.is_empty().then_some(record.id.as_str()))
    };
    point.best_of_folds(monitor).into_iter().flat_map(|trial| &trial.record).flat_map(of_record).collect()
}

impl Ledger<'_> {
    /// A model's best point among those that have finished, and the trials of those that have not.
    fn contenders(&self, indices: &[usize]) -> (Option<Point<'_>>, Vec<&Trial>) {
        let is_finished = |point: &Point| point.trials.iter().all(|trial| trial.record.is_some());
        let (finished, open): (Vec<Point>, Vec<Point>) =
            points(indices.iter().map(|&index| &self.trials[index])).into_iter().partition(is_finished);
        let best = best_point(finished.into_iter().flat_map(|point| point.trials), self.run.monitor);
        (best, open.into_iter().flat_map(|point| point.trials).collect())
    }

    /// Finished trials whose weights were removed under another plan, and are needed under this one.
    /// Training them again gives the same weights.
    pub fn lacking_weights(&self, with_best: bool) -> Vec<usize> {
        let ready = self
            .identities
            .iter()
            .zip(&self.states)
            .filter(|(_, state)| matches!(state, State::Ready { .. }));
        let mut needed: HashSet<&str> =
            ready.filter_map(|(identity, _)| identity.as_ref()?.start.as_deref()).collect();
        for indices in self
            .models
            .iter()
            .filter(|indices| with_best && indices.iter().all(|&index| self.states[index] == State::Done))
        {
            needed.extend(
                self.contenders(indices).0.iter().flat_map(|point| predicting_ids(point, self.run.monitor)),
            );
        }
        // A start that is trained again needs its own start.
        let (mut lacking, mut open) = (Vec::new(), needed.into_iter().sorted().collect_vec());
        while let Some(id) = open.pop() {
            let index = (!self.has_weights(id))
                .then(|| self.trials.iter().position(|trial| trial.id() == Some(id)))
                .flatten();
            if let Some(index) =
                index.filter(|index| !lacking.contains(index) && self.trials[*index].plan.is_built())
            {
                lacking.push(index);
                open.extend(self.identities[index].as_ref().and_then(|identity| identity.start.as_deref()));
            }
        }
        lacking
    }

    pub(super) fn has_weights(&self, id: &str) -> bool {
        let (path, mut verified) = (self.folder.trial_file(id, "safetensors"), self.verified.borrow_mut());
        if !verified.contains(id) && Weights::verify(&path).is_ok() {
            verified.insert(id.to_owned());
        }
        verified.contains(id) && path.exists()
    }

    /// Whether a trial that is not in the plan is known to have had this run's data.
    fn had_this_data(&self, id: &str) -> bool {
        let record = Record::load(&self.folder.trial_file(id, "json"));
        record.is_ok_and(|record| {
            self.run.datasets().any(|fold| record.data.as_deref() == Some(fold.fingerprint))
        })
    }

    /// The trials whose weights are needed, and those whose scores are.
    fn needed(&self) -> (HashSet<&str>, HashSet<&str>) {
        let (mut weights, mut scores) = (HashSet::new(), HashSet::new());
        for indices in &self.models {
            let (best, open) = self.contenders(indices);
            weights.extend(open.iter().filter_map(|trial| trial.id()));
            weights.extend(best.iter().flat_map(|point| predicting_ids(point, self.run.monitor)));
            // `explain` and `export` want a model's best without statistics.
            let plain =
                indices.iter().copied().filter(|&index| !self.run.uses_statistics(&self.trials[index].plan));
            let (plainest, _) = self.contenders(&plain.collect_vec());
            weights.extend(plainest.iter().flat_map(|point| predicting_ids(point, self.run.monitor)));
            scores.extend(
                open.into_iter().chain(best.into_iter().flat_map(|point| point.trials)).filter_map(Trial::id),
            );
        }
        let followers = (0..self.trials.len()).unique_by(|&index| &self.run.trials[index].starts);
        weights.extend(followers.filter_map(|index| self.best_start(index)?.id()));
        let unblended = self
            .trials
            .iter()
            .filter(|trial| trial.record.is_none())
            .flat_map(|trial| &trial.plan.candidates);
        weights.extend(unblended.filter_map(|&index| self.trials[index].id()));
        scores.extend(self.blended.iter().filter_map(|&index| self.trials[index].id()));
        (weights, scores)
    }

    /// Removes the weights, checkpoints and scores that nothing needs any more. Those of trials that are
    /// not in the plan, and half-written files, go only when `is_idle` and the whole plan is done.
    /// What was trained on other data always stays, and so does what a run that was set aside needs.
    pub fn tidy(&self, is_idle: bool) {
        let earlier = Run::load(&self.folder.earlier(&self.run.data_fingerprint).run_file()).ok();
        let earlier = earlier.as_ref().and_then(|run| Ledger::for_reading(self.folder, run).ok());
        let (mut weights, scores) = self.needed();
        weights.extend(earlier.iter().flat_map(|ledger| ledger.needed().0));
        let ids = |is_done: bool| -> HashSet<&str> {
            let all = self
                .identities
                .iter()
                .zip(&self.states)
                .filter(|(_, state)| (**state == State::Done) == is_done);
            all.filter_map(|(identity, _)| Some(identity.as_ref()?.id.as_str())).collect()
        };
        let (done, unfinished) = (ids(true), ids(false));
        let is_complete = is_idle && self.states.iter().all(|state| *state == State::Done);

        for entry in fs::read_dir(self.folder.records()).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let (id, extension) = name.split_once('.').unwrap_or_default();
            let is_ours = id.len() == 32 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
            let is_settled = is_ours && (is_complete || done.contains(id)) && !unfinished.contains(id);
            let is_of_this_data = || done.contains(id) || self.had_this_data(id);
            let is_spent = match extension {
                "safetensors" => is_settled && !weights.contains(id) && is_of_this_data(),
                "checkpoint" => is_settled,
                TEST_SCORES | VALID_SCORES => {
                    is_settled && !self.keeps_all_scores() && !scores.contains(id) && is_of_this_data()
                }
                _ => is_idle && name.starts_with(PARTIAL_PREFIX),
            };
            if is_spent {
                // A file that stays only takes room.
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
