//! Models that finished, and yet learned nothing worth having.

use itertools::Itertools;

use super::stats::Spread;
use crate::sweep::Results;
use crate::sweep::choice::{Point, ranking};
use crate::text;
use crate::train::{Metric, Scores};

/// A line for each model that, at its best settings, is no better than its start or worse than a constant.
pub fn doubts(results: &Results) -> Vec<String> {
    let constant = if results.run.schema.is_ranking() { Scores::new() } else { constant_scores(results) };
    let mut lines = Vec::new();
    for point in ranking(&results.trials, results.run.monitor) {
        let model = &point.trials[0].plan.model;
        if point.trials[0].plan.is_floor {
            continue;
        }
        let doubts = [against_start(results, &point), against_constant(results, &point, &constant)];
        lines.extend(doubts.into_iter().flatten().map(|doubt| format!("{model} {doubt}.")));
    }
    lines
}

/// The test scores of predicting the training labels' mean for every row.
fn constant_scores(results: &Results) -> Scores {
    let mut means = Scores::new();
    for (fold, data) in results.run.datasets().take(results.run.fold_count()).enumerate() {
        let Ok(rows) = results.test_rows(fold) else { return Scores::new() };
        for (metric, score) in rows.targets().evaluate(&vec![data.schema.mean_score(); data.rows[2]], None) {
            *means.entry(metric).or_default() += score / results.run.fold_count() as f64;
        }
    }
    means
}

fn against_start(results: &Results, point: &Point) -> Option<String> {
    let task = results.run.schema.task;
    point.trials.iter().filter(|trial| trial.plan.is_trained()).find_map(|trial| {
        let (outcome, seed) = (trial.ok()?, trial.plan.seed);
        if outcome.is_worse_than_start(trial.plan.monitor(task)) {
            return Some(format!("is worse than its own start (seed {seed}); run the experiment again"));
        }
        let kept =
            format!("got no better in training (seed {seed}), so its start is what is kept and scored");
        let mut folds =
            point.trials.iter().filter(|other| other.plan.seed == seed).filter_map(|other| other.ok());
        folds.all(|outcome| outcome.best_epoch == 0.0).then_some(kept)
    })
}

fn against_constant(results: &Results, point: &Point, constant: &Scores) -> Option<String> {
    [results.run.monitor, Metric::loss(results.run.schema.task)].into_iter().find_map(|metric| {
        let scores = point.trials.iter().filter_map(|trial| trial.ok()?.test.get(&metric)).copied();
        let own = Spread::of(&scores.collect_vec())?.mean;
        let constant = *constant.get(&metric)?;
        let [own_text, constant_text] =
            [own, constant].map(|score| text::fixed(score, text::places(score, 4)));
        (metric.cost(own) > metric.cost(constant) && own_text != constant_text).then(|| {
            format!(
                "is worse than a constant: its test {} is {own_text}, against {constant_text}",
                metric.title()
            )
        })
    })
}
