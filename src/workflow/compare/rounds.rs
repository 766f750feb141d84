//! Training one round of a search after another, on the same worker processes.

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;

use crate::data::Prepared;
use crate::experiment::{Experiment, PlannedTrial, with_prerequisites};
use crate::models::Registry;
use crate::sweep::{Access, Ending, Folder, Ledger, Machine, State, Sweep, Trial, Workers};
use crate::train::footprint;
use crate::workflow::observer::Observer;
use crate::workflow::steps::{self, describe_run};

/// About what a trial costs beside its steps, in seconds: its start, and the files that it writes.
const TRIAL_SECONDS: f64 = 0.02;

/// The error of a round that a signal has stopped.
#[derive(Debug)]
pub struct Interrupted;

impl std::fmt::Display for Interrupted {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("interrupted; the same command goes on from here")
    }
}

pub struct Rounds<'a> {
    pub registry: &'a Registry,
    pub observer: &'a dyn Observer,
    pub machine: Machine,
    workers: Workers,
    /// The seconds that rounds have taken on the clock, and those that their trials were estimated at.
    pub elapsed: f64,
    pub estimated: f64,
}

impl<'a> Rounds<'a> {
    pub fn new(registry: &'a Registry, observer: &'a dyn Observer, machine: Machine) -> Self {
        Self { registry, observer, workers: Workers::default(), machine, elapsed: 0.0, estimated: 0.0 }
    }

    /// Trains what `folder` lacks of the named models, and returns all of the experiment's trials.
    pub fn train(
        &mut self,
        experiment: &Experiment,
        data: &[Prepared],
        folder: &Folder,
        models: &[&str],
    ) -> Result<Vec<Trial>> {
        let began = Instant::now();
        let run = describe_run(experiment, &self.machine, data);
        steps::save_vectors(self.registry, experiment, data, folder)?;
        let mut ledger = Ledger::new(folder, &run, vec![true; run.trials.len()]);
        let named = run.trials.iter().map(|trial| models.contains(&trial.model.as_str())).collect();
        let needed = with_prerequisites(&run.trials, named).into_iter().zip(&ledger.states);
        let wanted = needed.map(|(is_needed, state)| is_needed && *state != State::Done).collect_vec();
        let (registry, machine) = (self.registry, &self.machine);
        // Shared access removes no file, so that the ensemble can still choose any trial.
        let sweep = Sweep { registry, data, machine, wanted: &wanted, access: Access::Shared };
        if steps::train(&sweep, &mut ledger, &mut self.workers, self.observer)? == Ending::Interrupted {
            anyhow::bail!(Interrupted);
        }
        let trials = ledger.into_trials();
        let trained = trials.iter().zip(&wanted).filter(|(_, wanted)| **wanted);
        self.estimated += trained.map(|(trial, _)| self.seconds(trial, data)).sum::<f64>();
        self.elapsed += began.elapsed().as_secs_f64();
        Ok(trials)
    }

    /// An estimate for one core, from the model's shapes alone, so that a search is the same on every machine.
    pub fn epoch_seconds(&self, plan: &PlannedTrial, data: &[Prepared]) -> f64 {
        let data = &data[plan.dataset].dataset;
        let size = footprint(self.registry, data, plan.setup(), self.machine.engine());
        // A row that is scored for validation costs about as much as one that is trained on, over an epoch's checks.
        let rows = data.train.len() + data.valid.len();
        size.map_or(0.0, |size| size.seconds(rows) / plan.epochs().max(1) as f64)
    }

    /// Likewise, for the epochs that a trial ran.
    pub fn seconds(&self, trial: &Trial, data: &[Prepared]) -> f64 {
        let epochs = trial.record.as_ref().map(|record| record.outcome.epochs);
        epochs.map_or(0.0, |epochs| TRIAL_SECONDS + epochs * self.epoch_seconds(&trial.plan, data))
    }
}
