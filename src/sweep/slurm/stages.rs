//! Dividing a sweep's trials among stages and tasks.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use crate::sweep::{Ledger, State};

/// Trials share a task until it is about this long, since a scheduler takes seconds to start one.
const TASK_SECONDS: f64 = 60.0;

/// Tasks that may run at once, each with its trials' indices in the plan.
pub type Stage = Vec<Vec<usize>>;

/// The wanted trials that lack a record, in stages that each wait for the one before.
pub fn stages(ledger: &Ledger, wanted: &[bool]) -> Vec<Vec<usize>> {
    let plans = &ledger.run.trials;
    let by_model = plans.iter().into_group_map_by(|plan| plan.model.as_str());
    let mut depths: BTreeMap<&str, usize> = by_model.keys().map(|model| (*model, 0)).collect();
    for _ in 0..by_model.len() {
        for (model, own) in &by_model {
            let parents = own
                .iter()
                .flat_map(|plan| plan.prerequisites())
                .dedup()
                .flatten()
                .map(|&index| &plans[index]);
            let depth = parents.map(|parent| depths[parent.model.as_str()] + 1).max();
            depths.insert(model, depth.unwrap_or(0));
        }
    }
    let (mut stages, mut seen) = (BTreeMap::<_, Vec<usize>>::new(), HashSet::new());
    for (index, plan) in
        plans.iter().enumerate().filter(|(index, _)| wanted[*index] && ledger.states[*index] != State::Done)
    {
        if plan.halving.is_some()
            || ledger.identities[index].as_ref().is_none_or(|identity| seen.insert(&identity.id))
        {
            let rungs = plan.halving.as_ref().map_or(0, |halving| halving.rungs.len());
            (0..=rungs)
                .for_each(|rung| stages.entry((depths[plan.model.as_str()], rung)).or_default().push(index));
        }
    }
    stages.into_values().collect()
}

/// Gathers each stage's trials in tasks, of which there are at most `most` unless there are more stages.
/// `seconds` has an estimate for each trial of the plan.
pub fn packed(stages: &[Vec<usize>], seconds: &[f64], most: usize) -> Vec<Stage> {
    let wanted = |trials: &Vec<usize>| {
        let shares: f64 = trials.iter().map(|&trial| (seconds[trial] / TASK_SECONDS).min(1.0)).sum();
        (shares.ceil() as usize).max(1)
    };
    let total: usize = stages.iter().map(wanted).sum();
    let spare = most.saturating_sub(stages.len()).min(total - stages.len());
    let pack = |trials: &Vec<usize>| {
        let count = 1 + (wanted(trials) - 1) * spare / (total - stages.len()).max(1);
        let mut tasks = vec![(0.0, Vec::new()); count];
        // The longest first, each to the task that has least.
        for &trial in trials.iter().sorted_by(|&&a, &&b| seconds[b].total_cmp(&seconds[a])) {
            let least = tasks.iter().position_min_by(|a, b| f64::total_cmp(&a.0, &b.0)).unwrap_or(0);
            tasks[least].0 += seconds[trial];
            tasks[least].1.push(trial);
        }
        tasks.into_iter().map(|(_, trials)| trials).collect()
    };
    stages.iter().map(pack).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_trials_share_a_task_and_long_ones_do_only_under_a_limit() {
        let stages = [vec![0, 1, 2], vec![3, 4, 5, 6]];
        let seconds = [1.0, 2.0, 3.0, 900.0, 800.0, 700.0, 600.0];
        assert_eq!(
            packed(&stages, &seconds, 100),
            [vec![vec![2, 1, 0]], vec![vec![3], vec![4], vec![5], vec![6]]]
        );
        assert_eq!(packed(&stages, &seconds, 3)[1], [[3, 6], [4, 5]]);
    }
}
