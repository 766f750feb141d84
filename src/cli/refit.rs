//! `repro refit`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use itertools::Itertools;

use super::data::request_of;
use super::run::{command_line, take_folder};
use super::trained::{ModelArguments, Need};
use super::{note, show};
use crate::data::{self, Holdout, Prepared, Request};
use crate::experiment::source::Source;
use crate::files::{self, Versioned};
use crate::models::Registry;
use crate::report::text::{counted, plain, short};
use crate::sweep::{Access, Folder, Machine, Refit, Results, Run};
use crate::train::Metric;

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
    let valid = Metric::ALL.into_iter().filter_map(|metric| Some((metric, model.point.valid(metric)?)));
    let refit = Refit::of(registry, &results, &model.plan().model, &model.parts, valid.collect())?;

    let request = request_on_all_rows(&results, arguments.data_dir.clone())?;
    let prepared =
        data::prepare(&request, &note).context("cannot read the data that the model was trained on")?;
    let Prepared { dataset, sources, .. } = &prepared;
    let checksums = |files: &[data::SourceFile]| files.iter().map(|file| file.checksum.clone()).collect_vec();
    if checksums(&dataset.summary.files) != checksums(&earlier.data.files) {
        note("Warning: the data has changed since the model was chosen. It is trained on the rows of today.");
    }
    let mut run = Run {
        command: command_line(),
        only: None,
        schema: dataset.schema.clone(),
        data: data::Summary { notes: Vec::new(), ..dataset.summary.clone() },
        data_fingerprint: dataset.fingerprint.clone(),
        later_folds: Vec::new(),
        rotates_test: false,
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
            "{}: {} epochs ({:.1} s)",
            plan.label(),
            short(outcome.epochs),
            outcome.train_seconds
        )));
    })?;
    run.save(&folder.run_file())?;
    show(&plain(&format!(
        "Trained {} on all {}, so it has no score on held-out rows. `repro predict {}` uses it.",
        model.plan().model,
        counted(dataset.train.len(), "row"),
        folder.root().display()
    )));
    Ok(())
}

fn request_on_all_rows(results: &Results, data_dir: Option<PathBuf>) -> Result<Request> {
    let mut request = request_of(&Source::stored(&results.run.experiment)?)?;
    request.data.holdout = Holdout::Nothing;
    request.data_dir = data_dir;
    // Paths start at the experiment file. Format 1 does not say where that was.
    let file = results.run.inputs.last().filter(|path| path.ends_with(".toml"));
    let folder = file.and_then(|file| Path::new(file).parent());
    request.base = folder.map(|folder| results.folder.root().join(folder)).unwrap_or_default();
    Ok(request)
}
