//! libFM, libSVM and libFFM data, whose rows already are lists of (feature, value).

use std::path::Path;

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::built::Built;
use crate::data::columns::encoder::{Encoder, Features};
use crate::data::columns::sparse::SparseColumns;
use crate::data::disk::cache;
use crate::data::encoded::store::{SPLIT_NAMES, open_splits};
use crate::data::encoded::{checks, sparse as encode};
use crate::data::fetch::inputs::Input;
use crate::data::read::labels::LabelRule;
use crate::data::read::sparse::read;
use crate::data::spec::{DataSpec, Format};
use crate::data::split::assign::{Method, assign, class_of};

/// Writes the three splits into `folder`. `names` are those of the fields, where positions give them.
pub fn build(
    data: &DataSpec,
    inputs: &[Input],
    format: Format,
    names: &[&str],
    folder: &Path,
) -> Result<Built> {
    let scratch = cache::scratch()?;
    let rows = read(inputs, format, &data.into(), true, scratch.path())?;
    let label = LabelRule::fit(data, &rows.labels, rows.counts[0], |row| rows.origins.of(row))?;
    let class = |row: u32| class_of(label.apply(rows.labels[row as usize]), label.task);
    let splits = assign(data, rows.counts, Method::Random(&class))?;
    let columns = SparseColumns::fit(&rows, &splits[0], format, data.fields.as_ref(), names)?;
    let write = |split: usize| {
        encode::write(&columns, &rows, &splits[split], &label, &folder.join(SPLIT_NAMES[split]))
    };
    let shapes = [write(0)?, write(1)?, write(2)?];
    let row_hash = |row: usize| {
        let parts: [&[u8]; 2] = [
            bytemuck::cast_slice(&rows.codes[rows.entries(row)]),
            bytemuck::cast_slice(&rows.values[rows.entries(row)]),
        ];
        parts.iter().fold(rows.labels[row].to_bits().into(), |hash, part| xxh3_64_with_seed(part, hash))
    };
    let notes = checks::shared_rows(splits.each_ref().map(Vec::len), |split, indices| {
        indices.iter().map(|&index| row_hash(splits[split][index] as usize)).collect()
    });
    let [_, valid, test] = open_splits(folder, &shapes)?;
    Ok(Built {
        columns: encode::summarise(&columns, &[&valid, &test]),
        positive: label.positive_class(data, |label| label.to_string()),
        encoder: Encoder { label, features: Features::Sparse(columns) },
        shapes,
        notes,
        inspection: None,
    })
}
