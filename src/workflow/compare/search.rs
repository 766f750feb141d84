//! Tuning the models: first an equal turn for each, and then more for those that lead.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::json;

use super::budget::Budget;
use super::contender::{Contender, Position};
use super::draft::Draft;
use super::recipe::Recipe;
use super::rounds::Rounds;
use crate::data::{Dataset, FieldRole, Prepared, feature_effects};
use crate::experiment::{ENSEMBLE, Experiment};
use crate::models::{Registered, Settings, to_settings};
use crate::sweep::{Folder, Trial, choice};
use crate::train::Metric;
use crate::train::metrics::Targets;

/// The share of the budget for the equal turns.
const EQUAL_SHARE: f64 = 0.55;
/// A turn has this many settings, unless the model's share of the time runs out.
const EQUAL_POINTS: usize = 7;
const FEWEST_POINTS: usize = 3;
/// This many models go on after their turn, each to at most so many settings.
const LEADERS: usize = 3;
const MOST_POINTS: usize = 40;
/// The model that those with an FM start take it from.
const START: &str = "fm";

pub struct Search<'a, 'b> {
    draft: Draft<'a>,
    data: &'b [Prepared],
    recipe: Recipe,
    contenders: Vec<Contender>,
    rounds: &'b mut Rounds<'a>,
    budget: &'b Budget,
}

impl<'a, 'b> Search<'a, 'b> {
    pub fn new(
        draft: Draft<'a>,
        data: &'b [Prepared],
        rounds: &'b mut Rounds<'a>,
        budget: &'b Budget,
    ) -> Self {
        Self {
            draft,
            data,
            recipe: Recipe::for_data(&data[0].dataset),
            contenders: Vec::new(),
            rounds,
            budget,
        }
    }

    /// Fails if the user's own settings or models can't run.
    pub fn check(&self, memory: u64) -> Result<()> {
        let experiment = self.whole_experiment()?;
        let wanted = vec![true; experiment.trials.len()];
        experiment.check(self.draft.registry, self.data, &wanted, self.rounds.machine.engine(), memory)
    }

    /// Enters each kind that can run in the memory and the time that there is, and returns why the others can't.
    pub fn enter(&mut self, kinds: &[&Registered], statistics: &[&str], memory: u64) -> Result<Vec<String>> {
        self.contenders =
            kinds.iter().map(|kind| self.draft.contender(kind, &self.recipe, statistics)).collect();
        let experiment = self.experiment(Settings::new())?;
        let engine = self.rounds.machine.engine();
        let mut plans = Vec::new();
        for kind in kinds {
            let plan =
                experiment.trials.iter().find(|trial| trial.model == kind.name).expect("each has a trial");
            let obstacle =
                experiment.obstacle(self.draft.registry, plan, &self.data[0].dataset, engine, memory);
            let seconds = self.rounds.epoch_seconds(plan, self.data) * self.data.len() as f64;
            plans.push((plan, obstacle, seconds));
        }
        let runnable = plans.iter().filter(|(_, obstacle, _)| obstacle.is_none());
        let quickest = runnable.map(|(.., seconds)| *seconds).fold(f64::INFINITY, f64::min);
        let share = self.budget.seconds / kinds.len() as f64;
        let mut reasons = Vec::new();
        for (mut contender, (plan, obstacle, seconds)) in
            std::mem::take(&mut self.contenders).into_iter().zip(plans)
        {
            let is_slow = seconds > 2.0 * share && seconds > quickest;
            let slow = || {
                format!(
                    "an epoch would take about {seconds:.0} s, which the budget has no room for; raise --minutes"
                )
            };
            if let Some(reason) = obstacle.or_else(|| is_slow.then(slow)) {
                reasons.push(format!("{} is left out: {reason}.", contender.name));
                self.draft.forget(&contender.name);
                continue;
            }
            let affordable = ((share / seconds) as usize).max(1);
            if affordable < plan.epochs() && !self.draft.is_given(&contender.name, "epochs") {
                contender.fixed.insert("epochs".into(), affordable.into());
            }
            self.contenders.push(contender);
        }
        ensure!(!self.contenders.is_empty(), "no model can run. {}", reasons.join(" "));
        self.draft.notes.extend(reasons.clone());
        self.link_starts(kinds);
        Ok(reasons)
    }

    fn link_starts(&mut self, kinds: &[&Registered]) {
        let has_start = self.contenders.iter().any(|contender| contender.name == START);
        for contender in &mut self.contenders {
            let starts_from_fm = kinds.iter().any(|kind| kind.name == contender.name && kind.starts_from_fm);
            let is_ours =
                !["pretrain", "embeddings"].iter().any(|key| self.draft.is_given(&contender.name, key));
            // With a size or seeds of its own, it gets an FM of its own.
            let differs =
                |key: &&str| [START, &contender.name].iter().any(|model| self.draft.is_given_to(model, key));
            let is_alike = !["embedding_size", "seeds", "without"].iter().any(differs);
            contender.is_follower = has_start && starts_from_fm && is_ours && is_alike;
        }
    }

    /// Gives the followers their start, once its search has ended.
    fn release_followers(&mut self) {
        let Some(start) = self.contenders.iter().find(|contender| contender.name == START) else { return };
        let best = start.settings(&start.best);
        for follower in self.contenders.iter_mut().filter(|contender| contender.is_follower) {
            follower.fixed.insert("pretrain".into(), START.into());
            follower.begin_like(&best, &["use_statistics", "use_numbers", "l2"]);
            if let Some(size) = best.get("embedding_size") {
                follower.fix("embedding_size", size.clone());
            }
        }
    }

    /// For a file that is run elsewhere or later: a grid over each model's first keys.
    pub fn plan_grids(&mut self) {
        self.release_followers();
        self.contenders.iter_mut().for_each(|contender| contender.plan_grid(3));
    }

    pub fn tune(&mut self, folder: &Folder) -> Result<()> {
        let count = self.contenders.len();
        let share = EQUAL_SHARE * self.budget.seconds / count as f64;
        for are_followers in [false, true] {
            if are_followers {
                self.release_followers();
            }
            let group =
                self.contenders.iter().positions(|own| own.is_follower == are_followers).collect_vec();
            self.climb(folder, &group, EQUAL_POINTS, |_| share)?;

            // What is not yet promised to a later turn goes to the leaders. Followers may still join them.
            let waiting = self.contenders.iter().filter(|own| own.tried.is_empty()).count();
            let spent: f64 = self.contenders.iter().map(|own| own.spent).sum();
            let extra =
                (self.budget.seconds - spent - waiting as f64 * share) / (LEADERS + waiting.min(1)) as f64;
            let ranked =
                (0..count).sorted_by(|&a, &b| self.contenders[a].cost.total_cmp(&self.contenders[b].cost));
            let leaders = ranked.take(LEADERS).filter(|index| group.contains(index)).collect_vec();
            let limits = self.contenders.iter().map(|own| own.spent + extra).collect_vec();
            self.climb(folder, &leaders, MOST_POINTS, |index| limits[index])?;
        }
        Ok(())
    }

    /// Trains round after round, until each of the group has `most` settings, or has reached its limit of seconds.
    fn climb(
        &mut self,
        folder: &Folder,
        group: &[usize],
        most: usize,
        limit: impl Fn(usize) -> f64,
    ) -> Result<()> {
        loop {
            let mut active = Vec::new();
            let mut planned = 0.0;
            for &index in group {
                let contender = &mut self.contenders[index];
                let each = contender.spent / contender.tried.len().max(1) as f64;
                let affordable = ((limit(index) - contender.spent) / each).round() as usize;
                let affordable = affordable.max(FEWEST_POINTS.saturating_sub(contender.tried.len()));
                let room = affordable.min(most.saturating_sub(contender.tried.len()));
                let may_go_on =
                    room > 0 && self.budget.has_time_for(planned + each * room.min(2) as f64, self.rounds);
                let proposed = if may_go_on || contender.tried.is_empty() {
                    contender.propose(room)
                } else {
                    Vec::new()
                };
                planned += each * proposed.len() as f64;
                active.extend((!proposed.is_empty()).then_some(index));
                contender.tried.extend(proposed);
            }
            if active.is_empty() {
                return Ok(());
            }
            let experiment = self.experiment(Settings::new())?;
            let names = active.iter().map(|&index| self.contenders[index].name.as_str()).collect_vec();
            let trials = self.rounds.train(&experiment, self.data, folder, &names)?;
            let monitor = experiment.monitor(self.data[0].dataset.schema.task);
            active.into_iter().for_each(|index| self.take_in(index, &trials, monitor));
        }
    }

    fn take_in(&mut self, index: usize, trials: &[Trial], monitor: Metric) {
        let contender = &mut self.contenders[index];
        let own = trials.iter().filter(|trial| trial.plan.model == contender.name);
        contender.spent = own.clone().map(|trial| self.rounds.seconds(trial, self.data)).sum();
        let Some(point) = choice::best_point(own, monitor) else { return };
        let is_best = |position: &&Position| contender.is_at(position, &point.trials[0].plan);
        contender.move_to(contender.tried.iter().find(is_best).unwrap_or(&contender.best).clone());
        contender.cost = point.valid(monitor).map_or(f64::INFINITY, |score| monitor.cost(score));
    }

    fn experiment(&self, others: Settings) -> Result<Experiment> {
        let tables =
            self.contenders.iter().map(|contender| (contender.name.clone(), contender.table().into()));
        self.draft.experiment(self.data, &self.recipe, tables.chain(others).collect())
    }

    /// All that was tried, with the floors and the ensemble.
    pub fn whole_experiment(&self) -> Result<Experiment> {
        let searched = self.experiment(Settings::new())?;
        let models = searched.trials.iter().filter(|trial| trial.is_trained() && !trial.automatic);
        let names = models.map(|trial| &trial.model).unique().collect_vec();
        let data = &self.data[0].dataset;
        // A ranking's floor is popularity, which every plan has.
        let floors = if data.schema.is_ranking() {
            json!({})
        } else {
            json!({
                "constant": { "kind": "constant" },
                "column_mean": { "kind": "column_mean", "column": best_column(data) },
            })
        };
        let mut others = to_settings(&floors);
        others.insert(ENSEMBLE.into(), json!({ ENSEMBLE: names }));
        self.experiment(others)
    }
}

/// The column whose mean training labels do best on validation.
fn best_column(data: &Dataset) -> Option<&str> {
    let (schema, valid) = (&data.schema, &data.valid);
    let fields = schema.fields.as_ref().ok()?;
    let effects = feature_effects(schema, &data.train);
    let rows = valid.len().min(20_000);
    let mut scores = vec![vec![schema.mean_score(); rows]; fields.len()];
    for (row, entry) in (0..rows).flat_map(|row| valid.entries(row).map(move |entry| (row, entry))) {
        scores[usize::from(valid.field(entry)?)][row] +=
            effects[valid.features[entry] as usize].shift * valid.value(entry);
    }
    let weights = valid.weights.as_ref().map(|weights| &weights[..rows]);
    let targets = Targets { task: schema.task, labels: &valid.labels[..rows], weights, groups: None };
    let columns =
        fields.iter().zip(&scores).filter(|(field, _)| field.linear && field.role != FieldRole::Statistic);
    let losses = columns.map(|(field, scores)| (field.name.as_str(), targets.loss(scores)));
    losses.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(name, _)| name)
}
