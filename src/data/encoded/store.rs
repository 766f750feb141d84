//! Encoded rows on disk: one file for each array.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bytemuck::Pod;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::dataset::{Layout, Rows};
use crate::data::disk::array::Array;
use crate::data::disk::spill::Spill;

pub const SPLIT_NAMES: [&str; 3] = ["train", "valid", "test"];
const CHUNK_ROWS: usize = 2048;

/// Some consecutive rows, as an encoder makes them.
#[derive(Default)]
pub struct Chunk {
    features: Vec<u32>,
    values: Vec<f32>,
    fields: Vec<u16>,
    ends: Vec<usize>,
    labels: Vec<f32>,
    pub weights: Vec<f32>,
    pub groups: Vec<u32>,
}

impl Chunk {
    fn with_room(entries: usize) -> Self {
        let (features, values, fields) =
            (Vec::with_capacity(entries), Vec::with_capacity(entries), Vec::with_capacity(entries));
        Self { features, values, fields, ..Self::default() }
    }

    /// Adds an entry to the current row. Entries come in field order.
    #[inline]
    pub fn push(&mut self, field: usize, feature: u32, value: f32) {
        self.fields.push(field as u16);
        self.features.push(feature);
        self.values.push(value);
    }

    pub fn end_row(&mut self, label: f32) {
        self.ends.push(self.features.len());
        self.labels.push(label);
    }

    /// Whether every row has one entry for each of `width` fields.
    fn is_fixed(&self, width: usize) -> bool {
        let order: Vec<u16> = (0..width as u16).collect();
        let in_order = |row: &[u16]| row == order;
        self.ends.iter().enumerate().all(|(row, &end)| end == (row + 1) * width)
            && self.fields.chunks(width.max(1)).all(in_order)
    }
}

/// Which arrays a split has, and how long they are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shape {
    rows: usize,
    entries: usize,
    /// The entries in every row, if each field has one.
    width: Option<usize>,
    has_fields: bool,
    has_values: bool,
    has_weights: bool,
    has_groups: bool,
}

impl Shape {
    /// Maps the arrays that [`write_rows`] wrote to `stem`.
    pub fn open(&self, stem: &Path) -> Result<Rows> {
        fn optional<T: Pod>(is_there: bool, path: PathBuf, len: usize) -> Result<Option<Array<T>>> {
            is_there.then(|| Array::map(&path, len)).transpose()
        }
        let file = |array| stem.with_extension(array);
        Ok(Rows {
            layout: match self.width {
                Some(width) => Layout::Fixed(width),
                None => Layout::Ragged {
                    starts: Array::map(&file("starts"), self.rows + 1)?,
                    fields: optional(self.has_fields, file("fields"), self.entries)?,
                },
            },
            features: Array::map(&file("features"), self.entries)?,
            values: optional(self.has_values, file("values"), self.entries)?,
            labels: Array::map(&file("labels"), self.rows)?,
            weights: optional(self.has_weights, file("weights"), self.rows)?,
            groups: optional(self.has_groups, file("groups"), self.rows)?,
        })
    }
}

/// Writes `count` rows, which `encode` makes chunk by chunk on every core. An array is written only
/// from the first chunk that needs it, when the earlier rows' part of it is filled in.
pub fn write_rows(
    stem: &Path,
    field_count: Option<usize>,
    count: usize,
    encode: impl Fn(Range<usize>, &mut Chunk) -> Result<()> + Sync,
) -> Result<Shape> {
    let file = |array| stem.with_extension(array);
    let (mut features, mut values) = (Spill::new(file("features")), Spill::new(file("values")));
    let (mut starts, mut fields) = (Spill::new(file("starts")), Spill::new(file("fields")));
    let (mut labels, mut weights) = (Spill::new(file("labels")), Spill::new(file("weights")));
    let mut groups = Spill::new(file("groups"));
    let mut shape = Shape { width: field_count, has_fields: field_count.is_some(), ..Shape::default() };
    starts.push(0u64)?;

    let mut append = |chunk: &Chunk| {
        if let Some(width) = shape.width.take_if(|width| !chunk.is_fixed(*width)) {
            (1..=shape.rows).try_for_each(|row| starts.push((row * width) as u64))?;
            (0..shape.entries).try_for_each(|entry| fields.push((entry % width) as u16))?;
        }
        if shape.width.is_none() {
            chunk.ends.iter().try_for_each(|end| starts.push((shape.entries + end) as u64))?;
            fields.extend(if shape.has_fields { &chunk.fields } else { &[] })?;
        }
        if !shape.has_values && chunk.values.iter().fold(false, |any, &value| any | (value != 1.0)) {
            shape.has_values = true;
            (0..shape.entries).try_for_each(|_| values.push(1f32))?;
        }
        values.extend(if shape.has_values { &chunk.values } else { &[] })?;
        features.extend(&chunk.features)?;
        labels.extend(&chunk.labels)?;
        weights.extend(&chunk.weights)?;
        groups.extend(&chunk.groups)?;
        (shape.rows, shape.entries) = (labels.len(), features.len());
        anyhow::Ok(())
    };
    let firsts: Vec<usize> = (0..count).step_by(CHUNK_ROWS).collect();
    let mut ready: Vec<Chunk> = Vec::new();
    // One round is written while the next is encoded; the empty last round writes what is left.
    for round in firsts.chunks(8 * rayon::current_num_threads()).chain([&[][..]]) {
        let make = |&first: &usize| {
            let mut chunk = Chunk::with_room(CHUNK_ROWS * field_count.unwrap_or(0));
            encode(first..count.min(first + CHUNK_ROWS), &mut chunk).map(|()| chunk)
        };
        let (written, made) = rayon::join(
            || ready.iter().try_for_each(&mut append),
            || round.par_iter().map(make).collect::<Vec<_>>(),
        );
        written?;
        ready = made.into_iter().collect::<Result<_>>()?;
    }
    (shape.has_weights, shape.has_groups) = (weights.len() > 0, groups.len() > 0);
    for spill in [values, labels, weights] {
        spill.finish()?;
    }
    features.finish().and(groups.finish())?;
    starts.finish().and(fields.finish())?;
    Ok(shape)
}

pub fn open_splits(folder: &Path, shapes: &[Shape; 3]) -> Result<[Rows; 3]> {
    let open = |split: usize| shapes[split].open(&folder.join(SPLIT_NAMES[split]));
    Ok([open(0)?, open(1)?, open(2)?])
}

impl Rows {
    /// The bytes of each array, for a checksum.
    pub(super) fn arrays(&self) -> Vec<&[u8]> {
        fn bytes<T: Pod>(array: Option<&Array<T>>) -> &[u8] {
            array.map_or(&[], |array| bytemuck::cast_slice(array))
        }
        let mut parts = Vec::new();
        if let Layout::Ragged { starts, fields } = &self.layout {
            parts.extend([bytes(Some(starts)), bytes(fields.as_ref())]);
        }
        parts.extend([Some(&self.features), self.groups.as_ref()].map(bytes));
        parts.extend([self.values.as_ref(), Some(&self.labels), self.weights.as_ref()].map(bytes));
        parts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_ragged_row_or_real_value_leaves_the_earlier_rows_as_they_were() {
        let folder = tempfile::tempdir().unwrap();
        let (stem, odd) = (folder.path().join("rows"), 3 * CHUNK_ROWS + 5);
        let shape = write_rows(&stem, Some(2), odd + 2, |range, chunk| {
            for row in range {
                if row != odd {
                    chunk.push(0, row as u32, 1.0);
                }
                chunk.push(1, 7, if row == odd { 0.5 } else { 1.0 });
                chunk.end_row(0.0);
            }
            Ok(())
        });
        let rows = shape.unwrap().open(&stem).unwrap();
        let Layout::Ragged { fields: Some(fields), .. } = &rows.layout else { panic!("one row is short") };
        let values = rows.values.as_ref().unwrap();
        let row =
            |row| rows.entries(row).map(|at| (fields[at], rows.features[at], values[at])).collect::<Vec<_>>();
        assert_eq!(row(3), [(0, 3, 1.0), (1, 7, 1.0)]);
        assert_eq!(row(odd), [(1, 7, 0.5)]);
        assert_eq!(row(odd + 1), [(0, odd as u32 + 1, 1.0), (1, 7, 1.0)]);
    }
}
