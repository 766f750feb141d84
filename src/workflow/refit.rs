//! Training a chosen model again, on all rows.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::observer::Observer;
use super::requests::stored_request;
use super::steps::{command_line, save_run, take_folder};
use super::trained::Chosen;
use crate::data::{self, Holdout, Prepared, Request};
use crate::files;
use crate::models::Registry;
use crate::sweep::{Access, Folder, Machine, Refit, Run};
use crate::text::{plain, short};

/// Stores the new model in `folder`, and returns how many rows it was trained on.
pub fn refit(
    registry: &Registry,
    observer: &dyn Observer,
    model: &Chosen,
    folder: &Folder,
    data_dir: Option<PathBuf>,
) -> Result<usize> {
    let note = |text: &str| observer.note(text);
    let results = model.results;
    let earlier = &results.run;
    ensure!(
        !earlier.is_refit,
        "{} is a refit already; name the folder that it came from",
        results.folder.root().display()
    );
    let is_free = folder.stored_run()?.is_none_or(|run| run.is_refit);
    ensure!(
        is_free && !files::is_same_file(folder.root(), results.folder.root()),
        "{} holds a run's results; choose another --out",
        folder.root().display()
    );

    let measured = model
        .point
        .trials
        .iter()
        .find_map(|trial| trial.ok())
        .into_iter()
        .flat_map(|outcome| outcome.valid.keys());
    let valid = measured.filter_map(|&metric| Some((metric, model.point.valid(metric)?)));
    let refit = Refit::of(registry, results, &model.plan().model, &model.parts, valid.collect())?;

    let mut request = Request { data_dir, ..stored_request(results)? };
    request.data.holdout = Holdout::Nothing;
    let prepared =
        data::prepare(&request, &note).context("cannot read the data that the model was trained on")?;
    let Prepared { dataset, sources, .. } = &prepared;
    if !dataset.summary.has_same_files(&earlier.data) {
        note("Warning: the data has changed since the model was chosen. It is trained on the rows of today.");
    }
    let mut run = Run {
        command: command_line(),
        only: None,
        schema: dataset.schema.clone(),
        data: data::Summary { notes: Vec::new(), ..dataset.summary.clone() },
        data_fingerprint: dataset.fingerprint.clone(),
        other_datasets: Vec::new(),
        rotates_test: false,
        folds: None,
        segments: Default::default(),
        is_refit: true,
        environment: Machine::default().environment(),
        trials: refit.plan.clone(),
        ..earlier.clone()
    };
    take_folder(folder, sources)?;
    let _lock = folder.lock(Access::Exclusive)?;
    folder.keep_data(std::slice::from_ref(&prepared), &mut run)?;
    run.inputs = folder.paths_to(sources);
    for (checksum, weights) in crate::experiment::read_vectors(&run.trials, &request.base, &prepared, &note)?
    {
        weights.save(&folder.vectors_file(checksum, &dataset.schema))?;
    }
    refit.train(registry, dataset, (folder, &run), &|plan, outcome| {
        note(&plain(&format!(
            "{}: trained to epoch {} ({:.1} s)",
            plan.label(),
            short(outcome.epochs),
            outcome.train_seconds
        )));
    })?;
    save_run(folder, &run, observer)?;
    Ok(dataset.train.len())
}
