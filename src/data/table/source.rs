//! One file of a table, as a stream of polars data frames whose columns are all text.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use polars::prelude::StringChunked;
use serde::{Deserialize, Serialize};

use super::delimited::Delimited;
use super::parquet::Parquet;
use crate::data::spec::JoinSpec;
use crate::data::{DataSpec, Format, inputs};

const MOST_COLUMNS: usize = 10_000;

/// How a file is written, as far as the user has said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub format: Option<Format>,
    pub encoding: Option<String>,
    pub separator: Option<String>,
    pub header: Option<bool>,
    pub names: Option<Vec<String>>,
}

impl From<&DataSpec> for Reading {
    fn from(data: &DataSpec) -> Self {
        let DataSpec { format, encoding, separator, header, names, .. } = data.clone();
        Self { format, encoding, separator, header, names }
    }
}

impl From<&JoinSpec> for Reading {
    fn from(side: &JoinSpec) -> Self {
        let JoinSpec { encoding, separator, header, names, .. } = side.clone();
        Self { format: None, encoding, separator, header, names }
    }
}

/// What a file itself says about a column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hint {
    #[default]
    None,
    Category,
    Number,
    /// Several values with this between them.
    List(char),
    /// A vector, a structure or raw bytes.
    Unusable,
}

/// A name without RecBole's type, as in `user_id:token`, and that type.
pub fn untyped(name: &str) -> (&str, Hint) {
    match name.rsplit_once(':') {
        Some((name, "token")) => (name, Hint::Category),
        Some((name, "float")) => (name, Hint::Number),
        Some((name, "token_seq")) => (name, Hint::List(' ')),
        Some((name, "float_seq")) => (name, Hint::Unusable),
        _ => (name, Hint::None),
    }
}

/// Some consecutive rows.
pub struct Batch {
    pub columns: Vec<StringChunked>,
    /// Each row's line; in Parquet, its number.
    pub lines: Vec<u64>,
}

enum Reader {
    Delimited(Box<Delimited>),
    Parquet(Parquet),
}

pub struct Source {
    /// The file, as messages name it.
    pub file: String,
    /// A column without a name has its number.
    pub names: Vec<String>,
    pub hints: Vec<Hint>,
    /// Whether the file has names of its own.
    pub has_header: bool,
    reader: Reader,
}

impl Source {
    /// `expected` are names that the header, if there is one, is likely to hold.
    pub fn open(path: &Path, reading: &Reading, expected: &[String]) -> Result<Self> {
        let file = path.display().to_string();
        let detect = || inputs::detect_format(path, reading.encoding.as_deref());
        let (reader, header, width) = match reading.format.map_or_else(detect, Ok)? {
            Format::Csv => {
                let expected = [expected, reading.names.as_deref().unwrap_or_default()].concat();
                let table = Delimited::open(path, reading, &expected)?;
                let typed = |name: &String| (untyped(name).0.to_owned(), untyped(name).1);
                let header = table.dialect.header.as_ref().map(|names| names.iter().map(typed).collect_vec());
                let width = table.dialect.width;
                (Reader::Delimited(Box::new(table)), header, width)
            }
            Format::Parquet => {
                let (table, header) = Parquet::open(path)?;
                let width = header.len();
                (Reader::Parquet(table), Some(header), width)
            }
            Format::Libfm | Format::Libffm => {
                bail!(
                    "{file} is libFM or libFFM text, and a table is needed; if it is one, set format = \"csv\""
                )
            }
        };
        ensure!(width <= MOST_COLUMNS, "{file} has {width} columns, and the limit is {MOST_COLUMNS}");
        let has_header = header.is_some();
        let (mut names, hints): (Vec<_>, Vec<_>) =
            header.unwrap_or_else(|| vec![Default::default(); width]).into_iter().unzip();
        if let Some(given) = &reading.names {
            ensure!(given.len() == width, "{file} has {width} columns, and `names` has {}", given.len());
            // A header that has these names already may have them in another order.
            if !given.iter().all(|name| names.contains(name)) {
                names.clone_from(given);
            }
        }
        for (number, name) in (1..).zip(&mut names).filter(|(_, name)| name.is_empty()) {
            *name = format!("{number}");
        }
        if let Some(name) = names.iter().duplicates().next() {
            bail!("{file} has two columns named `{name}`; rename one, or name them all with `names`");
        }
        Ok(Self { file, names, hints, has_header, reader })
    }

    /// The next rows of the columns at these ascending positions.
    pub fn next_batch(&mut self, positions: &[usize]) -> Result<Option<Batch>> {
        match &mut self.reader {
            Reader::Delimited(table) => table.next_batch(positions),
            Reader::Parquet(table) => table.next_batch(positions),
        }
    }

    /// Whether the file is from a place where `1.234` may be over a thousand.
    pub fn has_semicolons(&self) -> bool {
        matches!(&self.reader, Reader::Delimited(table) if table.dialect.separator == ";")
    }

    /// What was passed over so far.
    pub fn skipped(&self) -> Vec<String> {
        match &self.reader {
            Reader::Delimited(table) => table.skipped(),
            Reader::Parquet(_) => Vec::new(),
        }
    }
}
