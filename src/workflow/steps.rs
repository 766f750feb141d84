//! The steps that `run`, `compare`, `refit` and a cluster's jobs have in common.

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use super::observer::Observer;
use crate::data::{Dataset, Prepared, Schema, Summary};
use crate::experiment::Experiment;
use crate::models::Registry;

use crate::sweep::{Ending, Folder, Ledger, Machine, RUN_FILES, Run, StoredDataset, Sweep, Workers};
use crate::text::plain;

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

pub fn save_run(folder: &Folder, run: &Run, observer: &dyn Observer) -> Result<()> {
    let earlier = folder.stored_run()?.filter(|earlier| earlier.data_fingerprint == run.data_fingerprint);
    let outside =
        earlier.iter().flat_map(|earlier| &earlier.trials).filter(|trial| trial.predictions().is_some());
    for model in outside.map(|trial| &trial.model).unique() {
        if run.trials.iter().all(|trial| trial.model != *model) {
            observer.note(&plain(&format!("The report no longer has `{model}`, since the experiment lacks it. Add its predictions again to keep it.")));
        }
    }
    if let Some(aside) = folder.save_run(run)? {
        observer.note(&format!(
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

pub fn train(
    sweep: &Sweep,
    ledger: &mut Ledger,
    workers: &mut Workers,
    observer: &dyn Observer,
) -> Result<Ending> {
    let mut follower = observer.follow(ledger.run.monitor);
    let ending = sweep.run(ledger, workers, observer.stop_flag()?, &mut follower);
    ending.map_err(|error| {
        anyhow::anyhow!("{error:#}\nThe finished trials are kept, and the same command goes on from there.")
    })
}
