//! `repro compare`: write an experiment that suits a table, and run it.

mod budget;
mod contender;
mod draft;
mod naming;
mod probes;
mod recipe;
mod render;
mod rounds;
mod search;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use itertools::Itertools;
use serde_json::{Value, json};

use super::messages::{note, show};
use super::options::{RunArguments, RunOptions, positive};
use super::requests::{TableArguments, request_of, source_with};
use super::{run, steps};
use crate::data::{Prepared, Survey};
use crate::experiment::Experiment;
use crate::experiment::source::suggestion;
use crate::models::{Registered, Registry};
use crate::report::terminal;
use crate::sweep::{Access, Folder};
use crate::text::plain;
use budget::Budget;
use draft::Draft;
use probes::Prober;
use rounds::{Interrupted, Rounds};
use search::Search;

/// With fewer validation rows than this, folds take their place.
const FEW_VALIDATION_ROWS: usize = 500;
const FOLDS: u32 = 5;

/// Tune and rank models and their ensemble on a table, with no experiment file
///
/// The task and the columns' kinds are inferred. The experiment that it runs is written into the results
/// folder, to be edited and given to `repro run`.
#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  repro compare clicks.csv --label click\n  \
                        repro compare views.csv --user user --item item --timestamp time\n  \
                        repro compare ua.base --test ua.test --label 3 --set columns.ignore=[4]")]
pub struct CompareArguments {
    #[command(flatten)]
    table: TableArguments,
    /// The kinds of model to compare (see `repro models`)
    #[arg(long, value_name = "KINDS", value_delimiter = ',', default_value = "lr,fm,fnn,pnn,deepfm,nfm,afm")]
    models: Vec<String>,
    /// About how long the search may take [default: it grows with the table]
    #[arg(long, value_name = "N", value_parser = positive, conflicts_with = "slurm")]
    minutes: Option<f64>,
    #[command(flatten)]
    options: RunOptions,
}

pub fn execute(registry: &Registry, arguments: &CompareArguments) -> Result<ExitCode> {
    let began = Instant::now();
    let CompareArguments { table, options, .. } = arguments;
    let kinds = named_kinds(registry, &arguments.models)?;
    let mut given = source_with(table.to_table(|path| Ok(path.to_owned()))?, &options.set)?;
    let columns = request_of(&given)?.columns;
    given.root["data"] = with_absolute_paths(given.root["data"].take())?;
    let (name, folder) = naming::choose(&table.data, &given.root["data"], options)?;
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
        registry,
        file: file.clone(),
        data_dir: options.data_dir.clone(),
        given: given.root,
        overrides: options.set.iter().filter(is_pending).cloned().collect(),
        columns,
        notes: Vec::new(),
    };
    let is_shared = |model: &&str| draft.is_given(model, "train_share");
    let models =
        draft.given.get("models").and_then(Value::as_object).into_iter().flat_map(|models| models.keys());
    ensure!(
        !models.map(String::as_str).chain([""]).any(|model| is_shared(&model)),
        "`compare` tunes on all training rows; set train_share in the file that it writes, and give that to `repro run`"
    );
    note(&plain(&format!("Reading {}", table.data)));
    find_time(&mut draft)?;
    let survey = draft.request()?.survey(&note)?;
    survey.notes.iter().for_each(|remark| note(&plain(remark)));
    (draft.columns, draft.notes) = (survey.columns.clone(), survey.notes.clone());
    let budget =
        Budget::new(&survey, &draft.request()?.data, arguments.minutes, began, options.machine().jobs());
    let experiment = match search(draft, survey, &kinds, &budget, options, &folder) {
        Err(error) if error.is::<Interrupted>() => {
            note(&error.to_string());
            return Ok(ExitCode::from(130));
        }
        found => found?,
    };

    let remarks = experiment.outputs.notes.clone();
    let text = render::sealed(&render::toml(&experiment.source.root));
    let options = RunOptions { out: Some(folder.root().to_owned()), set: Vec::new(), ..options.clone() };
    if options.dry_run && folder.run_file().exists() {
        note(&format!("{} stays as it is, since it says how the folder's results were made", file.display()));
        let mut draft = tempfile::NamedTempFile::new()?;
        draft.write_all(text.as_bytes())?;
        return run::execute(
            registry,
            &RunArguments { file: draft.path().into(), only: None, check: false, options },
        );
    }
    folder.write(&file_name, text.as_bytes())?;
    let status =
        run::execute(registry, &RunArguments { file: file.clone(), only: None, check: false, options })?;
    remarks.iter().for_each(|remark| show(&terminal::wrapped(&plain(remark))));
    let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).map(String::from);
    show(&format!(
        "To go on, edit and run:\n  repro run {} --out {}",
        quoted(&file)?,
        quoted(folder.root())?
    ));
    Ok(status)
}

/// Splits a log by its one column of times, unless the user has said how to split it.
fn find_time(draft: &mut Draft) -> Result<()> {
    let request = draft.request()?;
    let is_ours = ["split_last", "split", "split_time", "split_group"]
        .iter()
        .all(|key| draft.given["data"][key].is_null());
    if !(is_ours && request.data.is_ranking() && request.data.is_unsplit()) {
        return Ok(());
    }
    if let [time] = &request.inspect(&note)?.explicit.timestamp[..] {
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

/// Trains what it needs to choose the experiment. For a dry run or a cluster, it plans grids and trains nothing.
fn search(
    mut draft: Draft,
    survey: Survey,
    kinds: &[&Registered],
    budget: &Budget,
    options: &RunOptions,
    folder: &Folder,
) -> Result<Experiment> {
    let is_adaptive = !options.dry_run && !options.slurm;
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
    let machine = options.machine();
    let memory = if is_adaptive { machine.memory_of_a_trial()? } else { machine.memory.unwrap_or(u64::MAX) };
    let mut rounds = Rounds::new(draft.registry, machine);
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
    search.enter(kinds, &uses, memory)?.iter().for_each(|reason| note(&plain(reason)));
    if lock.is_some() {
        note("Tuning the models");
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
