//! The experiment that `compare` is writing, with the user's `--set` over it.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::contender::Contender;
use super::recipe::Recipe;
use super::render;
use crate::data::{self, ColumnSpec, Prepared, Request};
use crate::experiment::Experiment;
use crate::experiment::source::Source;
use crate::models::{Registered, Registry, Settings, to_settings};

#[derive(Clone)]
pub struct Draft<'a> {
    pub registry: &'a Registry,
    /// Where it is to be written.
    pub file: PathBuf,
    pub data_dir: Option<PathBuf>,
    /// What the command line gives, as an experiment's tables. `data` is whole.
    pub given: Settings,
    /// The `--set` assignments that are not of `[data]` or `[columns]`.
    pub overrides: Vec<String>,
    pub columns: ColumnSpec,
    pub notes: Vec<String>,
}

fn has_key(table: &Value, key: &str) -> bool {
    let sweeps = [table, &table["grid"], &table["random"]];
    table["points"][0].get(key).is_some() || sweeps.iter().any(|table| table.get(key).is_some())
}

impl Draft<'_> {
    pub fn request(&self) -> Result<Request> {
        Ok(Request {
            data: serde_json::from_value(self.given["data"].clone())?,
            columns: self.columns.clone(),
            base: std::path::absolute(self.file.parent().unwrap_or(&self.file))?,
            data_dir: self.data_dir.clone(),
        })
    }

    pub fn prepare(&self) -> Result<Vec<Prepared>> {
        data::prepare_all(&self.request()?, &[1.0], &|_| {})
    }

    /// Whether the user sets or sweeps a key for this model.
    pub fn is_given(&self, model: &str, key: &str) -> bool {
        // The rates to try are Adagrad's.
        let has_other_rates = || ["optimizer", "protocol"].iter().any(|key| self.is_given(model, key));
        self.given.get("train").is_some_and(|shared| has_key(shared, key))
            || self.is_given_to(model, key)
            || (key == "learning_rate" && has_other_rates())
    }

    /// Whether the user sets or sweeps a key in this model's own table.
    pub fn is_given_to(&self, model: &str, key: &str) -> bool {
        self.given.get("models").is_some_and(|models| has_key(&models[model], key))
    }

    /// Drops what the user has set for a model that is left out.
    pub fn forget(&mut self, model: &str) {
        self.overrides.retain(|assignment| !assignment.trim_start().starts_with(&format!("models.{model}.")));
    }

    /// A kind's search, without the keys that are the user's. `statistics` are the values of `use_statistics`.
    pub fn contender(&self, kind: &Registered, recipe: &Recipe, statistics: &[&str]) -> Contender {
        let mut ladders = recipe.ladders(kind, statistics);
        let has_points = self.is_given(kind.name, "points");
        ladders.retain(|ladder| !has_points && !self.is_given(kind.name, ladder.key));
        let mut fixed = to_settings(&json!({ "kind": kind.name }));
        fixed.extend(recipe.fixed(kind).into_iter().filter(|(key, _)| !self.is_given(kind.name, key)));
        Contender::new(kind.name, fixed, ladders)
    }

    /// The whole experiment, with these tables under `[models]`.
    pub fn experiment(&self, data: &[Prepared], recipe: &Recipe, models: Settings) -> Result<Experiment> {
        let (mut columns, unset) = (to_settings(&self.columns), to_settings(&ColumnSpec::default()));
        columns.retain(|key, value| unset[key] != *value);
        let tables = json!({
            "title": format!("Models compared on {}", data[0].dataset.summary.name),
            "notes": Some(&self.notes).filter(|notes| !notes.is_empty()),
            "data": self.given["data"],
            "columns": columns,
            "train": recipe.train,
            "models": models,
        });
        let source = Source::parse(&self.file, render::toml(&to_settings(&tables)), &self.overrides)?;
        Experiment::new(source, self.registry, self.data_dir.clone())
    }
}
