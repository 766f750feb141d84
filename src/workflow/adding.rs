//! Adding a model that was trained elsewhere to a finished run.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde_json::json;
use toml_edit::Key;

use super::conclusion::Conclusion;
use super::job::Job;
use super::observer::Observer;
use super::requests::stored_source;
use crate::data;
use crate::experiment::{Experiment, PlannedTrial};
use crate::models::Registry;
use crate::sweep::{Folder, Machine, Results};

/// A model that is known by its predictions.
pub struct Addition<'a> {
    pub name: &'a str,
    /// `{seed}` and `{fold}` in it stand for each.
    pub predictions: &'a Path,
    pub seeds: &'a [u64],
}

impl Addition<'_> {
    /// As the value of a `--set`.
    fn assignment(&self) -> Result<String> {
        let path = std::path::absolute(self.predictions)?;
        let table =
            toml::Value::try_from(json!({ "predictions": path.to_string_lossy(), "seeds": self.seeds }))?;
        Ok(format!("models.{}={table}", Key::new(self.name)))
    }
}

/// Scores the predictions, and writes the report again. Nothing is trained.
pub fn add(
    registry: &Registry,
    observer: &dyn Observer,
    results: &Results,
    addition: &Addition,
    data_dir: Option<PathBuf>,
) -> Result<Conclusion> {
    let (stored, root, name) = (&results.run, results.folder.root(), addition.name);
    ensure!(
        !stored.is_refit,
        "{} was trained on all rows; add to the folder that it came from",
        root.display()
    );
    ensure!(!name.trim().is_empty(), "the model needs a name");
    let is_replaced = |trial: &PlannedTrial| trial.model == name && trial.predictions().is_some();
    let others = stored.trials.iter().filter(|trial| !is_replaced(trial));
    if let Some(namesake) = others.clone().find(|trial| trial.model.eq_ignore_ascii_case(name)) {
        bail!("{} has a model `{}` of its own; choose another name", root.display(), namesake.model);
    }
    let assignment = addition.assignment()?;
    let source = stored_source(results, std::slice::from_ref(&assignment))?;
    for trial in others {
        let file = trial.predictions().map(|path| source.path.with_file_name("").join(path));
        if let Some(file) = file.filter(|file| !file.exists()) {
            bail!(
                "the predictions of `{}` are read again, and {} is gone; put it back",
                trial.model,
                file.display()
            );
        }
    }
    let experiment = Experiment::new(source, registry, data_dir)?;
    let today = data::prepare(&experiment.request, &|text| observer.note(text))?;
    ensure!(
        today.dataset.fingerprint == stored.data_fingerprint,
        "the data of {} has changed, or an older repro read it otherwise; run its experiment again first",
        root.display()
    );
    let plan = &experiment.trials;
    let is_new = |trial: &PlannedTrial| {
        trial.model == name || trial.candidates.iter().any(|&candidate| plan[candidate].model == name)
    };
    let wanted = plan.iter().map(is_new).collect();
    let job = Job::new(registry, observer, experiment, Folder::new(root), Machine::default());
    let job = Job { wanted, only: stored.only.clone(), ..job };

    let mut checked = job.check()?;
    let run = &mut checked.run;
    // The device is part of each stored trial's name.
    run.environment = stored.environment.clone();
    run.title = stored.title.clone();
    run.command = with_override(&stored.command, assignment);
    checked.run()
}

/// The command with one more `--set`, which goes last among its options.
fn with_override(command: &[String], assignment: String) -> Vec<String> {
    let (options, operands) =
        command.split_at(command.iter().position(|word| word == "--").unwrap_or(command.len()));
    [options, &["--set".into(), assignment], operands].concat()
}
