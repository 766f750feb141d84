//! Measuring a stack of trials on held-out rows, and on a sample of the training rows.

use itertools::Itertools;

use super::metrics::{Targets, prediction};
use super::ranking::{self, Placing, Queries, Scorer};
use super::{Engine, Feed, Network, Scores};
use crate::data::{Dataset, Log, Task, spread};

/// By default, the training curve is measured on as many rows as validate, within these limits.
const CURVE_SAMPLE: (usize, usize) = (2000, 10_000);
/// A trial has diverged when its mean score is this many times the largest label.
const BLOWN_UP: f32 = 1e6;
/// While it trains, a ranking is validated on about this many users, and its training curve has this many rows.
pub(super) const VALIDATED_USERS: usize = 3000;
const RANKED_TRAINING_ROWS: usize = 200;

#[expect(clippy::large_enum_variant, reason = "a training has just one")]
pub enum Validation<'a> {
    Rows { valid: Feed<'a>, sample: Feed<'a>, labels: Vec<f32>, weights: Option<Vec<f32>> },
    Ranking { valid: Queries<'a>, sample: Queries<'a>, log: &'a Log },
}

/// One trial, at one validation.
pub struct Measured {
    pub train: Scores,
    pub valid: Scores,
    pub is_constant: bool,
}

/// What a trial makes of each row of a split.
#[derive(Debug, PartialEq)]
pub enum Judged {
    Scores(Vec<f32>),
    Placings(Vec<Placing>),
}

impl Judged {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Scores(scores) => bytemuck::cast_slice(scores),
            Self::Placings(placings) => bytemuck::cast_slice(placings),
        }
    }
}

/// Every so many users' rows, so that about [`VALIDATED_USERS`] are left.
fn validated_rows(log: &Log) -> Vec<u32> {
    let rows = &log.interactions[1];
    let users = rows.iter().map(|row| row.user).sorted_unstable().dedup().collect_vec();
    let chosen = spread(users.len(), VALIDATED_USERS).map(|index| users[index]).collect_vec();
    rows.iter().positions(|row| chosen.binary_search(&row.user).is_ok()).map(|row| row as u32).collect()
}

impl Network {
    /// Ranking runs on the CPU, whatever the engine.
    fn with_scorer<T>(&self, trial: usize, log: &Log, work: impl FnOnce(&[Scorer]) -> T) -> T {
        let copy = (self.engine != Engine::Kernels).then(|| self.store.of_trial(trial));
        work(&[Scorer::new(&self.graph, copy.as_ref().unwrap_or(&self.store), &self.schema, log)])
    }

    /// For each trial, a whole split's rows and metrics. `None` if a score is not finite.
    pub(super) fn judge(&self, data: &Dataset, split: usize) -> Vec<Option<(Judged, Scores)>> {
        let (rows, task) = (data.split(split), data.schema.task);
        if let Some(log) = &data.log {
            let queries = Queries::new(data, log, split);
            let of_trial = |trial: usize| {
                let placings = self.with_scorer(trial, log, |scorers| queries.rank(scorers))?;
                let metrics = ranking::evaluate(&placings, self.settings[trial].monitor(task));
                Some((Judged::Placings(placings), metrics))
            };
            return (0..self.settings.len()).map(of_trial).collect();
        }
        let scores = self.scores(&mut Feed::new(&self.schema, rows, self.engine, self.settings.len()));
        let of_trial = |(trial, scores): (usize, Vec<f32>)| {
            scores.iter().all(|score| score.is_finite()).then(|| {
                let metrics =
                    Targets::of(rows, task).evaluate(&scores, self.settings[trial].clip(&data.schema));
                (Judged::Scores(scores), metrics)
            })
        };
        scores.into_iter().enumerate().map(of_trial).collect()
    }
}

impl<'a> Validation<'a> {
    pub fn new(network: &Network, data: &'a Dataset) -> Self {
        let sample = |usual: usize| {
            let asked = network.settings[0].curve_rows;
            spread(data.train.len(), if asked == 0 { usual } else { asked })
                .map(|row| row as u32)
                .collect_vec()
        };
        if let Some(log) = &data.log {
            let sample = Queries::of_some(data, log, 0, sample(RANKED_TRAINING_ROWS));
            return Self::Ranking { valid: Queries::of_some(data, log, 1, validated_rows(log)), sample, log };
        }
        let sample = sample(data.valid.len().clamp(CURVE_SAMPLE.0, CURVE_SAMPLE.1));
        let of_sample = |all: &[f32]| sample.iter().map(|&row| all[row as usize]).collect();
        let (labels, weights) = (of_sample(&data.train.labels), data.train.weights.as_deref().map(of_sample));
        let Network { schema, engine, settings, .. } = network;
        Self::Rows {
            valid: Feed::new(schema, &data.valid, *engine, settings.len()),
            sample: Feed::of_some(schema, &data.train, sample, *engine, settings.len()),
            labels,
            weights,
        }
    }

    /// For each of `trials`; `None` if it has diverged. Large scores are no sign of that before any step.
    pub fn measure(
        &mut self,
        network: &Network,
        data: &Dataset,
        trials: &[usize],
        has_stepped: bool,
    ) -> Vec<Option<Measured>> {
        let schema = &data.schema;
        match self {
            Self::Ranking { valid, sample, log } => {
                let measure = |&trial: &usize| {
                    network.with_scorer(trial, log, |scorers| {
                        let monitor = network.settings[trial].monitor(schema.task);
                        let metrics =
                            |queries: &Queries| Some(ranking::evaluate(&queries.rank(scorers)?, monitor));
                        Some(Measured { train: metrics(sample)?, valid: metrics(valid)?, is_constant: false })
                    })
                };
                trials.iter().map(measure).collect()
            }
            Self::Rows { valid, sample, labels, weights } => {
                let (valid, train) = (network.scores(valid), network.scores(sample));
                let sample = Targets { task: schema.task, labels, weights: weights.as_deref(), groups: None };
                let limit = BLOWN_UP * schema.label_range.0.abs().max(schema.label_range.1.abs()).max(1.0);
                let measure = |&trial: &usize| {
                    let (scores, clip) = (&valid[trial], network.settings[trial].clip(schema));
                    let size = scores.iter().map(|score| score.abs()).sum::<f32>() / scores.len() as f32;
                    let shown = |&score: &f32| {
                        if schema.task == Task::Binary { score } else { prediction(schema.task, score, clip) }
                    };
                    (size.is_finite() && (size <= limit || !has_stepped)).then(|| Measured {
                        train: sample.evaluate(&train[trial], clip),
                        valid: Targets::of(&data.valid, schema.task).evaluate(scores, clip),
                        is_constant: scores.len() > 1 && scores.iter().map(shown).all_equal(),
                    })
                };
                trials.iter().map(measure).collect()
            }
        }
    }
}
