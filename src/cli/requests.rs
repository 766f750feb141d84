//! From arguments, an experiment file or a results folder to a request for data.

use std::path::Path;

use anyhow::Result;
use clap::Args;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::data::{DataSpec, Request, known};
use crate::experiment::source::{Source, suggestion};
use crate::sweep::Results;

/// For each training row of a log.
const NEGATIVES: u32 = 16;

#[derive(Args, Debug)]
pub struct TableArguments {
    /// A table or libFM file, a folder of parts, a pattern in quotes, or a known data set
    pub data: String,
    /// The column to predict: its name, or its number from 1
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// In a log of positive rows, the column of users. The task is then to rank items for them
    #[arg(long, value_name = "COLUMN", requires = "item", conflicts_with = "label")]
    user: Option<String>,
    /// The column of items to rank
    #[arg(long, value_name = "COLUMN", requires = "user")]
    item: Option<String>,
    /// The column of times. Each user's last row then tests, and the one before it validates
    #[arg(long, value_name = "COLUMN", requires = "user", conflicts_with = "test")]
    timestamp: Option<String>,
    /// The test rows; DATA is then for training [default: a tenth of DATA]
    #[arg(long, value_name = "FILE")]
    test: Option<String>,
    /// The validation rows [default: a tenth of DATA]
    #[arg(long, value_name = "FILE", requires = "test")]
    valid: Option<String>,
}

impl TableArguments {
    /// The `[data]` table that these arguments stand for, with each path as `spell` gives it.
    pub fn to_table(&self, spell: impl Fn(&str) -> Result<String>) -> Result<Value> {
        let mut table = match &self.test {
            None if known::find(&self.data).is_ok() && !Path::new(&self.data).is_file() => {
                json!({ "name": self.data })
            }
            None => json!({ "path": spell(&self.data)? }),
            Some(_) => json!({ "train": spell(&self.data)? }),
        };
        for (key, path) in [("valid", &self.valid), ("test", &self.test)] {
            if let Some(path) = path {
                table[key] = spell(path)?.into();
            }
        }
        if let Some(label) = &self.label {
            table["label"] = label.as_str().into();
        }
        if let (Some(user), Some(item)) = (&self.user, &self.item) {
            table["negatives"] =
                json!({ "user": user, "item": item, "count": NEGATIVES, "candidates": "all" });
        }
        if let Some(time) = &self.timestamp {
            table["split_last"] = time.as_str().into();
        }
        Ok(table)
    }
}

/// The request of a source's `[data]` and `[columns]`.
pub fn request_of(source: &Source) -> Result<Request> {
    let (data, columns) =
        (source.typed::<DataSpec>(&["data"]), source.typed(&["columns"]).unwrap_or_default());
    for (path, message) in data.iter().flat_map(|data| data.mistakes(&columns)) {
        source.mistake(&path.iter().map(String::as_str).collect_vec(), message);
    }
    source.finish()?;
    Ok(Request { data: data.unwrap_or_default(), columns, ..Request::default() })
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

/// The request that a results folder was made from.
pub fn stored_request(results: &Results) -> Result<Request> {
    // Paths start at the experiment file. Format 1 does not say where that was.
    let file = results.run.inputs.last().filter(|path| path.ends_with(".toml"));
    let folder = file.and_then(|file| Path::new(file).parent());
    let base = folder.map(|folder| results.folder.root().join(folder)).unwrap_or_default();
    Ok(Request { base, ..request_of(&Source::stored(&results.run.experiment)?)? })
}
