//! JSON Lines: an object on each line, whose keys are the columns.

use std::borrow::Cow;
use std::io::Cursor;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use polars::prelude::{Column, DataFrame, DataType, JsonFormat, JsonReader, SerReader};
use regex::{Captures, Regex};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::frame::{Batch, Reader, guarded};
use super::lines::Lines;
use super::origins::excerpt;
use super::settings::ReadSettings;

const BATCH_BYTES: usize = 4 << 20;

/// A string; or outside one, what Python writes for a number that JSON lacks, or an id too long for an integer.
static NOT_PORTABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|(?<word>NaN|-?Infinity)|[\d.]*\.[\deE+-]*|(?<long>-?\d{19,})"#)
        .expect("a valid pattern")
});
static MAY_NOT_BE_PORTABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"NaN|Infinity|[^.0-9][0-9]{19}").expect("a valid pattern"));

pub struct JsonLines {
    lines: Lines,
    /// Of all lines, since writers leave out a key whose value is null.
    pub keys: IndexSet<String>,
}

impl JsonLines {
    pub fn open(path: &Path, settings: &ReadSettings, most_keys: usize) -> Result<Self> {
        let mut lines = Lines::open(path, settings)?;
        let mut keys = IndexSet::new();
        while keys.len() <= most_keys && next_object(&mut lines)? {
            let object: IndexMap<String, IgnoredAny> =
                serde_json::from_str(&portable(&lines.line)).map_err(|error| {
                    anyhow!(
                        "{}: this line is not one JSON object, from character {} on",
                        lines.origin(),
                        error.column()
                    )
                })?;
            keys.extend(object.into_keys());
        }
        Ok(Self { lines: Lines::open(path, settings)?, keys })
    }
}

impl Reader for JsonLines {
    fn next_batch(&mut self, positions: &[usize]) -> Result<Option<Batch>> {
        let mut text = String::new();
        let mut lines = Vec::new();
        while text.len() < BATCH_BYTES && next_object(&mut self.lines)? {
            text.extend([portable(self.lines.line.trim()).as_ref(), "\n"]);
            lines.push(self.lines.number);
        }
        let Some(first) = lines.first() else { return Ok(None) };
        let reader = JsonReader::new(Cursor::new(text.as_bytes())).with_json_format(JsonFormat::JsonLines);
        let all = guarded(|| reader.infer_schema_len(None).finish()).with_context(|| {
            let key = mixed_key(&text).map_or("each key".to_owned(), |key| format!("`{}`", excerpt(&key)));
            format!(
                "{}:{first}: cannot read the lines from here on; give {key} values of one type",
                self.lines.file
            )
        })?;
        let column = |&position: &usize| {
            let key = &self.keys[position];
            all.column(key)
                .cloned()
                .unwrap_or_else(|_| Column::full_null(key.into(), lines.len(), &DataType::String))
        };
        let frame = DataFrame::new(lines.len(), positions.iter().map(column).collect())?;
        Ok(Some(Batch { frame, lines }))
    }
}

/// A key that has single values in some of these lines, and lists or objects in others.
fn mixed_key(text: &str) -> Option<String> {
    let objects = text.lines().filter_map(|line| serde_json::from_str::<Map<String, Value>>(line).ok());
    let filled = objects.flatten().filter(|(_, value)| !value.is_null());
    let shapes = filled.map(|(key, value)| (key, value.is_array(), value.is_object()));
    shapes.unique().map(|(key, ..)| key).duplicates().next()
}

/// Moves to the next line that is not blank.
fn next_object(lines: &mut Lines) -> Result<bool> {
    while lines.advance()? {
        if !lines.line.trim().is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn portable(line: &str) -> Cow<'_, str> {
    if !MAY_NOT_BE_PORTABLE.is_match(line) {
        return line.into();
    }
    NOT_PORTABLE.replace_all(line, |found: &Captures| match &found[0] {
        "NaN" => "null".to_owned(),
        text if found.name("word").or(found.name("long")).is_some() => format!("\"{text}\""),
        text => text.to_owned(),
    })
}
