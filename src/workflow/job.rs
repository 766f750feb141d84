//! The steps of a run: check everything, store the plan, train what is missing, and report.

use std::fs::File;

use anyhow::Result;
use itertools::Itertools;

use super::conclusion::Conclusion;
use super::observer::Observer;
use super::steps::{describe_run, save_run, save_vectors, take_folder, train};
use crate::data::{self, Prepared};
use crate::experiment::{Experiment, PlannedTrial, train_shares, with_prerequisites};
use crate::models::Registry;
use crate::report::{summary_table, terminal};
use crate::sweep::{Access, Attachments, Devices, Folder, Ledger, Machine, Run, Sweep, Workers};
use crate::train::TrainSettings;

/// An experiment, with where and how to run it.
pub struct Job<'a> {
    pub registry: &'a Registry,
    pub observer: &'a dyn Observer,
    pub experiment: Experiment,
    pub folder: Folder,
    pub machine: Machine,
    /// The one table or figure that is asked for.
    pub only: Option<String>,
    /// For each of the experiment's trials, whether to train it.
    pub wanted: Vec<bool>,
}

/// A job whose data is encoded, and suits its trials. Its folder is as yet unchanged.
pub struct Checked<'a> {
    pub job: &'a Job<'a>,
    pub data: Vec<Prepared>,
    pub run: Run,
    attachments: Attachments,
}

impl<'a> Job<'a> {
    /// For every trial.
    pub fn new(
        registry: &'a Registry,
        observer: &'a dyn Observer,
        experiment: Experiment,
        folder: Folder,
        machine: Machine,
    ) -> Self {
        let wanted = vec![true; experiment.trials.len()];
        Self { registry, observer, experiment, folder, machine, only: None, wanted }
    }

    /// Keeps to the trials that a table or figure needs.
    pub fn keep_to(&mut self, output: &str) -> Result<()> {
        let Experiment { trials, outputs, .. } = &self.experiment;
        self.wanted = with_prerequisites(trials, outputs.needed(output, trials)?);
        self.only = Some(output.to_owned());
        Ok(())
    }

    pub fn wanted_trials(&self) -> impl Iterator<Item = &PlannedTrial> {
        let all = self.experiment.trials.iter().zip(&self.wanted);
        all.filter(|(_, is_wanted)| **is_wanted).map(|(trial, _)| trial)
    }

    /// Checks it against the data and this machine.
    pub fn check(&self) -> Result<Checked<'_>> {
        let memory = self.machine.memory_of_a_trial()?;
        if self.machine.devices == Devices::Cpu {
            let built = self.wanted_trials().filter(|trial| trial.is_built());
            for trial in built.unique_by(|trial| trial.settings.get("precision")) {
                TrainSettings::resolve(&trial.settings)?.require_instructions()?;
            }
        }
        self.check_within(memory)
    }

    /// Checks it against the data. A cluster's nodes are not this machine, so their GPUs and memory are unknown.
    pub fn check_for_cluster(&self) -> Result<Checked<'_>> {
        self.check_within(self.machine.memory.unwrap_or(u64::MAX))
    }

    fn check_within(&self, memory: u64) -> Result<Checked<'_>> {
        let Self { registry, experiment, machine, .. } = self;
        let note = |text: &str| self.observer.note(text);
        let data = data::prepare_all(&experiment.request, &train_shares(&experiment.trials), &note)?;
        experiment.check(registry, &data, &self.wanted, machine.engine(), memory)?;
        let trains_on_own_data =
            experiment.request.data.name.is_none() && self.wanted_trials().any(PlannedTrial::is_built);
        if trains_on_own_data {
            note(&terminal::table(&summary_table(&data[0].dataset.summary)));
        }
        experiment.vectors(registry, &data[0], &note)?;
        let attachments = Attachments::read(experiment)?;
        let run = Run { only: self.only.clone(), ..describe_run(experiment, machine, &data) };
        let predictions = experiment.trials.iter().filter_map(PlannedTrial::predictions);
        let predictions = predictions.map(|path| experiment.request.base.join(path));
        take_folder(&self.folder, &data[0].sources.iter().cloned().chain(predictions).collect_vec())?;
        Ok(Checked { job: self, data, run, attachments })
    }
}

impl Checked<'_> {
    /// Stores the plan, and what it needs of the data. The folder stays locked while the file is open.
    pub fn store(&mut self) -> Result<File> {
        let Job { registry, observer, experiment, folder, .. } = self.job;
        let lock = folder.lock(Access::Exclusive)?;
        folder.keep_data(&self.data, &mut self.run)?;
        std::mem::take(&mut self.attachments).keep(folder, &mut self.run, &self.data)?;
        self.run.inputs = folder.paths_to(&[self.data[0].sources.clone(), experiment.files()].concat());
        save_vectors(registry, experiment, &self.data, folder)?;
        save_run(folder, &self.run, *observer)?;
        Ok(lock)
    }

    /// Each trial's state, with those that crashed open again.
    pub fn ledger(&self) -> Ledger<'_> {
        let mut ledger = Ledger::new(&self.job.folder, &self.run, vec![true; self.run.trials.len()]);
        ledger.retry_crashed();
        ledger
    }

    /// Trains what is missing on this machine, and writes the report.
    pub fn run(mut self) -> Result<Conclusion> {
        let Job { registry, observer, folder, machine, wanted, .. } = self.job;
        let _lock = self.store()?;
        let sweep = Sweep { registry, data: &self.data, machine, wanted, access: Access::Exclusive };
        let ending = train(&sweep, &mut self.ledger(), &mut Workers::default(), *observer)?;
        Conclusion::draw(folder, wanted, ending)
    }
}
