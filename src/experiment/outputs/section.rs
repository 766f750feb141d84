//! One table of the file, read key by key so that one mistake does not hide the next.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::selection::{self, Selection, Unmatched};
use super::{Measure, setting};
use crate::data::Task;
use crate::experiment::PlannedTrial;
use crate::experiment::forms::key_names;
use crate::experiment::source::Source;

#[derive(Clone)]
pub struct Section<'a> {
    pub source: &'a Source,
    pub plan: &'a [PlannedTrial],
    path: Vec<String>,
    /// The table that supplies the keys which this one lacks.
    parent: Option<Vec<String>>,
}

impl<'a> Section<'a> {
    pub fn root(source: &'a Source, plan: &'a [PlannedTrial]) -> Self {
        Self { source, plan, path: Vec::new(), parent: None }
    }

    fn path_to<'k>(&'k self, key: &'k str) -> Vec<&'k str> {
        let within = |table: &'k Vec<String>| table.iter().map(String::as_str).chain([key]).collect_vec();
        let is_there = |path: &Vec<&str>| self.source.get(path).is_some();
        let own = within(&self.path);
        if is_there(&own) { own } else { self.parent.as_ref().map(within).filter(is_there).unwrap_or(own) }
    }

    /// The table or list under `key`.
    fn enter(&self, key: &str) -> Self {
        Self { path: self.path_to(key).into_iter().map(str::to_owned).collect(), parent: None, ..*self }
    }

    /// The table under `key`, which may be absent.
    pub fn table(&self, key: &str) -> Self {
        if self.raw(key).is_some_and(|value| !value.is_object()) {
            self.mistake(key, "expected a table");
        }
        self.enter(key)
    }

    /// The same table, with `parent`'s keys as its defaults.
    pub fn inheriting(self, parent: &Self) -> Self {
        Self { parent: Some(parent.path.clone()), ..self }
    }

    /// The index and key of each item under `key`, which holds one item or a list.
    pub fn items(&self, key: &str) -> Vec<(Self, String)> {
        match self.raw(key) {
            None => Vec::new(),
            Some(Value::Array(items)) => {
                (0..items.len()).map(|at| (self.enter(key), at.to_string())).collect()
            }
            Some(_) => vec![(self.clone(), key.to_owned())],
        }
    }

    pub fn keys(&self) -> Vec<String> {
        let table = self.source.get(&self.path.iter().map(String::as_str).collect_vec());
        table.and_then(Value::as_object).into_iter().flat_map(Map::keys).cloned().collect()
    }

    /// Records every key that `T` lacks.
    pub fn allow<T: JsonSchema>(&self) {
        self.allow_only(&key_names::<T>());
    }

    pub fn allow_only(&self, valid: &[String]) {
        self.source.allow(&self.path.iter().map(String::as_str).collect_vec(), valid);
    }

    pub fn raw(&self, key: &str) -> Option<&'a Value> {
        self.source.get(&self.path_to(key))
    }

    pub fn has(&self, key: &str) -> bool {
        self.raw(key).is_some()
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        self.source.typed(&self.path_to(key))
    }

    /// One `T` or a list of them.
    pub fn list<T: DeserializeOwned>(&self, key: &str) -> Option<Vec<T>> {
        self.has(key).then(|| self.items(key).iter().filter_map(|(section, key)| section.get(key)).collect())
    }

    pub fn mistake(&self, key: &str, message: impl AsRef<str>) {
        self.source.mistake(&self.path_to(key), message);
    }

    /// Records why nothing matches, unless `--set` may have removed the value: short runs must stay possible.
    pub fn unmatched(&self, key: &str, why: Unmatched) {
        let is_set = why.key.is_some_and(|key| self.source.overrides_key(selection::underlying(&key)));
        // With no trials, the mistake lies in the models, and is reported there.
        if !is_set && !self.plan.is_empty() {
            self.mistake(key, why.message);
        }
    }

    /// The trials that the selector under `key` names.
    pub fn selection(&self, key: &str) -> Option<Selection> {
        Some(self.select(key, &self.get::<String>(key)?))
    }

    /// The trials that `selector` names, with any mistake recorded at `key`.
    pub fn select(&self, key: &str, selector: &str) -> Selection {
        Selection::parse(selector, self.plan).map_err(|why| self.unmatched(key, why)).unwrap_or_default()
    }

    /// The name under `key`, if it is a setting of one of these trials.
    pub fn setting_key(&self, key: &str, among: &Selection) -> Option<String> {
        let name: String = self.get(key)?;
        if among.trials.is_empty() || among.plans(self.plan).any(|trial| setting(trial, &name).is_some()) {
            return Some(name);
        }
        self.mistake(key, among.unknown_key(&name, self.plan));
        None
    }

    /// The measures under `key`, less those that the task cannot have.
    pub fn measures(&self, key: &str) -> Option<Vec<Measure>> {
        let task =
            self.source.get(&["data", "task"]).and_then(|task| serde_json::from_value(task.clone()).ok());
        let is_ranking =
            self.plan.iter().any(|trial| trial.is_built() && trial.monitor(Task::Binary).cutoff().is_some());
        let mut measures: Vec<Measure> = self.list(key)?;
        measures.retain(|measure| {
            let applies = measure.applies_to(task, is_ranking);
            if !applies {
                let task = match task {
                    _ if is_ranking => "a ranking task",
                    Some(Task::Binary) => "a binary task",
                    Some(Task::Regression) => "a regression task",
                    None => "a task without data.split_last or data.negatives.candidates",
                };
                self.mistake(key, format!("{task} has no {}", measure.title()));
            }
            applies
        });
        Some(measures).filter(|measures| !measures.is_empty())
    }
}
