//! Choosing settings: by their mean validation score over seeds and folds, and never by a test score.

use indexmap::IndexMap;
use itertools::Itertools;

use super::Trial;
use crate::experiment::on_most_data;
use crate::train::Metric;

/// One model at one point of its sweep: trials that differ in their seed and fold alone.
#[derive(Clone, Debug)]
pub struct Point<'a> {
    /// Never empty.
    pub trials: Vec<&'a Trial>,
}

impl<'a> Point<'a> {
    /// The mean validation score of the seeds that have finished; `None` if there are none, or one failed.
    pub fn valid(&self, metric: Metric) -> Option<f64> {
        let finished = self.trials.iter().filter(|trial| trial.record.is_some());
        let scores: Vec<f64> =
            finished.map(|trial| trial.ok()?.valid.get(&metric).copied()).collect::<Option<_>>()?;
        (!scores.is_empty()).then(|| scores.iter().sum::<f64>() / scores.len() as f64)
    }

    /// The seed with the best validation score.
    pub fn best_trial(&self, metric: Metric) -> Option<&'a Trial> {
        best_trial(self.trials.iter().copied(), metric)
    }

    pub fn of_fold(&self, fold: usize) -> impl Iterator<Item = &'a Trial> {
        self.trials.iter().copied().filter(move |trial| trial.plan.fold == fold)
    }

    /// Each fold's best seed.
    pub fn best_of_folds(&self, metric: Metric) -> Vec<&'a Trial> {
        let folds = self.trials.iter().map(|trial| trial.plan.fold).unique();
        folds.filter_map(|fold| best_trial(self.of_fold(fold), metric)).collect()
    }
}

/// A trial with weights of its own, and its share in a model's score.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    pub trial: &'a Trial,
    pub weight: f64,
}

/// Each model's share, the largest first, as in `0.6 deepfm + 0.4 fm`.
pub fn formula(parts: &[Part], name: impl Fn(&str) -> String) -> String {
    let mut shares: IndexMap<&str, f64> = IndexMap::new();
    parts.iter().for_each(|part| *shares.entry(&part.trial.plan.model).or_default() += part.weight);
    let ranked = shares.into_iter().map(|(model, share)| (model, (100.0 * share).round() / 100.0));
    ranked
        .sorted_by(|a, b| b.1.total_cmp(&a.1))
        .map(|(model, share)| format!("{share} {}", name(model)))
        .join(" + ")
}

/// Groups trials by model and swept values, in order of first appearance.
pub fn points<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> Vec<Point<'a>> {
    let mut groups: IndexMap<(&str, String), Vec<&Trial>> = IndexMap::new();
    for trial in trials {
        groups.entry((&trial.plan.model, trial.plan.point())).or_default().push(trial);
    }
    groups.into_values().map(|trials| Point { trials }).collect()
}

/// The point of these trials with the best mean validation score; the first, in a tie. A sweep over a
/// model's data has only those with the most.
pub fn best_point<'a>(trials: impl IntoIterator<Item = &'a Trial>, metric: Metric) -> Option<Point<'a>> {
    lowest(on_most_data(points(trials), |point| &point.trials[0].plan), |point| {
        point.valid(metric).map(|score| metric.cost(score))
    })
}

/// The trial with the best validation score; the first, in a tie.
pub fn best_trial<'a>(trials: impl IntoIterator<Item = &'a Trial>, metric: Metric) -> Option<&'a Trial> {
    lowest(trials, |trial| Some(metric.cost(*trial.ok()?.valid.get(&metric)?)))
}

/// Each model's best point, the best model first. A model with no good point is left out.
pub fn ranking(trials: &[Trial], metric: Metric) -> Vec<Point<'_>> {
    let mut models: IndexMap<&str, Vec<&Trial>> = IndexMap::new();
    for trial in trials {
        models.entry(&trial.plan.model).or_default().push(trial);
    }
    let mut ranking: Vec<Point> =
        models.into_values().filter_map(|trials| best_point(trials, metric)).collect();
    let cost = |point: &Point| point.valid(metric).map_or(f64::INFINITY, |score| metric.cost(score));
    ranking.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
    ranking
}

fn lowest<T>(items: impl IntoIterator<Item = T>, cost: impl Fn(&T) -> Option<f64>) -> Option<T> {
    let costed = items.into_iter().filter_map(|item| Some((cost(&item)?, item)));
    costed.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, item)| item)
}
