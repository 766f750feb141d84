//! Successive halving: which points of a sweep go on past each rung.
//! It reads only the curves up to a rung, so the order in which trials ran does not matter.

use indexmap::IndexMap;

use crate::data::Task;
use crate::experiment::{Halving, PlannedTrial};
use crate::train::{Outcome, Status};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// To this rung, or to its end.
    Train {
        until: Option<usize>,
    },
    /// It stands at a rung that a rival has yet to reach.
    Wait,
    Pruned {
        rung: usize,
    },
}

/// A verdict for each of one model's trials, given its outcome so far.
pub fn judge(rules: &Halving, trials: &[(&PlannedTrial, Option<&Outcome>)], task: Task) -> Vec<Verdict> {
    let mut points: IndexMap<String, Vec<usize>> = IndexMap::new();
    for (index, (plan, _)) in trials.iter().enumerate() {
        points.entry(plan.point()).or_default().push(index);
    }
    let mut alive: Vec<Vec<usize>> = points.into_values().collect();
    let mut verdicts = vec![Verdict::Train { until: None }; trials.len()];
    let monitor = trials[0].0.monitor(task);
    for &rung in &rules.rungs {
        let has_reached = |index: usize| {
            trials[index]
                .1
                .is_some_and(|outcome| outcome.status != Status::Pruned || outcome.epochs >= rung as f64)
        };
        if !alive.iter().flatten().all(|&index| has_reached(index)) {
            for &index in alive.iter().flatten() {
                verdicts[index] =
                    if has_reached(index) { Verdict::Wait } else { Verdict::Train { until: Some(rung) } };
            }
            break;
        }
        let cost = |&index: &usize| {
            let so_far = trials[index]
                .1
                .into_iter()
                .flat_map(|outcome| outcome.curve.iter().skip(1))
                .take_while(|point| point.epoch <= rung as f64);
            so_far
                .filter_map(|point| Some(monitor.cost(*point.valid.get(&monitor)?)))
                .fold(f64::INFINITY, f64::min)
        };
        alive.sort_by(|a, b| a.iter().map(cost).sum::<f64>().total_cmp(&b.iter().map(cost).sum()));
        for index in alive.split_off(alive.len().div_ceil(rules.factor)).into_iter().flatten() {
            verdicts[index] = Verdict::Pruned { rung };
        }
    }
    verdicts
}
