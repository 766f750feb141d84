//! `repro refit`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::messages::{note, show};
use super::requests::stored_request;
use super::steps::{command_line, save_run, take_folder};
use super::trained::{ModelArguments, Need};
use crate::data::{self, Holdout, Prepared, Request};

use crate::files::{self};
use crate::models::Registry;
use crate::report::terminal;
use crate::sweep::{Access, Folder, Machine, Refit, Run};
use crate::text::{counted, plain, short};

/// Train the best model again on all rows, for the epochs that it needed
///
/// Validation and test rows train too, so there is no test score. The new folder is for `predict`, `explain` and
/// `export`.
#[derive(Args, Debug)]
#[command(after_help = "Example:\n  repro refit results/clicks --out results/clicks-final")]
pub struct RefitArguments {
    #[command(flatten)]
    model: ModelArguments,
    /// The folder for the new model
    #[arg(long, value_name = "NEW")]
    out: PathBuf,
    /// Where known data sets lie, or are downloaded to [default: the user's cache folder]
    #[arg(long, value_name = "DIR", env = "REPRO_DATA")]
    data_dir: Option<PathBuf>,
}

pub fn execute(registry: &Registry, arguments: &RefitArguments) -> Result<()> {
    let results = arguments.model.results()?;
    let (earlier, folder) = (&results.run, Folder::new(&arguments.out));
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
    let model = arguments.model.choose(&results, Need::Scores)?;
    let measured = model
        .point
        .trials
        .iter()
        .find_map(|trial| trial.ok())
        .into_iter()
        .flat_map(|outcome| outcome.valid.keys());
    let valid = measured.filter_map(|&metric| Some((metric, model.point.valid(metric)?)));
    let refit = Refit::of(registry, &results, &model.plan().model, &model.parts, valid.collect())?;

    let mut request = Request { data_dir: arguments.data_dir.clone(), ..stored_request(&results)? };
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
    take_folder(&folder, sources)?;
    let _lock = folder.lock(Access::Exclusive)?;
    folder.keep_data(std::slice::from_ref(&prepared), &mut run)?;
    run.inputs = folder.paths_to(sources);
    for (checksum, weights) in crate::experiment::read_vectors(&run.trials, &request.base, &prepared, &note)?
    {
        weights.save(&folder.vectors_file(checksum, &dataset.schema))?;
    }
    refit.train(registry, dataset, (&folder, &run), &|plan, outcome| {
        note(&plain(&format!(
            "{}: trained to epoch {} ({:.1} s)",
            plan.label(),
            short(outcome.epochs),
            outcome.train_seconds
        )));
    })?;
    save_run(&folder, &run)?;
    show(&terminal::wrapped(&plain(&format!(
        "Trained {} on all {}, so it has no score on held-out rows. `repro predict {}` uses it.",
        model.plan().model,
        counted(dataset.train.len(), "row"),
        folder.root().display()
    ))));
    Ok(())
}
