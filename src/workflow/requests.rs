//! From overrides, an experiment file or a results folder to a request for data.

use std::path::Path;

use anyhow::Result;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::data::{DataSpec, Request};
use crate::experiment::source::{Source, suggestion};
use crate::sweep::Results;

/// The request of a source's `[data]` and `[columns]`.
pub fn request_of(source: &Source) -> Result<Request> {
    let (data, columns) =
        (source.typed::<DataSpec>(&["data"]), source.typed(&["columns"]).unwrap_or_default());
    for (path, message) in data.iter().flat_map(|data| data.mistakes(&columns)) {
        source.mistake(&path.iter().map(String::as_str).collect_vec(), message);
    }
    source.finish()?;
    let base = source.path.parent().unwrap_or(Path::new("")).to_owned();
    Ok(Request { data: data.unwrap_or_default(), columns, base, ..Request::default() })
}

/// A `[data]` table under `--set` overrides.
pub fn source_with(data: Value, overrides: &[String]) -> Result<Source> {
    Source::parse(Path::new("the command line"), toml::to_string(&json!({ "data": data }))?, overrides)
}

/// The request of a `[data]` table under `--set` overrides, which must be of `[data]` or `[columns]`.
pub fn request_with(data: Value, overrides: &[String]) -> Result<Request> {
    let (source, tables) = (source_with(data, overrides)?, ["data", "columns"]);
    for key in source.root.keys().filter(|key| !tables.contains(&key.as_str())) {
        source.mistake(&[key], format!("this command has no use for `{key}`; {}", suggestion(key, tables)));
    }
    request_of(&source)
}

/// The experiment that a results folder was made from, under `--set` overrides.
pub fn stored_source(results: &Results, overrides: &[String]) -> Result<Source> {
    let mut source = Source::stored(&results.run.experiment)?.with_overrides(overrides)?;
    // Paths start at the experiment file. Format 1 does not say where that was.
    if let Some(file) = results.run.inputs.last().filter(|path| path.ends_with(".toml")) {
        source.path = results.folder.root().join(file);
    }
    Ok(source)
}

/// The request that a results folder was made from.
pub fn stored_request(results: &Results) -> Result<Request> {
    request_of(&stored_source(results, &[])?)
}
