//! A whole experiment file, checked first by itself and then against its data.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use itertools::Itertools;
use schemars::JsonSchema;
use serde_json::{Map, Value};

use super::forms::key_names;
use super::outputs::{DeclarationKeys, Outputs};
use super::plan::plan;
use super::source::Source;
use super::{PlannedTrial, vectors};
use crate::data::{ColumnSpec, DataSpec, Dataset, Prepared, Request, Task};
use crate::models::Registry;
use crate::train::ranking::CUTOFFS;
use crate::train::{Engine, Metric, TrainSettings, Weights, check_monitor, footprint};

/// An experiment for repro.
#[derive(JsonSchema)]
#[schemars(title = "repro experiment", deny_unknown_fields)]
#[expect(dead_code)]
pub(in crate::experiment) struct FileKeys {
    /// The report's title; the file's name, if left out.
    title: Option<String>,
    data: DataSpec,
    columns: Option<ColumnSpec>,
    /// Defaults for every model.
    train: Option<Map<String, Value>>,
    /// The models, by name.
    models: Map<String, Value>,
    #[schemars(flatten)]
    declarations: DeclarationKeys,
}

pub struct Experiment {
    pub source: Source,
    pub title: String,
    pub request: Request,
    pub trials: Vec<PlannedTrial>,
    pub outputs: Outputs,
}

impl Experiment {
    /// Fails with every mistake that shows without the data.
    pub fn new(source: Source, registry: &Registry, data_dir: Option<PathBuf>) -> Result<Self> {
        source.allow(&[], &key_names::<FileKeys>());
        if source.get(&["data"]).is_none() {
            source.mistake(&["data"], "there is no data; add [data] with name = \"frappe\", or with a path");
        }
        let stem = source.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let title = source.typed(&["title"]).unwrap_or(stem);
        let (data, columns) = (
            source.typed::<DataSpec>(&["data"]),
            source.typed::<ColumnSpec>(&["columns"]).unwrap_or_default(),
        );
        for (path, message) in data.iter().flat_map(|data| data.mistakes(&columns)) {
            source.mistake(&path.iter().map(String::as_str).collect_vec(), message);
        }
        let base = std::path::absolute(&source.path)?.parent().map(Path::to_owned).unwrap_or_default();
        let (mut trials, is_whole) = plan(&source, registry, &data.clone().unwrap_or_default(), &base);
        vectors::identify(&source, &base, &mut trials);
        data.iter().filter(|data| data.is_ranking()).for_each(|data| check_ranking(&source, data, &trials));
        // Outputs that name a model with a mistake in it would only repeat that mistake.
        let outputs = if is_whole { Outputs::read(&source, &trials) } else { Outputs::default() };
        source.finish()?;

        let data_dir = data_dir.map(std::path::absolute).transpose()?;
        let request =
            Request { data: data.expect("missing data is a recorded mistake"), columns, base, data_dir };
        Ok(Self { source, title, request, trials, outputs })
    }

    /// Its files of vectors and of predictions, and last the experiment file.
    pub fn files(&self) -> Vec<PathBuf> {
        let vectors =
            self.trials.iter().filter_map(|trial| trial.vectors_path().or(trial.predictions())).unique();
        vectors.map(|path| self.request.base.join(path)).chain([self.source.path.clone()]).collect()
    }

    /// As [`vectors::read_vectors`]. Fails if they do not fit their models.
    pub fn vectors(
        &self,
        registry: &Registry,
        prepared: &Prepared,
        notify: &dyn Fn(&str),
    ) -> Result<HashMap<&str, Weights>> {
        let all = vectors::read_vectors(&self.trials, &self.request.base, prepared, notify)?;
        vectors::check_sizes(&self.source, &self.trials, &all, registry, &prepared.dataset.schema)?;
        self.source.finish().map(|()| all)
    }

    /// What ranks the models against each other: `monitor` under `[train]`, or else the first model's.
    pub fn monitor(&self, task: Task) -> Metric {
        let first = || {
            self.trials
                .iter()
                .find(|trial| !trial.automatic && trial.is_trained())
                .or(self.trials.iter().find(|trial| trial.is_built() && self.request.data.is_ranking()))
                .map_or(Metric::loss(task), |trial| trial.monitor(task))
        };
        self.source.typed(&["train", "monitor"]).unwrap_or_else(first)
    }

    /// Fails with every reason why a wanted trial cannot run on this data, within `memory` bytes.
    pub fn check(
        &self,
        registry: &Registry,
        folds: &[Prepared],
        wanted: &[bool],
        engine: Engine,
        memory: u64,
    ) -> Result<()> {
        let task = folds[0].dataset.schema.task;
        let trials = || {
            let wanted = self.trials.iter().zip(wanted).filter(|(_, wanted)| **wanted);
            wanted.map(|(trial, _)| trial).filter(|trial| trial.is_built())
        };
        let monitors = trials()
            .filter(|trial| !trial.automatic)
            .map(|trial| (trial.monitor(task), trial.model.as_str()));
        for (monitor, model) in monitors.chain([(self.monitor(task), "")]).unique_by(|(monitor, _)| *monitor)
        {
            if let Err(error) = folds.iter().try_for_each(|fold| check_monitor(monitor, &fold.dataset)) {
                let paths = [&["models", model, "monitor"][..], &["train", "monitor"], &["data"]];
                self.source.mistake(
                    paths.iter().find(|path| self.source.get(path).is_some()).unwrap_or(&paths[2]),
                    error.to_string(),
                );
            }
        }
        let cutoff = self.monitor(task).cutoff().filter(|cutoff| !CUTOFFS.contains(cutoff));
        for trial in trials().filter(|trial| cutoff.is_some() && trial.monitor(task).cutoff() != cutoff) {
            let message = format!(
                "models are ranked by {}, so each must monitor a metric at that K",
                self.monitor(task).title()
            );
            self.source.mistake(&["models", &trial.model], message);
        }
        let mut refused = None;
        for trial in trials() {
            let Some(problem) = self.obstacle(registry, trial, &folds[trial.dataset].dataset, engine, memory)
            else {
                continue;
            };
            if refused.replace(&trial.model) != Some(&trial.model) {
                self.source.mistake(&["models", &trial.model], problem);
            }
        }
        self.source.finish()
    }

    /// Why a trial cannot run on this data, within `memory` bytes.
    pub fn obstacle(
        &self,
        registry: &Registry,
        trial: &PlannedTrial,
        data: &Dataset,
        engine: Engine,
        memory: u64,
    ) -> Option<String> {
        let checked = self.check_links(registry, trial, data);
        match checked.and_then(|()| footprint(registry, data, trial.setup(), engine)) {
            Err(error) => Some(format!("{} cannot run: {error:#}", trial.kind)),
            Ok(size) if size.total_bytes() > memory => Some(format!(
                "it has {} parameters and needs about {:.1} GB of memory, and {:.1} GB is free; lower embedding_size, \
                 the layers' widths or batch_size, or keep fewer features",
                size.parameters,
                size.total_bytes() as f64 / 1e9,
                memory as f64 / 1e9
            )),
            Ok(_) => None,
        }
    }

    /// Fails if a trial does not fit its halving or its start.
    fn check_links(&self, registry: &Registry, trial: &PlannedTrial, data: &Dataset) -> Result<()> {
        let own = TrainSettings::resolve(&trial.settings)?;
        if let Some(rung) = trial.halving.as_ref().and_then(|halving| halving.rungs.first()) {
            let steps = rung * (data.train.len() / own.batch_size.0).max(1);
            ensure!(
                own.validate_every <= steps,
                "halving compares trials after {steps} steps, before any validation; lower validate_every, or raise halving.first_epochs"
            );
        }
        if let Some(start) = trial.starts.first().map(|&start| &self.trials[start]) {
            let is_alike = TrainSettings::resolve(&start.settings)?.label_unit(&data.schema)
                == own.label_unit(&data.schema);
            ensure!(
                is_alike,
                "it starts from `{}`, which predicts in another unit; give both the same scale_labels",
                start.model
            );
            let width =
                |trial: &PlannedTrial| trial.setup().embedding_width(registry, &data.schema).ok().flatten();
            if let (Some(own), Some(given)) = (width(trial), width(start)) {
                ensure!(
                    own == given,
                    "it has {own} numbers for each feature, and its start `{}` has {given}; set pretrain = false",
                    start.model
                );
            }
        }
        Ok(())
    }
}

/// Outside predictions cover sampled candidates at most, and only their ranks are kept.
fn check_ranking(source: &Source, data: &DataSpec, trials: &[PlannedTrial]) {
    for trial in trials {
        let path = ["models", &trial.model];
        if trial.predictions().is_some() && data.sampled_candidates().is_none() {
            source.mistake(
                &path,
                "a file can't score every item for every user; set data.negatives.candidates to a number",
            );
        }
        if trial.candidates.iter().any(|&member| trials[member].predictions().is_some()) {
            source.mistake(
                &path,
                "in a ranking task, an ensemble can't have a model that was trained elsewhere",
            );
        }
    }
}

/// Replaces the declarations of a stored run with those of `source`, if they suit its trials.
pub fn replace_declarations(
    stored: &mut Map<String, Value>,
    source: &Source,
    plan: &[PlannedTrial],
) -> Result<()> {
    source.allow(&[], &key_names::<FileKeys>());
    Outputs::read(source, plan);
    source.finish()?;
    for key in key_names::<DeclarationKeys>() {
        stored.shift_remove(&key);
        stored.extend(source.root.get(&key).cloned().map(|value| (key, value)));
    }
    Ok(())
}
