//! A table of many files, with its side tables, as one stream of batches.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use itertools::Itertools;
use polars::prelude::StringChunked;

use super::dictionary::Dictionary;
use super::join::Side;
use super::names;
use super::source::{Batch, Reading, Source};
use crate::data::inputs::Input;

#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub inputs: &'a [Input],
    pub reading: &'a Reading,
    /// The columns of the first training file. A file with no header is taken to have these.
    pub header: &'a [String],
    /// A column of `header` that a file with no header may lack: the label, in rows to be predicted.
    pub omissible: Option<&'a str>,
    pub sides: &'a [Side],
}

impl Table<'_> {
    pub fn open(&self, input: &Input) -> Result<Source> {
        let mut source = Source::open(&input.path, self.reading, self.header)?;
        if !source.has_header && self.reading.names.is_none() {
            let is_short = source.names.len() < self.header.len();
            let kept = self.header.iter().filter(|name| !is_short || Some(name.as_str()) != self.omissible);
            let kept = kept.cloned().collect_vec();
            ensure!(
                kept.len() == source.names.len(),
                "{} has {} columns and no header, and the training data has {}; give it a header, or set `names`",
                source.file,
                source.names.len(),
                self.header.len()
            );
            source.names = kept;
        }
        Ok(source)
    }

    /// Whether every file has the column, itself or through a side table.
    pub fn has(&self, name: &str) -> bool {
        let is_joined = self.sides.iter().flat_map(|side| &side.columns).any(|column| column.name == name);
        let is_in =
            |input| self.open(input).is_ok_and(|source| names::position(&source.names, name).is_some());
        is_joined || self.inputs.iter().all(is_in)
    }

    /// Gives `take` each batch of these columns, with its file's place in `inputs`, until it returns false.
    /// Returns notes on what was skipped or found no partner.
    pub fn scan(&self, wanted: &[&str], mut take: impl FnMut(usize, Batch) -> bool) -> Result<Vec<String>> {
        let keys = self.sides.iter().map(|side| Dictionary::from(&side.keys)).collect_vec();
        let (mut notes, mut unmatched, mut total) = (Vec::new(), vec![0; self.sides.len()], 0);
        for (file, input) in self.inputs.iter().enumerate() {
            let mut source = self.open(input)?;
            // A file's own column comes before a side table's, so new rows may describe new items.
            let (mut own, mut joins) = (wanted.iter().copied().unique().collect_vec(), Vec::new());
            for (at, side) in self.sides.iter().enumerate().rev() {
                let columns = side.columns.iter().filter(|column| !source.names.contains(&column.name));
                let columns = columns.filter(|column| own.contains(&column.name.as_str())).collect_vec();
                if !columns.is_empty() {
                    own.retain(|name| *name != side.on && columns.iter().all(|column| column.name != *name));
                    own.push(&side.on);
                    joins.push((at, columns));
                }
            }
            let places: Vec<usize> =
                own.iter().map(|name| names::find(&source.names, name, &source.file)).try_collect()?;
            let positions = places.iter().copied().sorted().dedup().collect_vec();
            while let Some(batch) = source.next_batch(&positions)? {
                let cells = places
                    .iter()
                    .map(|place| batch.columns[positions.partition_point(|at| at < place)].clone());
                let mut columns: HashMap<&str, StringChunked> = own.iter().copied().zip(cells).collect();
                for (at, joined) in joins.iter().rev() {
                    let find = |key: Option<&str>| keys[*at].find(key.unwrap_or_default().trim());
                    let rows = columns[self.sides[*at].on.as_str()].iter().map(find).collect_vec();
                    unmatched[*at] += rows.iter().filter(|row| row.is_none()).count();
                    columns.extend(joined.iter().map(|column| (column.name.as_str(), column.take(&rows))));
                }
                total += batch.lines.len();
                let columns = wanted.iter().map(|name| columns[name].clone()).collect();
                if !take(file, Batch { columns, lines: batch.lines }) {
                    return Ok(notes);
                }
            }
            let skipped = source.skipped();
            notes.extend(
                (!skipped.is_empty()).then(|| format!("Skipped in {}: {}.", input.shown, skipped.join(", "))),
            );
        }
        for (Side { file, on, .. }, unmatched) in
            self.sides.iter().zip(unmatched).filter(|(_, count)| *count > 0)
        {
            notes.push(format!(
                "In {unmatched} of {total} rows, `{on}` is not a key of {file}, so that table's columns are blank \
                 there. Keys are compared as text."
            ));
        }
        Ok(notes)
    }
}
