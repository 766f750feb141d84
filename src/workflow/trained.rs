//! Choosing a model of a results folder, and loading it.

use anyhow::{Context, Result, bail};

use itertools::Itertools;

use crate::experiment::PlannedTrial;
use crate::experiment::source::suggestion;
use crate::models::Registry;
use crate::sweep::choice::{self, Part, Point};
use crate::sweep::{Results, Trial};
use crate::text::{counted, plain};
use crate::train::{Blend, Predictor, Weights};

/// What a command needs of a model.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Scores,
    Embeddings,
}

/// A model at its best settings.
pub struct Chosen<'a> {
    pub results: &'a Results,
    pub point: Point<'a>,
    pub parts: Vec<Part<'a>>,
}

/// A model's name, as the experiment spells it.
fn find_name<'a>(results: &'a Results, name: &str) -> Result<&'a str> {
    let names = results.trials.iter().map(|trial| trial.plan.model.as_str()).unique();
    let alike = names.clone().find(|own| own.eq_ignore_ascii_case(name));
    let found = names.clone().find(|own| *own == name).or(alike);
    let folder = results.folder.root().display();
    found.with_context(|| format!("{folder} has no model `{name}`; {}", suggestion(name, names)))
}

impl<'a> Chosen<'a> {
    /// The named model, or else the best that meets the need. It says which that is.
    pub fn new(results: &'a Results, name: Option<&str>, need: Need, note: &dyn Fn(&str)) -> Result<Self> {
        let named = name.map(|name| find_name(results, name)).transpose()?;
        let fits = |plan: &PlannedTrial| match (named, need) {
            (Some(name), _) => plan.model == name,
            (None, Need::Scores) => !(results.run.is_refit && plan.automatic),
            (None, Need::Embeddings) => plan.has_embeddings(),
        };
        let is_here = |trial: &&Trial| named.is_some() || results.outside_part(trial).is_none();
        let fitting = results.trials.iter().filter(|trial| fits(&trial.plan)).filter(is_here);
        let monitor = results.run.monitor;
        // Statistics take over what the columns' own embeddings would have learned.
        let without_statistics = fitting.clone().filter(|trial| !results.run.uses_statistics(&trial.plan));
        let has_weights =
            |trial: &&Trial| trial.record.iter().any(|record| results.weights_file(record).exists());
        let plainest = choice::best_point(without_statistics, monitor)
            .filter(|point| need == Need::Embeddings && point.best_of_folds(monitor).iter().all(has_weights));
        let best = choice::best_point(fitting.clone(), monitor);
        let is_plainer =
            plainest.is_some() && best.iter().any(|best| results.run.uses_statistics(&best.trials[0].plan));
        let point = plainest.or(best).with_context(|| {
            let which = match (named, need) {
                (Some(name), _) => format!("`{name}`"),
                (None, Need::Embeddings) => "a model with embeddings".to_owned(),
                (None, Need::Scores) => "any model".to_owned(),
            };
            format!("no trial of {which} has finished well in {}", results.folder.root().display())
        })?;

        if let Some(outside) = point.trials.iter().find_map(|trial| results.outside_part(trial)) {
            bail!(
                "`{}` was trained elsewhere, and only its predictions are here; choose another --model",
                outside.model
            );
        }
        let chosen = Chosen { results, parts: results.parts(&point)?, point };
        note(&plain(&format!("Using {}", chosen.describe(need))));
        if is_plainer {
            note(
                "These are its best settings without statistics, which would hide what the columns' own vectors learn.",
            );
        }
        let pending = fitting.filter(|trial| trial.record.is_none()).count();
        if pending > 0 {
            note(&format!("Warning: it is the best so far, with {} still to run", counted(pending, "trial")));
        }
        Ok(chosen)
    }

    pub fn plan(&self) -> &PlannedTrial {
        &self.point.trials[0].plan
    }

    fn describe(&self, need: Need) -> String {
        let monitor = self.results.run.monitor;
        let trials = self.point.best_of_folds(monitor);
        let score = Point { trials: trials.clone() }.valid(monitor).unwrap_or(f64::NAN);
        let subject = match self.plan() {
            plan if plan.is_ensemble() => {
                format!("{} = {}", plan.model, choice::formula(&self.parts, str::to_owned))
            }
            _ if trials.len() > 1 && need == Need::Embeddings => {
                format!("the first fold of {}", trials[0].plan.label())
            }
            _ if trials.len() > 1 => {
                format!("the mean over {} folds of {}", trials.len(), trials[0].plan.label())
            }
            _ => trials[0].plan.label(),
        };
        let when = if self.results.run.is_refit { " before the refit" } else { "" };
        format!("{subject} (validation {} {score:.4}{when})", monitor.title())
    }

    /// The data sets that it has parts of: one for each fold. Each has columns of its own.
    pub fn datasets(&self) -> Vec<usize> {
        self.parts.iter().map(|part| part.trial.plan.dataset).sorted().dedup().collect()
    }

    pub fn weights(&self, trial: &Trial) -> Result<Weights> {
        let record = trial.record.as_ref().context("the trial has not finished")?;
        Weights::load(&self.results.weights_file(record)).with_context(|| {
            let folder = self.results.folder.root().display();
            format!("{folder} lacks the weights of {}; run the experiment again", trial.plan.label())
        })
    }

    /// One fold's parts. The scores of all folds add up to the model's.
    pub fn blend(&self, registry: &Registry, dataset: usize) -> Result<Blend> {
        let run = &self.results.run;
        let mut blend = Blend::default();
        for Part { trial, weight } in self.parts.iter().filter(|part| part.trial.plan.dataset == dataset) {
            let plan = trial.plan.with_later_keys(registry)?;
            let predictor =
                Predictor::new(registry, run.dataset(dataset).schema, plan.setup(), &self.weights(trial)?)?;
            blend.add(predictor, *weight, run.clip(&plan).filter(|_| self.parts.len() > 1));
        }
        Ok(blend)
    }

    /// The range that its scores are clipped to. Several parts are each clipped before they are added.
    pub fn clip(&self) -> Option<(f32, f32)> {
        self.results.run.clip(&self.parts[0].trial.plan).filter(|_| self.parts.len() == 1)
    }
}
