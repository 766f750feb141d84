//! Choosing the minimum count and the statistics on validation, with one small network.

use anyhow::Result;
use itertools::Itertools;

use super::budget::Budget;
use super::draft::Draft;
use super::recipe::{LARGE, Recipe};
use super::rounds::Rounds;

use crate::data::{self, Combination, Prepared};
use crate::models::Settings;
use crate::sweep::{Folder, choice};

/// It is none of the models that are compared, and so favours none.
const PROBE: &str = "dnn";
/// The share of the budget that one probe may take.
const PROBE_SHARE: f64 = 0.04;
/// Statistics make each trial slower, so they must lower the probe's loss by this share.
const LEAST_GAIN: f64 = 0.003;
/// A use of the statistics stays in the search if its loss is within this share of the best.
const MARGIN: f64 = 0.01;
/// The minimum count matters if some column has this share of rare values.
const RARE_SHARE: f64 = 0.01;

pub struct Prober<'a, 'b> {
    pub rounds: &'b mut Rounds<'a>,
    pub budget: &'b Budget,
}

impl Prober<'_, '_> {
    /// The probe's validation cost for each value of `use_statistics`; infinite if it fails.
    fn costs(&mut self, draft: &Draft, data: &[Prepared], uses: &[&str]) -> Result<Vec<f64>> {
        let is_shared = |assignment: &&String| assignment.trim_start().starts_with("train.");
        let draft =
            Draft { overrides: draft.overrides.iter().filter(is_shared).cloned().collect(), ..draft.clone() };
        let recipe = Recipe::for_data(&data[0].dataset);
        let mut table = draft.contender(draft.registry.get(PROBE)?, &recipe, &[]).table();
        table.insert("grid".into(), serde_json::json!({ "use_statistics": uses }));
        let experiment_of = |table: &Settings| {
            draft.experiment(data, &recipe, Settings::from_iter([("probe".to_owned(), table.clone().into())]))
        };
        let plan = experiment_of(&table)?.trials.swap_remove(0);
        let epoch_seconds = self.rounds.epoch_seconds(&plan, data) * data.len() as f64;
        let affordable = (PROBE_SHARE * self.budget.seconds / epoch_seconds) as usize;
        table.insert("epochs".into(), affordable.max(2).min(plan.epochs()).into());

        let experiment = experiment_of(&table)?;
        let (engine, memory) = (self.rounds.machine.engine(), self.rounds.machine.memory_of_a_trial()?);
        let can_run =
            experiment.check(draft.registry, data, &vec![true; experiment.trials.len()], engine, memory);
        if can_run.is_err()
            || !self.budget.has_time_for(10.0 * epoch_seconds * uses.len() as f64, self.rounds)
        {
            return Ok(vec![f64::INFINITY; uses.len()]);
        }
        let folder = data::scratch()?;
        let trials = self.rounds.train(&experiment, data, &Folder::new(folder.path()), &["probe"])?;
        let monitor = experiment.monitor(data[0].dataset.schema.task);
        let cost = |own: &&str| {
            let trials = trials.iter().filter(|trial| trial.plan.settings["use_statistics"] == *own);
            let best = choice::best_point(trials, monitor).and_then(|point| point.valid(monitor));
            best.map_or(f64::INFINITY, |score| monitor.cost(score))
        };
        Ok(uses.iter().map(cost).collect())
    }

    /// Completes the draft's columns, whose data is `data`. Returns the values of `use_statistics` that are worth
    /// trying, with the best first; none if there are no statistics.
    pub fn choose(
        &mut self,
        draft: &mut Draft,
        data: &mut Vec<Prepared>,
        statistics: Vec<Combination>,
    ) -> Result<Vec<&'static str>> {
        let summary = &data[0].dataset.summary;
        let has_rare_values = summary.columns.iter().any(|column| column.rare_rate > Some(RARE_SHARE));
        let other_count = (has_rare_values && draft.columns.min_count.is_none())
            .then_some(if summary.rows[0] < LARGE { 1 } else { 100 });
        if other_count.is_none() && statistics.is_empty() {
            return Ok(Vec::new());
        }
        self.rounds.observer.note("Choosing the feature columns");
        // The user's own statistics stay on.
        let plain = [if draft.columns.statistics.is_empty() { "no" } else { "beside" }];
        let mut cost = self.costs(draft, data, &plain)?[0];
        let mut other = draft.clone();
        if other_count.is_some() && cost.is_finite() {
            other.columns.min_count = other_count;
            let other_data = other.prepare()?;
            let other_cost = self.costs(&other, &other_data, &plain)?[0];
            if other_cost < cost {
                (draft.columns.min_count, *data, cost) = (other_count, other_data, other_cost);
            }
        }
        if statistics.is_empty() || cost.is_infinite() {
            return Ok(Vec::new());
        }
        other.columns = data::ColumnSpec { statistics, ..draft.columns.clone() };
        let has_singles = other.columns.statistics.iter().any(|own| own.columns().len() == 1);
        let uses = &["beside", "instead"][..1 + usize::from(has_singles)];
        let other_data = other.prepare()?;
        let costs = self.costs(&other, &other_data, uses)?;
        let best = costs.iter().copied().fold(f64::INFINITY, f64::min);
        if best > cost - LEAST_GAIN * cost.abs() {
            return Ok(Vec::new());
        }
        (draft.columns, *data) = (other.columns, other_data);
        let ranked = uses.iter().copied().zip(costs).sorted_by(|a, b| a.1.total_cmp(&b.1));
        let close = ranked.filter(|(_, cost)| *cost <= best + MARGIN * best.abs());
        // Models without the statistics err in other ways, which an ensemble gains from.
        Ok(close.map(|(own, _)| own).chain(["no"]).collect())
    }
}
