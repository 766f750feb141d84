//! Making an ensemble's record from the stored scores of its candidates.

use anyhow::Result;
use itertools::Itertools;

use super::choice::Point;
use super::record::{HeldOutScores, Member, store_record};
use super::{Ledger, Record, Trial};
use crate::data::{Prepared, Rows};
use crate::train::blend::{add_scores, choose_weights};
use crate::train::metrics::Targets;
use crate::train::{Outcome, Scores, Status};

fn record_of(trial: &Trial) -> &Record {
    trial.record.as_ref().expect("a candidate has finished well")
}

impl Ledger<'_> {
    /// Chooses the weights on the validation rows of every fold, and stores the trial's record and scores.
    pub(super) fn blend(&self, index: usize, id: &str, data: &[Prepared]) -> Result<()> {
        let run = self.run;
        let own_fold = run.trials[index].fold;
        let candidates = self.candidates(index);
        let weights = self.choose(&candidates, &data[..run.fold_count()])?;

        // Folds that share their test rows make one ensemble together.
        let folds = (0..run.fold_count()).filter(|&fold| fold == own_fold || !run.rotates_test).collect_vec();
        let mut members = Vec::new();
        let mut test_scores = Vec::new();
        let mut valid = Scores::new();
        for &fold in &folds {
            let mut valid_scores = Vec::new();
            for (point, &weight) in candidates.iter().zip(&weights).filter(|(_, weight)| **weight > 0.0) {
                add_scores(&mut valid_scores, &self.valid_scores(point, fold)?, weight, None);
                let seeds = point.of_fold(fold).collect_vec();
                let share = weight / (seeds.len() * folds.len()) as f64;
                for trial in seeds {
                    let scores = self.folder.held_out(run, &trial.plan, record_of(trial), 2)?;
                    add_scores(&mut test_scores, &scores, share, run.clip(&trial.plan));
                    members.push((trial, share));
                }
            }
            for (metric, value) in self.evaluate(&data[fold].dataset.valid, &valid_scores) {
                *valid.entry(metric).or_default() += value / folds.len() as f64;
            }
        }
        let test = self.evaluate(&data[own_fold].dataset.test, &test_scores);
        let record = self.ensemble_record(index, id, &members, [valid, test]);
        store_record(
            self.folder,
            record,
            HeldOutScores { valid: None, test: Some(bytemuck::cast_slice(&test_scores)) },
        )
    }

    /// The metrics are of the validation and the test rows.
    pub(super) fn ensemble_record(
        &self,
        index: usize,
        id: &str,
        members: &[(&Trial, f64)],
        [valid, test]: [Scores; 2],
    ) -> Record {
        let outcomes = || members.iter().map(|(trial, _)| &record_of(trial).outcome);
        let outcome = Outcome {
            valid,
            test,
            parameters: outcomes().map(|outcome| outcome.parameters).sum(),
            train_seconds: outcomes().map(|outcome| outcome.train_seconds).sum(),
            ..Outcome::untrained(Status::Ok)
        };
        let member = |&(trial, weight): &(&Trial, f64)| Member { id: record_of(trial).id.clone(), weight };
        Record {
            id: id.to_owned(),
            data: Some(self.run.dataset(self.run.trials[index].fold).fingerprint.to_owned()),
            members: members.iter().map(member).collect(),
            ..Record::unstored(outcome)
        }
    }

    fn choose(&self, candidates: &[Point], data: &[Prepared]) -> Result<Vec<f64>> {
        let of_all_folds = |point: &Point| {
            (0..data.len()).map(|fold| self.valid_scores(point, fold)).flatten_ok().try_collect()
        };
        let scores: Vec<Vec<f32>> = candidates.iter().map(of_all_folds).collect::<Result<_>>()?;
        let splits = || data.iter().map(|fold| &fold.dataset.valid);
        let labels = splits().flat_map(|rows| rows.labels.iter().copied()).collect_vec();
        let weights =
            splits().flat_map(|rows| (0..rows.len()).map(|row| rows.weight(row) as f32)).collect_vec();
        let targets =
            Targets { task: self.run.schema.task, labels: &labels, weights: Some(&weights), groups: None };
        Ok(choose_weights(&scores, targets))
    }

    /// The mean over a point's seeds.
    fn valid_scores(&self, point: &Point, fold: usize) -> Result<Vec<f32>> {
        let seeds = point.of_fold(fold).collect_vec();
        let mut mean = Vec::new();
        for trial in &seeds {
            let scores = self.folder.held_out(self.run, &trial.plan, record_of(trial), 1)?;
            add_scores(&mut mean, &scores, 1.0 / seeds.len() as f64, self.run.clip(&trial.plan));
        }
        Ok(mean)
    }

    fn evaluate(&self, rows: &Rows, scores: &[f32]) -> Scores {
        Targets::of(rows, self.run.schema.task).evaluate(scores, None)
    }
}
