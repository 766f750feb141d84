//! Adding a model that was trained elsewhere to a finished run.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;
use toml_edit::Key;

use super::conclusion::Conclusion;
use super::job::Job;
use super::observer::Observer;
use super::requests::stored_source;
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
    let is_namesake = |trial: &&PlannedTrial| trial.model == name;
    ensure!(
        stored.trials.iter().filter(is_namesake).all(|trial| trial.predictions().is_some()),
        "{} has a model `{name}` of its own; choose another name",
        root.display()
    );
    let assignment = addition.assignment()?;
    let source = stored_source(results, std::slice::from_ref(&assignment))?;
    let experiment = Experiment::new(source, registry, data_dir)?;
    let plan = &experiment.trials;
    let is_new = |trial: &PlannedTrial| {
        trial.model == name || trial.candidates.iter().any(|&candidate| plan[candidate].model == name)
    };
    let wanted = plan.iter().map(is_new).collect();
    let job = Job::new(registry, observer, experiment, Folder::new(root), Machine::default());
    let job = Job { wanted, only: stored.only.clone(), ..job };

    let mut checked = job.check()?;
    let run = &mut checked.run;
    ensure!(
        run.data_fingerprint == stored.data_fingerprint,
        "the data of {} has changed or is read otherwise now; run it again first",
        root.display()
    );
    // The device is part of each stored trial's name.
    run.environment = stored.environment.clone();
    run.title = stored.title.clone();
    run.command = [stored.command.clone(), vec!["--set".into(), assignment]].concat();
    checked.run()
}
