//! `repro run`: check everything, train what is missing, and report.

use std::process::ExitCode;

use anyhow::Result;
use itertools::Itertools;

use super::cluster;
use super::messages::{note, show};
use super::options::RunArguments;
use super::steps::{conclude, describe_run, save_run, save_vectors, take_folder, train};
use crate::experiment::{Experiment, PlannedTrial, shipped, show_value, train_shares, with_prerequisites};
use crate::models::Registry;
use crate::sweep::{Access, Attachments, Devices, Ledger, Run, Sweep, Workers};
use crate::train::TrainSettings;
use crate::{data, report};

pub fn execute(registry: &Registry, arguments: &RunArguments) -> Result<ExitCode> {
    let (options, machine) = (&arguments.options, arguments.options.machine());
    let experiment =
        Experiment::new(shipped::open(&arguments.file, &options.set)?, registry, options.data_dir.clone())?;
    let wanted = match &arguments.only {
        Some(name) => {
            with_prerequisites(&experiment.trials, experiment.outputs.needed(name, &experiment.trials)?)
        }
        None => vec![true; experiment.trials.len()],
    };
    let chosen = experiment
        .trials
        .iter()
        .zip(&wanted)
        .filter(|(_, wanted)| **wanted)
        .map(|(trial, _)| trial)
        .collect_vec();
    let headline = format!(
        "{}: {} {}",
        experiment.title,
        chosen.len(),
        if chosen.len() == 1 { "trial" } else { "trials" }
    );
    let folder = options.folder(&arguments.file);
    if options.dry_run {
        show(&report::terminal::wrapped(&format!("{headline}\n{}", describe_plan(&chosen))));
        if options.slurm {
            cluster::preview(&experiment, arguments, &folder, wanted)?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    cluster::sbatch_options(arguments)?;
    note(&headline);

    // A cluster's nodes are not this machine, so their GPUs and memory cannot be checked here.
    let memory =
        if options.slurm { machine.memory.unwrap_or(u64::MAX) } else { machine.memory_of_a_trial()? };
    if !options.slurm && matches!(machine.devices, Devices::Cpu) {
        for trial in
            chosen.iter().filter(|trial| trial.is_built()).unique_by(|trial| trial.settings.get("precision"))
        {
            TrainSettings::resolve(&trial.settings)?.require_instructions()?;
        }
    }
    let data = data::prepare_all(&experiment.request, &train_shares(&experiment.trials), &note)?;
    experiment.check(registry, &data, &wanted, machine.engine(), memory)?;
    if experiment.request.data.name.is_none() {
        note(&report::terminal::table(&super::data::summary_table(&data[0].dataset.summary)));
    }
    experiment.vectors(registry, &data[0], &note)?;
    let attachments = Attachments::read(&experiment)?;
    let mut run = Run { only: arguments.only.clone(), ..describe_run(&experiment, &machine, &data) };
    let predictions =
        experiment.trials.iter().filter_map(|trial| Some(experiment.request.base.join(trial.predictions()?)));
    take_folder(&folder, &data[0].sources.iter().cloned().chain(predictions).collect_vec())?;
    if options.slurm && cluster::is_queued(&folder, &run, &wanted)? {
        return Ok(ExitCode::SUCCESS);
    }
    let _lock = folder.lock(Access::Exclusive)?;
    folder.keep_data(&data, &mut run)?;
    attachments.keep(&folder, &mut run, &data)?;
    run.inputs = folder.paths_to(&[data[0].sources.clone(), experiment.files()].concat());
    save_vectors(registry, &experiment, &data, &folder)?;
    save_run(&folder, &run)?;
    let mut ledger = Ledger::new(&folder, &run, vec![true; wanted.len()]);
    ledger.retry_crashed();
    if options.slurm {
        return cluster::submit(registry, &data, &experiment, arguments, &ledger, wanted);
    }
    let sweep =
        Sweep { registry, data: &data, machine: &machine, wanted: &wanted, access: Access::Exclusive };
    let ending = train(&sweep, &mut ledger, &mut Workers::default())?;
    conclude(&folder, &wanted, ending, arguments.check)
}

/// A line for each model, and one for each key that it sweeps.
fn describe_plan(trials: &[&PlannedTrial]) -> String {
    let mut lines = Vec::new();
    for (model, own) in &trials.iter().chunk_by(|trial| &trial.model) {
        let own = own.collect_vec();
        let seeds = own.iter().map(|trial| trial.seed).unique().join(", ");
        let limit = own.iter().map(|trial| trial.epochs()).max().unwrap_or(0);
        let work = if !own[0].is_trained() {
            "no training".into()
        } else if own[0].best_of.is_empty() {
            format!("at most {limit} epochs")
        } else {
            "a sweep's best point".into()
        };
        lines.push(format!("  {model} ({}): {} × {work}, seeds {seeds}", own[0].kind, own.len()));
        for key in own[0].swept.keys() {
            lines.push(format!(
                "    {key} = {}",
                own.iter().map(|trial| show_value(&trial.swept[key])).unique().join(", ")
            ));
        }
        lines.extend(own[0].halving.as_ref().map(|halving| {
            format!("    one in {} goes on after epochs {}", halving.factor, halving.rungs.iter().join(", "))
        }));
    }
    lines.join("\n")
}
