//! The one pass over a table's text. Each column becomes an array on disk: of numbers, or of codes into
//! its distinct strings. Splitting, fitting and encoding then work on those.

use std::sync::mpsc;

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use polars::prelude::StringChunked;
use polars_arrow::array::Array as _;
use rayon::prelude::*;
use tempfile::TempDir;

use super::dictionary::{Dictionary, Key, Strings};
use super::numbers;
use super::scan::Table;
use crate::data::labels::truth;
use crate::data::places::Places;
use crate::data::spec::Decimal;
use crate::data::spill::Spill;
use crate::data::text::excerpt;
use crate::data::{Array, cache};

/// These mean no value among numbers, but among words they name a class, as in `click` and `none`.
const CLASS_NAMES: [&str; 3] = ["none", "nil", "-"];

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
    /// A label, or NaN where it is missing. A wrong one is still an error.
    Omissible(Box<Parse>),
}

impl Parse {
    fn is_missing_label(&self, cell: &str) -> bool {
        match self {
            Self::Label(_) => numbers::is_missing(cell),
            Self::Positive(word) => {
                let mut classes = CLASS_NAMES.into_iter().chain([word.as_str()]);
                cell.is_empty()
                    || (numbers::is_missing(cell) && !classes.any(|class| class.eq_ignore_ascii_case(cell)))
            }
            _ => false,
        }
    }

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
            Self::Label(_) | Self::Positive(_) if self.is_missing_label(cell) => Err(
                "means that the label is missing; fill it in, or leave such rows out with --set \
                 data.skip_unlabelled=true",
            ),
            Self::Label(mark) => finite(*mark).or_else(|| truth(cell)).ok_or(
                "is not a label: a finite number, true or false. For other words, set data.positive to the one \
                 that counts as 1",
            ),
            Self::Positive(word) => {
                let number = |text| Self::Label(Decimal::Point).number(text).ok();
                let is_same = cell.to_lowercase() == word.to_lowercase() || number(cell).is_some_and(|one| Some(one) == number(word));
                Ok(f32::from(u8::from(is_same)))
            }
            Self::Lenient(strict) => Ok(strict.number(cell).unwrap_or(f32::NAN)),
            Self::Omissible(strict) if strict.is_missing_label(cell) => Ok(f32::NAN),
            Self::Omissible(strict) => strict.number(cell),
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

impl Growing<'_> {
    fn append(&mut self, cells: &StringChunked, places: &Places) -> Result<()> {
        for chunk in cells.downcast_iter() {
            let text = |at: usize| chunk.get(at).unwrap_or_default().trim();
            let key = |(at, view)| {
                Key::of_view(view).filter(|_| chunk.is_valid(at)).unwrap_or_else(|| Key::of(text(at)))
            };
            let keys = chunk.views().iter().enumerate().map(key).collect_vec();
            let parsed = match self.parse {
                Parse::Text => self.dictionary.codes(&keys, text),
                _ => self.numbers(&keys, text, places)?,
            };
            self.cells.extend(&parsed)?;
        }
        Ok(())
    }

    /// Counts and labels repeat, so recent cells' numbers are remembered.
    fn numbers<'a>(
        &self,
        keys: &[Key],
        text: impl Fn(usize) -> &'a str,
        places: &Places,
    ) -> Result<Vec<u32>> {
        let (mut recent, mut parsed) = ([None::<(Key, f32)>; 1024], Vec::with_capacity(keys.len()));
        for (at, &key) in keys.iter().enumerate() {
            let slot = &mut recent[key.place(1024)];
            let number = match *slot {
                Some((known, number)) if known == key && key.is_exact() => number,
                _ => self.parse.number(text(at)).map_err(|cause| {
                    let cell = if text(at).is_empty() {
                        "a blank".to_owned()
                    } else {
                        format!("`{}`", excerpt(text(at)))
                    };
                    anyhow!("{}: in column `{}`, {cell} {cause}", places.of(self.cells.len() + at), self.name)
                })?,
            };
            *slot = Some((key, number));
            parsed.push(number.to_bits());
        }
        Ok(parsed)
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
        let (sender, batches) = mpsc::sync_channel(2);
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
