//! Side tables. They are held in memory, and stored with the model so that `predict` needs no copy.

use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;
use polars::prelude::StringChunked;
use serde::{Deserialize, Serialize};

use super::dictionary::{Dictionary, Strings};
use super::names;
use super::source::{Hint, Reading, Source};
use crate::data::inputs;
use crate::data::spec::JoinSpec;
use crate::data::text::excerpt;

#[derive(Debug, Serialize, Deserialize)]
pub struct Side {
    pub file: String,
    /// The column that holds its key: the main table's, or an earlier side table's.
    pub on: String,
    pub keys: Strings,
    pub columns: Vec<SideColumn>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SideColumn {
    pub name: String,
    pub hint: Hint,
    cells: Strings,
}

impl SideColumn {
    /// The cells of these rows, and a blank for each `None`.
    pub fn take(&self, rows: &[Option<u32>]) -> StringChunked {
        rows.iter().map(|row| row.map(|row| self.cells.get(row))).collect()
    }
}

impl Side {
    /// `earlier` are the columns so far. A name that they have, or a mere number, gets the file's in front.
    pub fn read(spec: &JoinSpec, base: &Path, earlier: &[String]) -> Result<Self> {
        let on = earlier[names::find(earlier, &spec.on.0, "the table that data.join adds to")?].clone();
        let key = spec.key.as_ref().unwrap_or(&spec.on).0.clone();
        let inputs = inputs::expand(&spec.path, base, 0)?;
        let (mut keys, mut header, mut columns) = (Dictionary::default(), Vec::new(), Vec::new());
        for input in &inputs {
            let mut source = Source::open(&input.path, &Reading::from(spec), std::slice::from_ref(&key))?;
            let key = names::find(&source.names, &key, &source.file)?;
            let usable = source.hints.iter().positions(|&hint| hint != Hint::Unusable);
            let positions = usable.chain([key]).sorted().dedup().collect_vec();
            if header.is_empty() {
                header.clone_from(&source.names);
                let stem = input.path.file_prefix().unwrap_or_default().display();
                for &at in positions.iter().filter(|&&at| at != key) {
                    let is_taken = earlier.contains(&header[at]) || header[at].parse::<usize>().is_ok();
                    let name = if is_taken { format!("{stem}.{}", header[at]) } else { header[at].clone() };
                    ensure!(
                        !earlier.contains(&name),
                        "two columns would be named `{name}`; rename one with `names`"
                    );
                    columns.push(SideColumn { name, hint: source.hints[at], cells: Strings::default() });
                }
            }
            ensure!(
                source.names == header,
                "{} has other columns than {}",
                source.file,
                inputs[0].path.display()
            );
            while let Some(mut batch) = source.next_batch(&positions)? {
                let key_cells = batch.columns.remove(positions.partition_point(|&at| at < key));
                for (cell, line) in key_cells.iter().zip(batch.lines) {
                    let (cell, rows) = (cell.unwrap_or_default().trim(), keys.strings.len());
                    ensure!(
                        keys.code(cell) as usize == rows,
                        "{}:{line}: the key `{}` is there twice; a side table has one row for each key",
                        source.file,
                        excerpt(cell)
                    );
                }
                for (column, cells) in columns.iter_mut().zip(&batch.columns) {
                    cells.iter().for_each(|cell| column.cells.push(cell.unwrap_or_default()));
                }
            }
        }
        Ok(Self { file: inputs[0].shown.clone(), on, keys: keys.strings, columns })
    }
}
