//! The steps that `run`, `compare`, `refit` and a cluster's jobs have in common.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use itertools::Itertools;

use super::messages::note;
use super::progress::Progress;
use super::report::present;
use super::signals;
use crate::data::{Dataset, Prepared, Schema, Summary};
use crate::experiment::Experiment;
use crate::models::Registry;
use crate::report;
use crate::sweep::{Ending, Folder, Ledger, Machine, RUN_FILES, Results, Run, StoredDataset, Sweep, Workers};
use crate::train::Status;

/// Fails if a run would harm a file in the folder, or one of its own `sources`.
pub fn take_folder(folder: &Folder, sources: &[PathBuf]) -> Result<()> {
    folder.stored_run()?;
    folder.require_apart_from(sources)?;
    folder.claim(&RUN_FILES)
}

/// Stores the user's vectors where trials start from them.
pub fn save_vectors(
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

pub fn save_run(folder: &Folder, run: &Run) -> Result<()> {
    if let Some(aside) = folder.save_run(run)? {
        note(&format!(
            "The folder's last run had other data. Its models are kept, and open as {}",
            aside.display()
        ));
    }
    Ok(())
}

/// The arguments that started this program.
pub fn command_line() -> Vec<String> {
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    std::iter::once("repro".to_owned()).chain(words).collect()
}

pub fn describe_run(experiment: &Experiment, machine: &Machine, data: &[Prepared]) -> Run {
    let describe_fold = |fold: &Prepared| StoredDataset {
        schema: fold.dataset.schema.clone(),
        rows: fold.dataset.summary.rows,
        fingerprint: fold.dataset.fingerprint.clone(),
        test_rows: Default::default(),
    };
    let Dataset { schema, summary, fingerprint, .. } = &data[0].dataset;
    let other_datasets = data[1..].iter().map(describe_fold).collect();
    Run { other_datasets, ..describe_first_fold(experiment, machine, (schema, summary, fingerprint)) }
}

pub fn describe_first_fold(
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
        other_datasets: Vec::new(),
        folds: experiment.request.data.folds,
        segments: Default::default(),
        rotates_test: experiment.request.data.rotates_test(),
        is_refit: false,
        inputs: Vec::new(),
        environment: machine.environment(),
        trials: experiment.trials.clone(),
    }
}

pub fn train(sweep: &Sweep, ledger: &mut Ledger, workers: &mut Workers) -> Result<Ending> {
    let mut progress = Progress::new(ledger.run.monitor);
    let ending = sweep.run(ledger, workers, signals::watch()?, &mut |event| progress.take(event));
    ending.map_err(|error| {
        anyhow::anyhow!("{error:#}\nThe finished trials are kept, and the same command goes on from there.")
    })
}

/// Writes the report of what has finished, and chooses the exit status.
pub fn conclude(folder: &Folder, wanted: &[bool], ending: Ending, check: bool) -> Result<ExitCode> {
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
