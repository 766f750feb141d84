//! Reading a measure off the settings that are best on validation.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::stats::Spread;
use super::tested::{self, Tested};
use crate::data::Task;

use crate::experiment::outputs::{Epoch, Measure, PanelSpec, Selection, Split};
use crate::sweep::choice::{self, Point};
use crate::sweep::{Record, Results, Run, Segment, Trial};
use crate::text;
use crate::train::ranking::{by_user, mean_over_users};
use crate::train::{CurvePoint, Metric, Outcome, Status};

/// A measure of one model at one point of its sweep, over its seeds.
pub struct Reading<'a> {
    pub results: &'a Results,
    pub point: Point<'a>,
    pub measure: Measure,
    pub spread: Spread,
    /// The mean of each fold that has a value of its own, before any divisor.
    by_fold: BTreeMap<usize, f64>,
    /// Whether every trial that it was chosen from has finished.
    pub is_final: bool,
    /// Whether it was taken at each trial's best point, which is the one whose test scores are kept.
    is_at_best: bool,
    /// What the measure was divided by.
    divisor: f64,
    segment: Option<Segment<'a>>,
    influences: OnceCell<Option<Vec<f64>>>,
}

/// Why there is no reading.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Missing {
    /// No trial has these settings, or none has finished.
    NotRun,
    /// Training ended before the epoch in question.
    NotReached,
    Failed(Status),
    /// The trials finished well, but the metric does not apply to the data.
    NoSuchMetric,
}

impl Missing {
    pub fn name(self) -> &'static str {
        match self {
            Self::NotRun => "not run",
            Self::NotReached => "not reached",
            Self::Failed(status) => status.name(),
            Self::NoSuchMetric => "does not apply",
        }
    }

    /// Whether a result was due.
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::NotRun | Self::NotReached | Self::Failed(Status::Pruned))
    }
}

/// The point of a selection with the best mean validation score.
pub fn choose<'a>(results: &'a Results, selection: &Selection) -> Result<Point<'a>, Missing> {
    let trials = || selection.trials.iter().map(|&trial| &results.trials[trial]);
    choice::best_point(trials(), results.run.monitor).ok_or_else(|| {
        let mut statuses = trials().filter_map(|trial| Some(trial.record.as_ref()?.outcome.status));
        statuses.find(|&status| status != Status::Ok).map_or(Missing::NotRun, Missing::Failed)
    })
}

/// What the spread of a run's readings is.
pub fn spread_note(run: &Run) -> String {
    format!(
        "Mean ± standard deviation over {}.",
        if run.fold_count() > 1 { "folds and seeds" } else { "seeds" }
    )
}

/// A measure at one point of a learning curve.
pub fn on_curve(point: &CurvePoint, measure: Measure) -> Option<f64> {
    match measure {
        Measure::Score(Split::Train, metric) => point.train.get(&metric?).copied(),
        Measure::Score(Split::Valid, metric) => point.valid.get(&metric?).copied(),
        Measure::TrainSeconds => Some(point.seconds),
        _ => None,
    }
}

impl<'a> Reading<'a> {
    pub fn new(results: &'a Results, selection: &Selection, measure: Measure) -> Result<Self, Missing> {
        Self::in_segment(results, selection, measure, None)
    }

    /// With a segment, the measure must be a test score.
    pub fn in_segment(
        results: &'a Results,
        selection: &Selection,
        measure: Measure,
        segment: Option<Segment<'a>>,
    ) -> Result<Self, Missing> {
        let (point, measure) = (choose(results, selection)?, measure.or(results.run.monitor));
        let finished = point.trials.iter().filter_map(|trial| Some((trial, trial.record.as_ref()?)));
        let is_at_best = finished.clone().all(|(_, Record { outcome, .. })| match selection.epoch {
            Epoch::Best => true,
            Epoch::Last => outcome.curve.last().is_some_and(|last| last.epoch == outcome.best_epoch),
            Epoch::At(epoch) => epoch == outcome.best_epoch,
        });
        let is_recomputed = measure.split() == Some(Split::Test)
            && (segment.is_some() || tested::is_averaged(results, &point));
        let values: Vec<(usize, f64)> =
            match is_recomputed.then(|| tested::of(results, &point, segment)).flatten() {
                Some(each) => {
                    let value = |own: &Tested| Some((own.fold, own.value(measure.metric()?)?));
                    each.iter().filter_map(value).collect()
                }
                None if segment.is_some() => Vec::new(),
                None => {
                    let value = |(trial, record): (&&Trial, _)| {
                        Ok((trial.plan.fold, value(results, trial, record, measure, selection.epoch)?))
                    };
                    finished.map(value).collect::<Result<_, Missing>>()?
                }
            };
        let lacking = if is_recomputed { Missing::NoSuchMetric } else { Missing::NotRun };
        let mean = |values: &Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
        let by_fold = values
            .iter()
            .copied()
            .into_group_map()
            .iter()
            .map(|(&fold, values)| (fold, mean(values)))
            .collect();
        Ok(Self {
            results,
            point,
            measure,
            spread: Spread::of(&values.iter().map(|(_, value)| *value).collect_vec()).ok_or(lacking)?,
            by_fold,
            segment,
            is_final: selection.trials.iter().all(|&trial| results.trials[trial].record.is_some()),
            is_at_best,
            divisor: 1.0,
            influences: OnceCell::new(),
        })
    }

    /// As a table or figure shows it, which may be as a multiple of another reading.
    pub fn in_panel(
        results: &'a Results,
        spec: &PanelSpec,
        selection: &Selection,
        measure: Measure,
    ) -> Result<Self, Missing> {
        let reading = Self::new(results, selection, measure)?;
        let Some(base) = &spec.relative_to else { return Ok(reading) };
        let base = Self::new(results, &base.selection, measure)?;
        let divisor = Some(base.spread.mean).filter(|mean| *mean != 0.0).ok_or(Missing::NoSuchMetric)?;
        let is_final = reading.is_final && base.is_final;
        Ok(Self { spread: reading.spread.over(divisor), divisor, is_final, ..reading })
    }

    pub fn cost(&self) -> f64 {
        self.measure.cost(self.spread.mean)
    }

    /// The decimal places to show.
    pub fn places(&self) -> usize {
        if self.divisor == 1.0 {
            places(self.measure, self.spread.mean)
        } else {
            text::places(self.spread.mean, 3)
        }
    }

    /// Its value in each fold, if each has held-out rows of its own for the measure.
    pub fn by_fold(&self) -> Option<Vec<f64>> {
        let run = &self.results.run;
        let rotates = self.measure.split() == Some(if run.rotates_test { Split::Test } else { Split::Valid });
        let is_whole = self.by_fold.len() == run.fold_count() && run.fold_count() > 1;
        (rotates && is_whole).then(|| self.by_fold.values().map(|value| value / self.divisor).collect())
    }

    /// The rows that the measure was taken on, if it is a score on a sample of unseen rows.
    pub fn sample_size(&self) -> Option<usize> {
        let split = self.measure.split().filter(|&split| split != Split::Train)?;
        let run = &self.results.run;
        let distinct = if split == Split::Test && !run.rotates_test { 1 } else { run.fold_count() };
        Some(run.datasets().take(distinct).map(|fold| fold.rows[split as usize]).sum())
    }

    /// How many rows a test of the measure rests on, and what they are: those of the rarer class, if there are two.
    pub fn support(&self) -> Option<(usize, &'static str)> {
        if self.results.run.schema.is_ranking() {
            let tested = tested::of(self.results, &self.point, self.segment)?;
            return Some((tested.first()?.by_user(self.measure.metric()?)?.len(), "user"));
        }
        let (size, rows) = (self.sample_size()?, self.results.test_rows_in(0, self.segment).ok()?);
        let targets = rows.targets();
        let counted = (0..targets.labels.len()).filter(|&row| targets.weight(row) > 0.0);
        let positive = if targets.task == Task::Binary { Some(1.0) } else { targets.positive_label() };
        let positives = counted.clone().filter(|&row| Some(targets.labels[row]) == positive).count();
        let (count, noun) = match positive {
            Some(_) => (positives, "positive").min((counted.count() - positives, "negative")),
            None => (counted.count(), "row"),
        };
        // Other rows are taken to have their share of them.
        let tested = count * self.results.run.test_folds();
        Some((tested.min(count * size / targets.labels.len().max(1)), noun))
    }

    /// Each test row's influence on the mean over seeds; `None` if the scores that it was taken from were not kept.
    pub fn influences(&self) -> Option<&[f64]> {
        let compute = || {
            let (results, metric) = (self.results, self.measure.metric().filter(|_| self.is_at_best)?);
            let of_seed = |own: &Tested| {
                // The folds' test rows follow each other.
                let first: usize = results.run.datasets().take(own.fold).map(|fold| fold.rows[2]).sum();
                Some((first, own.influences(metric)?))
            };
            let tested = tested::of(results, &self.point, self.segment)?;
            let each: Vec<(usize, Vec<f64>)> = tested.par_iter().map(of_seed).collect::<Option<_>>()?;
            let scale = 1.0 / (each.len() as f64 * self.divisor);
            let mut means = vec![0.0; each.iter().map(|(first, own)| first + own.len()).max()?];
            for (first, own) in each {
                means[first..].iter_mut().zip(own).for_each(|(mean, influence)| *mean += influence * scale);
            }
            Some(means)
        };
        self.influences.get_or_init(compute).as_deref()
    }
}

/// What a table or panel shows of a measure.
pub fn quantity(results: &Results, spec: &PanelSpec, measure: Measure) -> String {
    let title = measure.or(results.run.monitor).title();
    match &spec.relative_to {
        Some(base) => format!("{} (× {})", title.trim_end_matches(" (s)"), base.label),
        None => title,
    }
}

/// The same, at the head of a column or on an axis.
pub fn heading(results: &Results, spec: &PanelSpec, measure: Measure) -> String {
    text::capitalised(&quantity(results, spec, measure))
}

/// The decimal places for a value of this measure.
pub fn places(measure: Measure, value: f64) -> usize {
    match measure {
        // Scores of one table line up, unless they are far from 1.
        Measure::Score(..) if (0.01..10.0).contains(&value.abs()) => 4,
        Measure::Score(..) => text::places(value, 4),
        Measure::Parameters => 0,
        Measure::Epochs | Measure::BestEpoch => usize::from(value.fract() != 0.0),
        _ => text::places(value, 3).min(4),
    }
}

fn value(
    results: &Results,
    trial: &Trial,
    record: &Record,
    measure: Measure,
    epoch: Epoch,
) -> Result<f64, Missing> {
    let plan = &trial.plan;
    if !plan.is_built()
        && (measure.split() == Some(Split::Train)
            || (plan.predictions().is_some() && measure.split().is_none()))
    {
        return Err(Missing::NoSuchMetric);
    }
    let outcome = &record.outcome;
    let at = |epoch: f64| outcome.curve.iter().find(|point| (point.epoch - epoch).abs() < 1e-9);
    let point = match (epoch, measure) {
        (Epoch::At(epoch), _) => at(epoch),
        (Epoch::Last, _) => outcome.curve.last(),
        (Epoch::Best, Measure::Score(Split::Train, _)) => at(outcome.best_epoch),
        (Epoch::Best, _) => {
            return at_best(results, record, measure)
                .or_else(|| at_other_cutoff(results, trial, measure))
                .ok_or(Missing::NoSuchMetric);
        }
    };
    on_curve(point.ok_or(Missing::NotReached)?, measure).ok_or(Missing::NoSuchMetric)
}

/// A ranking's metric at a K that the record lacks.
fn at_other_cutoff(results: &Results, trial: &Trial, measure: Measure) -> Option<f64> {
    let Measure::Score(split, Some(Metric::Top(metric, cutoff))) = measure else { return None };
    let placings =
        results.placings(trial, split as usize).ok().filter(|_| results.run.schema.is_ranking())?;
    mean_over_users(&by_user(&placings, metric, cutoff))
}

fn at_best(results: &Results, record: &Record, measure: Measure) -> Option<f64> {
    let Outcome { valid, test, parameters, train_seconds, epochs, best_epoch, .. } = &record.outcome;
    Some(match measure {
        Measure::Score(Split::Test, metric) => *test.get(&metric?)?,
        Measure::Score(_, metric) => *valid.get(&metric?)?,
        Measure::Parameters => *parameters as f64,
        Measure::TrainSeconds => *train_seconds,
        Measure::TotalSeconds => {
            let records = || results.trials.iter().filter_map(|trial| trial.record.as_ref());
            let start = |record: &&Record| records().find(|other| Some(&other.id) == record.start.as_ref());
            let chain = std::iter::successors(Some(record), start).take(results.trials.len());
            chain.map(|record| record.outcome.train_seconds).sum()
        }
        Measure::EpochSeconds => Some(train_seconds / epochs).filter(|seconds| seconds.is_finite())?,
        Measure::Epochs => *epochs,
        Measure::BestEpoch => *best_epoch,
    })
}
