//! What a run needs of the files themselves, beside their encoded rows: outside predictions, and segments.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::record::{HeldOutScores, store_record};
use super::{Folder, Record, Run};
use crate::data::{Columns, Dataset, Holdout, Prepared, Segments, SplitRows, segment_column};
use crate::experiment::Experiment;
use crate::files::{self, Checksum};
use crate::train::metrics::Targets;
use crate::train::ranking::{self, Queries};
use crate::train::{Judged, Metric, Outcome, Scores, Status};

#[derive(Default)]
pub struct Attachments {
    /// A trial's index in the plan, and its validation and test scores.
    predictions: Vec<(usize, [Vec<f32>; 2])>,
    /// By a table's `segments`.
    segments: Vec<(String, Segments)>,
}

/// Of the file that has each test row's segment.
pub(super) fn segment_extension(segments: &str) -> String {
    format!("segments-{}", &blake3::hash(segments.as_bytes()).to_hex()[..8])
}

fn judge(data: &Dataset, split: usize, scores: Vec<f32>, monitor: Metric) -> Result<(Judged, Scores)> {
    let Some(log) = &data.log else {
        let metrics = Targets::of(data.split(split), data.schema.task).evaluate(&scores, None);
        return Ok((Judged::Scores(scores), metrics));
    };
    let placings = Queries::new(data, log, split)
        .rank_given(&scores)
        .context("the predictions are for other candidates")?;
    let metrics = ranking::evaluate(&placings, monitor);
    Ok((Judged::Placings(placings), metrics))
}

impl Attachments {
    pub fn read(experiment: &Experiment) -> Result<Self> {
        let outside = experiment
            .trials
            .iter()
            .enumerate()
            .filter_map(|(index, plan)| Some((index, plan.fold, plan.predictions()?)));
        let keys = experiment
            .outputs
            .tables
            .iter()
            .filter_map(|table| table.segments.clone())
            .unique()
            .collect_vec();
        if keys.is_empty() && outside.clone().next().is_none() {
            return Ok(Self::default());
        }
        let columns = keys.iter().map(|key| segment_column(key).to_owned()).collect_vec();
        let read_fold = |fold: usize| {
            let mut request = experiment.request.clone();
            request.data.holdout = Holdout::of_fold(fold);
            request.split_rows(Columns::Named(&columns), &|_| {}).context("segments")
        };
        let folds: Vec<SplitRows> = (0..experiment.request.data.fold_count()).map(read_fold).try_collect()?;
        let read_scores = |(index, fold, path): (usize, usize, &str)| {
            anyhow::Ok((index, folds[fold].read_predictions(&experiment.request.base.join(path))?))
        };
        let divide = |(column, key): (usize, String)| {
            let segments = Segments::of(&key, column, &folds);
            (key, segments)
        };
        Ok(Self {
            predictions: outside.map(read_scores).try_collect()?,
            segments: keys.into_iter().enumerate().map(divide).collect(),
        })
    }

    /// Writes them into the folder, and tells `run` of the segments.
    pub fn keep(self, folder: &Folder, run: &mut Run, data: &[Prepared]) -> Result<()> {
        for (index, [valid, test]) in self.predictions {
            let plan = &run.trials[index];
            let dataset = &data[plan.dataset].dataset;
            let (valid, valid_metrics) = judge(dataset, 1, valid, run.monitor)?;
            let (test, test_metrics) = judge(dataset, 2, test, run.monitor)?;
            let outcome =
                Outcome { valid: valid_metrics, test: test_metrics, ..Outcome::untrained(Status::Ok) };
            let record = Record {
                id: run.trial_id(plan, None),
                data: Some(dataset.fingerprint.clone()),
                ..Record::unstored(outcome)
            };
            store_record(folder, record, HeldOutScores::of(&[valid, test]))?;
        }
        for (key, Segments { names, of_rows }) in self.segments {
            let extension = segment_extension(&key);
            for (fold, codes) in of_rows.iter().enumerate() {
                let bytes = bytemuck::cast_slice(codes);
                files::write(&folder.trial_file(run.dataset(fold).fingerprint, &extension), bytes)?;
                run.test_rows_mut(fold).insert(extension.clone(), Checksum::of(bytes));
            }
            run.segments.insert(key, names);
        }
        Ok(())
    }
}
