//! Finding an experiment that suits a table.

mod budget;
mod contender;
mod draft;
mod naming;
mod probes;
mod recipe;
mod render;
mod rounds;
mod search;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use itertools::Itertools;
use serde_json::{Value, json};

use super::observer::Observer;
use super::requests::{request_of, source_with};
use super::steps;
use crate::data::{Prepared, Survey};
use crate::experiment::Experiment;
use crate::experiment::source::suggestion;
use crate::models::{Registered, Registry};

use crate::sweep::{Access, Folder, Machine};
use crate::text::plain;
use budget::Budget;
use draft::Draft;
use probes::Prober;
pub use rounds::Interrupted;
use rounds::Rounds;
use search::Search;

/// With fewer validation rows than this, folds take their place.
const FEW_VALIDATION_ROWS: usize = 500;
const FOLDS: u32 = 5;

/// A table, and the models to compare on it.
pub struct Comparison<'a> {
    pub registry: &'a Registry,
    pub observer: &'a dyn Observer,
    /// The data, as the user named it.
    pub name: &'a str,
    /// The experiment's `[data]`.
    pub table: Value,
    pub kinds: &'a [String],
    pub minutes: Option<f64>,
    pub overrides: &'a [String],
    pub out: Option<&'a Path>,
    pub data_dir: Option<PathBuf>,
    pub machine: Machine,
    /// Whether it may train in order to choose. Otherwise it plans grids.
    pub is_adaptive: bool,
}

/// The experiment that a comparison has arrived at.
pub struct Found {
    pub folder: Folder,
    file_name: String,
    pub text: String,
    pub remarks: Vec<String>,
}

impl Found {
    pub fn file(&self) -> PathBuf {
        self.folder.root().join(&self.file_name)
    }

    pub fn save(&self) -> Result<()> {
        self.folder.write(&self.file_name, self.text.as_bytes())
    }
}

impl Comparison<'_> {
    /// Fails with [`Interrupted`] if it is asked to stop.
    pub fn find_experiment(&self) -> Result<Found> {
        let began = Instant::now();
        let note = |text: &str| self.observer.note(text);
        let kinds = named_kinds(self.registry, self.kinds)?;
        let mut given = source_with(self.table.clone(), self.overrides)?;
        let columns = request_of(&given)?.columns;
        given.root["data"] = with_absolute_paths(given.root["data"].take())?;
        let (name, folder) = naming::choose(self.name, &given.root["data"], self.out, &note)?;
        let file_name = format!("{name}.toml");
        let file = folder.root().join(&file_name);
        ensure!(
            std::fs::read_to_string(&file).ok().is_none_or(|text| render::is_unedited(&text)),
            "{} has been edited, and `compare` will not replace it; run it with `repro run`, or choose another --out",
            file.display()
        );

        let is_pending = |set: &&String| {
            !["data", "columns"].contains(&set.split(['.', '=']).next().unwrap_or_default().trim())
        };
        let mut draft = Draft {
            registry: self.registry,
            file,
            data_dir: self.data_dir.clone(),
            given: given.root,
            overrides: self.overrides.iter().filter(is_pending).cloned().collect(),
            columns,
            notes: Vec::new(),
        };
        require_all_rows(&draft)?;
        note(&plain(&format!("Reading {}", self.name)));
        find_time(&mut draft, &note)?;
        let survey = draft.request()?.survey(&note)?;
        survey.notes.iter().for_each(|remark| note(&plain(remark)));
        draft.columns = survey.columns.clone();
        draft.notes = survey.notes.clone();
        let budget = Budget::new(&survey, &draft.request()?.data, self.minutes, began, self.machine.jobs());
        let experiment = search(self, draft, survey, &kinds, &budget, &folder)?;
        let text = render::sealed(&render::toml(&experiment.source.root));
        Ok(Found { folder, file_name, text, remarks: experiment.outputs.notes })
    }
}

fn require_all_rows(draft: &Draft) -> Result<()> {
    let models =
        draft.given.get("models").and_then(Value::as_object).into_iter().flat_map(|models| models.keys());
    ensure!(
        !models.map(String::as_str).chain([""]).any(|model| draft.is_given(model, "train_share")),
        "`compare` tunes on all training rows; set train_share in the file that it writes, and give that to `repro run`"
    );
    Ok(())
}

/// Splits a log by its one column of times, unless the user has said how to split it.
fn find_time(draft: &mut Draft, note: &dyn Fn(&str)) -> Result<()> {
    let request = draft.request()?;
    let is_ours = ["split_last", "split", "split_time", "split_group"]
        .iter()
        .all(|key| draft.given["data"][key].is_null());
    if !(is_ours && request.data.is_ranking() && request.data.is_unsplit()) {
        return Ok(());
    }
    if let [time] = &request.inspect(note)?.explicit.timestamp[..] {
        note(&plain(&format!("Taking `{time}` for --timestamp, so each user's last row tests")));
        draft.given["data"]["split_last"] = time.0.as_str().into();
    }
    Ok(())
}

fn named_kinds<'a>(registry: &'a Registry, names: &[String]) -> Result<Vec<&'a Registered>> {
    let trained = || registry.kinds().iter().filter(|kind| !kind.is_floor);
    let find = |name: &String| {
        trained().find(|kind| kind.name.eq_ignore_ascii_case(name.trim())).with_context(|| {
            format!("--models: unknown kind `{name}`; {}", suggestion(name, trained().map(|kind| kind.name)))
        })
    };
    let kinds: Vec<&Registered> = names.iter().map(find).try_collect()?;
    Ok(kinds.into_iter().unique_by(|kind| kind.name).collect())
}

/// Encodes the data. A small table gets folds, unless the user has said which rows validate.
fn prepare(draft: &mut Draft, survey: &Survey) -> Result<Vec<Prepared>> {
    let data = &draft.given["data"];
    let is_ours = ["name", "valid", "valid_share", "split", "split_time", "folds"]
        .iter()
        .all(|key| data[key].is_null());
    if is_ours && !draft.request()?.data.is_ranking() && survey.rows[1] < FEW_VALIDATION_ROWS {
        let mut folded = draft.clone();
        if !data["path"].is_null() {
            folded.given["data"]["split"] = json!([0.8, 0.1, 0.1]);
        }
        folded.given["data"]["folds"] = FOLDS.into();
        // A rare class, or a few groups, may not reach every fold.
        if let Ok(folds) = folded.prepare() {
            *draft = folded;
            return Ok(folds);
        }
    }
    draft.prepare()
}

/// Trains what it needs to choose the experiment.
fn search(
    comparison: &Comparison,
    mut draft: Draft,
    survey: Survey,
    kinds: &[&Registered],
    budget: &Budget,
    folder: &Folder,
) -> Result<Experiment> {
    let &Comparison { observer, is_adaptive, .. } = comparison;
    let has_own_statistics =
        draft.given.get("columns").is_some_and(|columns| !columns["statistics"].is_null());
    let suggested = if has_own_statistics || draft.is_given("", "use_statistics") {
        Vec::new()
    } else {
        survey.statistics.clone()
    };
    if !is_adaptive {
        draft.columns.statistics.extend(suggested.clone());
    }
    let mut data = prepare(&mut draft, &survey)?;
    let machine = comparison.machine.clone();
    let memory = if is_adaptive { machine.memory_of_a_trial()? } else { machine.memory.unwrap_or(u64::MAX) };
    let mut rounds = Rounds::new(draft.registry, observer, machine);
    let mut uses = if draft.columns.statistics.is_empty() { Vec::new() } else { vec!["beside", "no"] };
    let mut lock = None;
    if is_adaptive {
        // Mistakes show before any training.
        let mut first = Search::new(draft.clone(), &data, &mut rounds, budget);
        first.enter(kinds, &uses, memory)?;
        first.check(memory)?;
        steps::take_folder(folder, &data[0].sources)?;
        lock = Some(folder.lock(Access::Exclusive)?);
        let chosen = Prober { rounds: &mut rounds, budget }.choose(&mut draft, &mut data, suggested)?;
        uses = if chosen.is_empty() { uses } else { chosen };
    }
    let mut search = Search::new(draft, &data, &mut rounds, budget);
    search.enter(kinds, &uses, memory)?.iter().for_each(|reason| observer.note(&plain(reason)));
    if lock.is_some() {
        observer.note("Tuning the models");
        search.tune(folder)?;
    } else {
        search.plan_grids();
    }
    search.whole_experiment()
}

/// The experiment file lies in the results folder, and the command line's paths start in the working one.
fn with_absolute_paths(mut data: Value) -> Result<Value> {
    fn resolve(paths: &mut Value) -> Result<()> {
        match paths {
            Value::String(path) => *path = std::path::absolute(&path)?.to_string_lossy().into_owned(),
            Value::Array(all) => all.iter_mut().try_for_each(resolve)?,
            Value::Object(side) => side.get_mut("path").into_iter().try_for_each(resolve)?,
            _ => {}
        }
        Ok(())
    }
    for key in ["path", "train", "valid", "test", "join"] {
        data.get_mut(key).into_iter().try_for_each(resolve)?;
    }
    Ok(data)
}
