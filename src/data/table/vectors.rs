//! Reading a user's embeddings, in the form that `repro export` writes.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::names;
use super::sample::Sample;
use super::scan::Table;
use super::source::{Reading, Source};
use super::stage::{Parse, stage};
use crate::data::inputs::Input;
use crate::data::text::excerpt;
use crate::data::{Encoder, Slot};

/// The columns in front of a vector. Only the first two must be there.
pub const VECTOR_KEYS: [&str; 4] = ["column", "value", "slot", "linear"];

pub struct Vectors {
    pub size: usize,
    /// `size` for each feature; NaN for a feature that the file lacks.
    pub values: Vec<f32>,
    /// How many of the file's rows are those of a feature, and how many rows it has.
    pub matched: (usize, usize),
}

impl Encoder {
    pub fn read_vectors(&self, path: &Path) -> Result<Vectors> {
        let (reading, inputs) =
            (Reading::default(), [Input { path: path.into(), shown: String::new(), split: 0 }]);
        let Source { file, names: header, .. } =
            Source::open(path, &reading, &VECTOR_KEYS.map(String::from))?;
        let key = |name| names::find(&header, name, &file).map(|at| header[at].clone());
        let (column, value, slot, linear) =
            (key("column")?, key("value")?, key("slot").ok(), key("linear").ok());
        let keys = [&column, &value].into_iter().chain(&slot).collect_vec();
        let is_axis = |name: &&String| !keys.contains(name) && linear.as_ref() != Some(name);
        let axes = header.iter().filter(is_axis).map(String::as_str).collect_vec();
        ensure!(!axes.is_empty(), "{file} has no columns of numbers after `column` and `value`");

        let table =
            Table { inputs: &inputs, reading: &reading, header: &header, omissible: None, sides: &[] };
        let marks = Sample::read(table, &header)?.decimals(&axes, None)?;
        let numbers = axes.iter().zip(marks).map(|(&name, mark)| (name.to_owned(), Parse::Number(mark)));
        let wanted = keys.iter().map(|&name| (name.clone(), Parse::Text)).chain(numbers).collect_vec();
        let staged = stage(table, &wanted, usize::MAX)?;
        let axes = axes.iter().map(|name| staged.column(name, false).numbers()).collect_vec();
        let cell = |name: &str, row: usize| {
            let column = staged.column(name, true);
            column.strings.get(column.codes()[row])
        };

        // Any column of a shared vocabulary may name it.
        let blocks = self.blocks();
        let firsts: HashMap<&str, u32> =
            blocks.iter().map(|block| (block.name.as_str(), block.features.start)).collect();
        let slots = self.slots().collect_vec();
        let features: HashMap<(u32, &str, &str), usize> = slots
            .iter()
            .enumerate()
            .map(|(at, (name, slot))| ((firsts[name], slot.kind(), slot.value()), at))
            .collect();
        let (size, rows) = (axes.len(), staged.counts[0]);
        let mut vectors = Vectors { size, values: vec![f32::NAN; slots.len() * size], matched: (0, rows) };
        let plain = Slot::Value(String::new()).kind();
        for row in 0..rows {
            let kind =
                slot.as_ref().map(|name| cell(name, row)).filter(|kind| !kind.is_empty()).unwrap_or(plain);
            // A quote in front keeps a spreadsheet from running a value as a formula.
            let spellings =
                |name| [Some(cell(name, row)), cell(name, row).strip_prefix('\'')].into_iter().flatten();
            let first = spellings(&column).find_map(|name| firsts.get(name));
            let Some(feature) = spellings(&value).find_map(|value| features.get(&(*first?, kind, value)))
            else {
                continue;
            };
            let (vector, place) = (&mut vectors.values[feature * size..][..size], || staged.places.of(row));
            ensure!(vector[0].is_nan(), "{}: `{}` has a vector already", place(), excerpt(cell(&value, row)));
            vector.iter_mut().zip(&axes).for_each(|(number, axis)| *number = axis[row]);
            ensure!(
                vector.iter().all(|number| number.is_finite()),
                "{}: a number is blank or not finite",
                place()
            );
            vectors.matched.0 += 1;
        }
        ensure!(
            vectors.matched.0 > 0,
            "no row of {file} has a column and a value of the training data, whose columns are {}",
            blocks.iter().map(|block| &block.name).join(", ")
        );
        Ok(vectors)
    }
}
