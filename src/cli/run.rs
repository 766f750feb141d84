//! `repro run`.

use std::process::ExitCode;

use anyhow::Result;
use itertools::Itertools;

use super::cluster;
use super::console::Console;
use super::ending::conclude;
use super::messages::{note, show};
use super::options::RunArguments;
use crate::experiment::{Experiment, PlannedTrial, shipped, show_value};
use crate::models::Registry;
use crate::report::terminal;
use crate::sweep::Folder;
use crate::workflow::Job;

pub fn execute(registry: &Registry, arguments: &RunArguments) -> Result<ExitCode> {
    let options = &arguments.options;
    let source = shipped::open(&arguments.file, &options.set)?;
    let experiment = Experiment::new(source, registry, options.data_dir.path.clone())?;
    let folder = Folder::of_input(&arguments.file, options.out.as_deref());
    let mut job = Job::new(registry, &Console, experiment, folder, options.machine());
    if let Some(output) = &arguments.only {
        job.keep_to(output)?;
    }
    let trials = job.wanted_trials().collect_vec();
    let noun = if trials.len() == 1 { "trial" } else { "trials" };
    let headline = format!("{}: {} {noun}", job.experiment.title, trials.len());
    if options.dry_run {
        show(&terminal::wrapped(&format!("{headline}\n{}", describe_plan(&trials))));
        if options.slurm {
            cluster::preview(&job, arguments)?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    cluster::sbatch_options(arguments)?;
    note(&headline);
    if options.slurm {
        return cluster::submit(job.check_for_cluster()?, arguments).map(|()| ExitCode::SUCCESS);
    }
    Ok(conclude(&job.check()?.run()?, &job.folder, arguments.check))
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
