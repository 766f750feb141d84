//! The one pass over a table's text. Each column becomes an array on disk: of numbers, or of codes into
//! its distinct strings. Splitting, fitting and encoding then work on those.

use std::sync::mpsc;

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use polars::prelude::StringChunked;
use rayon::prelude::*;
use tempfile::TempDir;

use super::dictionary::{Dictionary, Strings};
use super::numbers;
use super::scan::Table;
use crate::data::labels::truth;
use crate::data::places::Places;
use crate::data::spec::Decimal;
use crate::data::spill::Spill;
use crate::data::text::excerpt;
use crate::data::{Array, cache};

/// What to make of a column's cells.
#[derive(Clone, Debug, PartialEq)]
pub enum Parse {
    Text,
    /// NaN where there is none.
    Number(Decimal),
    Weight(Decimal),
    Label(Decimal),
    /// 1 for this label, and 0 for any other.
    Positive(String),
    /// A label, or NaN for a cell that is none.
    Lenient(Box<Parse>),
}

impl Parse {
    /// The cell's number, or what is wrong with it.
    #[inline]
    fn number(&self, cell: &str) -> Result<f32, &'static str> {
        let finite =
            |mark| numbers::parse(cell, mark).map(|number| number as f32).filter(|number| number.is_finite());
        match self {
            Self::Text => Ok(f32::NAN),
            Self::Number(mark) => numbers::parse(cell, *mark).map(|number| number as f32).ok_or(
                "is not a number, or has another decimal mark than the others; correct it, or list the column \
                 under columns.categorical",
            ),
            Self::Weight(mark) => finite(*mark).filter(|&weight| weight >= 0.0).ok_or("is not a weight of 0 or more"),
            Self::Label(mark) => finite(*mark).or_else(|| truth(cell)).ok_or(if numbers::is_missing(cell) {
                "means that the label is missing; fill it in, or remove the row"
            } else {
                "is not a label: a finite number, true or false. For other words, set data.positive to the one \
                 that counts as 1"
            }),
            Self::Positive(_) if cell.is_empty() => Err("means that the label is missing; fill it in, or remove the row"),
            Self::Positive(word) => {
                let number = |text| Self::Label(Decimal::Point).number(text).ok();
                let is_same = cell.to_lowercase() == word.to_lowercase() || number(cell).is_some_and(|one| Some(one) == number(word));
                Ok(f32::from(u8::from(is_same)))
            }
            Self::Lenient(strict) => Ok(strict.number(cell).unwrap_or(f32::NAN)),
        }
    }
}

/// A staged column. `cells` are codes into `strings`, or the bits of numbers.
pub struct Column {
    name: String,
    parse: Parse,
    pub strings: Strings,
    cells: Array<u32>,
}

impl Column {
    pub fn codes(&self) -> &[u32] {
        &self.cells
    }

    pub fn numbers(&self) -> &[f32] {
        bytemuck::cast_slice(&self.cells)
    }
}

pub struct Staged {
    columns: Vec<Column>,
    pub places: Places,
    /// The rows of the files given for each split.
    pub counts: [usize; 3],
    pub notes: Vec<String>,
    _folder: TempDir,
}

impl Staged {
    /// A column that was staged as text, or else as numbers.
    pub fn column(&self, name: &str, is_text: bool) -> &Column {
        let is_wanted = |column: &&Column| column.name == name && (column.parse == Parse::Text) == is_text;
        self.columns.iter().find(is_wanted).expect("only staged columns are asked for")
    }

    /// An error about the first row that has this code in a text column.
    pub fn blame(&self, name: &str, code: u32, cause: &str) -> anyhow::Error {
        let row = self.column(name, true).codes().iter().position(|&other| other == code).unwrap_or(0);
        anyhow!("{}: in column `{name}`, {cause}", self.places.of(row))
    }
}

struct Growing<'a> {
    name: &'a str,
    parse: &'a Parse,
    dictionary: Dictionary,
    cells: Spill<u32>,
}

/// Nearly every cell has nothing to trim, which two bytes show.
#[inline]
fn trimmed(cell: Option<&str>) -> &str {
    let cell = cell.unwrap_or_default();
    let is_plain = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_graphic);
    if is_plain(cell.as_bytes().first()) && is_plain(cell.as_bytes().last()) { cell } else { cell.trim() }
}

impl Growing<'_> {
    fn append(&mut self, cells: &StringChunked, places: &Places) -> Result<()> {
        let mut parsed = Vec::with_capacity(cells.len());
        for chunk in cells.downcast_iter() {
            if *self.parse == Parse::Text {
                parsed.extend(chunk.iter().map(|cell| self.dictionary.code(trimmed(cell))));
                continue;
            }
            for cell in chunk.iter().map(trimmed) {
                let number = self.parse.number(cell).map_err(|cause| {
                    let place = places.of(self.cells.len() + parsed.len());
                    let cell =
                        if cell.is_empty() { "a blank".to_owned() } else { format!("`{}`", excerpt(cell)) };
                    anyhow!("{place}: in column `{}`, {cell} {cause}", self.name)
                })?;
                parsed.push(number.to_bits());
            }
        }
        self.cells.extend(&parsed)
    }
}

/// Reads the wanted columns of the first `limit` rows. One thread reads the next batch while the others
/// each take a column of this one.
pub fn stage(table: Table, wanted: &[(String, Parse)], limit: usize) -> Result<Staged> {
    let folder = cache::scratch()?;
    let mut growing: Vec<Growing> = Vec::new();
    for (name, parse) in wanted {
        if !growing.iter().any(|column| (column.name, column.parse) == (name, parse)) {
            let cells = Spill::new(folder.path().join(growing.len().to_string()));
            growing.push(Growing { name, parse, dictionary: Dictionary::default(), cells });
        }
    }
    let names = growing.iter().map(|column| column.name).collect_vec();
    let (mut places, mut counts, mut last_file) = (Places::default(), [0; 3], None);
    let notes = std::thread::scope(|scope| {
        let (sender, batches) = mpsc::sync_channel(1);
        let reader = scope.spawn(move || {
            let mut room = limit;
            table.scan(&names, |file, batch| {
                let rows = batch.lines.len().min(room);
                room -= rows;
                sender.send((file, batch, rows)).is_ok() && room > 0
            })
        });
        for (file, batch, rows) in batches {
            let input = &table.inputs[file];
            if last_file.replace(file) != Some(file) {
                places.begin_file(input.path.display().to_string());
            }
            batch.lines[..rows].iter().for_each(|&line| places.push(line));
            counts[input.split] += rows;
            ensure!(u32::try_from(counts.iter().sum::<usize>()).is_ok(), "the limit is {} rows", u32::MAX);
            let work = growing.par_iter_mut().zip(&batch.columns).with_max_len(1);
            let appended: Vec<_> =
                work.map(|(column, cells)| column.append(&cells.slice(0, rows), &places)).collect();
            appended.into_iter().collect::<Result<()>>()?;
        }
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    let is_whole = counts.iter().sum::<usize>() < limit;
    for input in table.inputs {
        ensure!(
            counts[input.split] > 0 || !is_whole,
            "{}:1: the file has a header and no rows",
            input.path.display()
        );
    }
    let finish = |Growing { name, parse, dictionary, cells }: Growing| {
        let (name, parse) = (name.to_owned(), parse.clone());
        anyhow::Ok(Column { name, parse, strings: dictionary.strings, cells: cells.finish()? })
    };
    Ok(Staged {
        columns: growing.into_iter().map(finish).try_collect()?,
        places,
        counts,
        notes,
        _folder: folder,
    })
}
