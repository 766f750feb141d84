//! `repro compare`: write an experiment that suits a table, and run it.

mod naming;
mod recipe;
mod render;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::data::{TableArguments, request_of, source_with};
use super::note;
use super::run::{self, RunArguments, RunOptions};
use crate::data;
use crate::experiment::Experiment;
use crate::experiment::source::Source;
use crate::models::{Registry, to_settings};
use crate::report::text::plain;

/// Tune and rank the seven models on a table, with no experiment file
///
/// The task and the columns' kinds are inferred. The experiment that it runs is written into the results
/// folder, to be edited and given to `repro run`.
#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  repro compare clicks.csv --label click\n  \
                        repro compare ua.base --test ua.test --label 3 --set columns.ignore=[4]")]
pub struct CompareArguments {
    #[command(flatten)]
    table: TableArguments,
    #[command(flatten)]
    options: RunOptions,
}

pub fn execute(registry: &Registry, arguments: &CompareArguments) -> Result<ExitCode> {
    let CompareArguments { table, options } = arguments;
    let mut given = source_with(table.to_table(|path| Ok(path.to_owned()))?, &options.set)?;
    let mut request = request_of(&given)?;
    given.root["data"] = with_absolute_paths(given.root["data"].take())?;
    let (name, folder) = naming::choose(&table.data, &given.root["data"], options)?;
    let file_name = format!("{name}.toml");
    let file = folder.root().join(&file_name);
    ensure!(
        std::fs::read_to_string(&file).ok().is_none_or(|text| render::is_unedited(&text)),
        "{} has been edited, and `compare` will not replace it; run it with `repro run`, or choose another --out",
        file.display()
    );

    request.data = serde_json::from_value(given.root["data"].clone())?;
    (request.base, request.data_dir) = (std::path::absolute(folder.root())?, options.data_dir.clone());
    let prepared = data::prepare(&request, &note)?;
    let request = prepared.make_explicit(&request)?;
    let dataset = prepared.dataset;
    let mut remarks = prepared.inspection.map(|inspection| inspection.notes).unwrap_or_default();
    remarks.iter().for_each(|remark| note(&plain(remark)));
    if let Err(cause) = &dataset.schema.fields {
        remarks.push(format!("FNN, PNN and DeepFM are left out: {cause}."));
        note(&remarks[remarks.len() - 1]);
    }

    // The user's `--set` goes over the recipe, and the file then holds what really runs.
    let recipe = recipe::for_data(&dataset, given.root.get("train"));
    let title = format!("Models compared on {}", dataset.summary.name);
    let (mut columns, unset) = (to_settings(&request.columns), to_settings(&data::ColumnSpec::default()));
    columns.retain(|key, value| unset[key] != *value);
    let mut draft = json!({
        "title": title,
        "notes": remarks,
        "data": given.root["data"],
        "columns": columns,
        "train": recipe["train"],
        "models": recipe["models"],
    });
    if remarks.is_empty() {
        draft["notes"].take();
    }
    let is_pending = |set: &&String| {
        !["data", "columns"].contains(&set.split(['.', '=']).next().unwrap_or_default().trim())
    };
    let pending: Vec<String> = options.set.iter().filter(is_pending).cloned().collect();
    let source = Source::parse(&file, render::toml(&to_settings(&draft)), &pending)?;
    let experiment = Experiment::new(source, registry, options.data_dir.clone())?;
    let text = render::sealed(&render::toml(&experiment.source.root));
    let options = RunOptions { out: Some(folder.root().to_owned()), set: Vec::new(), ..options.clone() };
    if options.dry_run && folder.run_file().exists() {
        // The folder's own file says how its results were made.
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
    remarks.iter().for_each(|remark| super::show(&plain(remark)));
    let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).map(String::from);
    super::show(&format!(
        "To go on, edit and run: repro run {} --out {}",
        quoted(&file)?,
        quoted(folder.root())?
    ));
    Ok(status)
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
