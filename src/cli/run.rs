//! `repro run`: check everything, train what is missing, and report.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use itertools::Itertools;

use super::progress::Progress;
use super::report::present;
use super::{cluster, note, show, signals};
use crate::data::{self, Dataset, Prepared, Schema, Summary};
use crate::experiment::{Experiment, PlannedTrial, shipped, show_value, with_prerequisites};
use crate::models::Registry;
use crate::report;
use crate::sweep::{
    Access, Devices, Ending, FoldData, Folder, Ledger, Machine, RUN_FILES, Results, Run, Sweep, Workers,
};
use crate::train::Status;

/// Train an experiment file's trials, and write their report
#[derive(Args, Debug)]
#[command(
    after_help = "Examples:\n  repro run nfm_frappe\n  repro run sweep.toml --set train.seeds=[1,2,3] --jobs 4"
)]
pub struct RunArguments {
    /// The experiment file, or the name of a built-in one (see `repro init`)
    pub file: PathBuf,
    /// Train only the trials that this table or figure needs
    #[arg(long, value_name = "NAME")]
    pub only: Option<String>,
    /// Fail if a result is worse than a published value, or a claim fails
    #[arg(long)]
    pub check: bool,
    #[command(flatten)]
    pub options: RunOptions,
}

/// The options of every command that trains.
#[derive(Args, Clone, Debug)]
pub struct RunOptions {
    /// The results folder [default: results/<file's name>]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Where known data sets lie, or are downloaded to [default: the user's cache folder]
    #[arg(long, value_name = "DIR", env = "REPRO_DATA")]
    pub data_dir: Option<PathBuf>,
    /// Override a key of the experiment with a TOML value, as in train.epochs=5
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Check the experiment and list its trials, without reading data or training
    #[arg(long)]
    pub dry_run: bool,
    /// How many trials or stacks to train at once [default: one on each core or GPU]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..), help_heading = "Machine")]
    pub jobs: Option<u16>,
    /// cpu, cuda for every GPU, or some of them, as in cuda:0,1
    #[arg(long, default_value = "cpu", help_heading = "Machine")]
    pub device: Devices,
    /// The most trials to train as one stack [default: 64 on a GPU, and 1 on the CPU]
    #[arg(long, value_name = "N", help_heading = "Machine")]
    pub stack: Option<NonZeroUsize>,
    /// The most memory for trials to take together [default: all that is free]
    #[arg(long, value_name = "GB", value_parser = positive, help_heading = "Machine")]
    pub memory: Option<f64>,
    /// How often a running trial saves its state
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = positive, help_heading = "Machine")]
    pub checkpoint_every: f64,
    /// Submit the missing trials as Slurm job arrays, and the report after them
    #[arg(long, help_heading = "Cluster")]
    pub slurm: bool,
    /// Options for sbatch, as in --sbatch="--partition=gpu --time=2:00:00"
    #[arg(
        long,
        value_name = "OPTIONS",
        requires = "slurm",
        allow_hyphen_values = true,
        help_heading = "Cluster"
    )]
    pub sbatch: Vec<String>,
    /// The most Slurm tasks to run at once [default: as many as the cluster starts]
    #[arg(long, value_name = "N", requires = "slurm", help_heading = "Cluster")]
    pub max_running: Option<NonZeroUsize>,
}

pub(super) fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number > 0.0)
        .ok_or("expected a number above 0")
}

impl RunOptions {
    pub(super) fn machine(&self) -> Machine {
        Machine {
            devices: self.device.clone(),
            jobs: self.jobs.map(usize::from),
            stack: self.stack.map(usize::from),
            memory: self.memory.map(|gigabytes| (gigabytes * 1e9) as u64),
            checkpoint_seconds: self.checkpoint_every,
        }
    }

    /// The results folder of a run whose input is `file`.
    pub fn folder(&self, file: &Path) -> Folder {
        Folder::new(
            &self
                .out
                .clone()
                .unwrap_or_else(|| Path::new("results").join(file.file_stem().unwrap_or_default())),
        )
    }
}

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
        show(&format!("{headline}\n{}", describe_plan(&chosen)));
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
    let data = data::prepare_folds(&experiment.request, &note)?;
    experiment.check(registry, &data, &wanted, machine.engine(), memory)?;
    if experiment.request.data.name.is_none() {
        note(&report::terminal::table(&super::data::summary_table(&data[0].dataset.summary)));
    }
    experiment.vectors(registry, &data[0], &note)?;
    let mut run = Run { only: arguments.only.clone(), ..describe_run(&experiment, &machine, &data) };
    take_folder(&folder, &data[0].sources)?;
    if options.slurm && cluster::is_queued(&folder, &run, &wanted)? {
        return Ok(ExitCode::SUCCESS);
    }
    let _lock = folder.lock(Access::Exclusive)?;
    folder.keep_data(&data, &mut run)?;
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

/// Fails if a run would harm a file in the folder, or one of its own `sources`.
pub(super) fn take_folder(folder: &Folder, sources: &[PathBuf]) -> Result<()> {
    folder.stored_run()?;
    folder.require_apart_from(sources)?;
    folder.claim(&RUN_FILES)
}

/// Stores the user's vectors where trials start from them.
pub(super) fn save_vectors(
    registry: &Registry,
    experiment: &Experiment,
    data: &[Prepared],
    folder: &Folder,
) -> Result<()> {
    for fold in data {
        for (checksum, weights) in experiment.vectors(registry, fold, &|_| {})? {
            weights.save(&folder.vectors_file(checksum, &fold.dataset.schema))?;
        }
    }
    Ok(())
}

pub(super) fn save_run(folder: &Folder, run: &Run) -> Result<()> {
    if let Some(aside) = folder.save_run(run)? {
        note(&format!(
            "The folder's last run had other data. Its models are kept, and open as {}",
            aside.display()
        ));
    }
    Ok(())
}

/// The arguments that started this program.
pub(super) fn command_line() -> Vec<String> {
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    std::iter::once("repro".to_owned()).chain(words).collect()
}

pub(super) fn describe_run(experiment: &Experiment, machine: &Machine, data: &[Prepared]) -> Run {
    let describe_fold = |fold: &Prepared| FoldData {
        schema: fold.dataset.schema.clone(),
        rows: fold.dataset.summary.rows,
        fingerprint: fold.dataset.fingerprint.clone(),
        test_rows: Default::default(),
    };
    let Dataset { schema, summary, fingerprint, .. } = &data[0].dataset;
    let later_folds = data[1..].iter().map(describe_fold).collect();
    Run { later_folds, ..describe_first_fold(experiment, machine, (schema, summary, fingerprint)) }
}

pub(super) fn describe_first_fold(
    experiment: &Experiment,
    machine: &Machine,
    (schema, data, fingerprint): (&Schema, &Summary, &str),
) -> Run {
    Run {
        title: experiment.title.clone(),
        command: command_line(),
        experiment: experiment.source.root.clone(),
        only: None,
        monitor: experiment.monitor(schema.task),
        schema: schema.clone(),
        data: data.clone(),
        data_fingerprint: fingerprint.to_owned(),
        test_rows: Default::default(),
        later_folds: Vec::new(),
        rotates_test: experiment.request.data.rotates_test(),
        is_refit: false,
        inputs: Vec::new(),
        environment: machine.environment(),
        trials: experiment.trials.clone(),
    }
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

pub(super) fn train(sweep: &Sweep, ledger: &mut Ledger, workers: &mut Workers) -> Result<Ending> {
    let mut progress = Progress::new(ledger.run.monitor);
    let ending = sweep.run(ledger, workers, signals::watch()?, &mut |event| progress.take(event));
    ending.map_err(|error| {
        anyhow::anyhow!("{error:#}\nThe finished trials are kept, and the same command goes on from there.")
    })
}

/// Writes the report of what has finished, and chooses the exit status.
pub(super) fn conclude(folder: &Folder, wanted: &[bool], ending: Ending, check: bool) -> Result<ExitCode> {
    let results = Results::load(folder.root())?;
    let report = report::write(&results)?;
    present(&report, folder);

    let statuses = results
        .trials
        .iter()
        .zip(wanted)
        .filter(|(_, wanted)| **wanted)
        .map(|(trial, _)| trial.record.as_ref().map(|record| record.outcome.status));
    let statuses = statuses.collect_vec();
    let count = |status: Option<Status>| statuses.iter().filter(|own| **own == status).count();
    let (problem, code) = match (count(None), count(Some(Status::Crashed))) {
        (left, _) if ending == Ending::Interrupted => {
            (format!("interrupted with {left} trials left; the same command goes on from here"), 130)
        }
        (_, crashed @ 1..) => {
            (format!("error: {crashed} of the trials crashed; the same command tries them again"), 3)
        }
        (left @ 1.., _) => {
            (format!("error: {left} of the trials did not finish; the same command goes on with them"), 3)
        }
        _ if count(Some(Status::Ok)) == 0 => ("error: no trial finished well".into(), 3),
        _ if check && report.check_failed => ("error: the check failed; see the verdicts above".into(), 4),
        _ => return Ok(ExitCode::SUCCESS),
    };
    note(&problem);
    Ok(ExitCode::from(code))
}
