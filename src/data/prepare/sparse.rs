//! libFM, libSVM and libFFM data, whose rows already are lists of (feature, value).

use std::path::Path;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::built::{Built, Keys};
use super::statistics::key_names;
use crate::data::columns::encoder::{Encoder, Features};
use crate::data::columns::sparse::SparseColumns;
use crate::data::disk::cache;
use crate::data::encoded::dataset::Rows;
use crate::data::encoded::statistics::keys_of_fields;
use crate::data::encoded::store::{SPLIT_NAMES, open_splits};
use crate::data::encoded::{checks, sparse as encode};
use crate::data::fetch::inputs::Input;
use crate::data::read::labels::LabelRule;
use crate::data::read::names;
use crate::data::read::sparse::{SparseRows, read};
use crate::data::spec::{ColumnSpec, Combination, DataSpec, Format, Request};
use crate::data::split::assign::{Splits, assign, class_of, first_test_row};
use crate::data::split::examples::Examples;
use crate::data::split::folds::Method;
use crate::data::split::separation::Separation;

pub struct SplitSparse {
    pub rows: SparseRows,
    pub label: LabelRule,
    pub splits: Splits,
    pub columns: SparseColumns,
}

/// `names` are those of the fields, where positions give them. The rows lie in `scratch`.
pub fn split(
    data: &DataSpec,
    inputs: &[Input],
    format: Format,
    names: &[&str],
    scratch: &Path,
) -> Result<SplitSparse> {
    let rows = read(inputs, format, &data.into(), true, scratch)?;
    let label = LabelRule::fit(data, &rows.labels, rows.counts[0], |row| rows.origins.of(row))?;
    let class = |row: u32| class_of(label.apply(rows.labels[row as usize]), label.task);
    let splits = assign(data, rows.counts, Method::Random(&class))?;
    let columns = SparseColumns::fit(&rows, &splits[0], format, data.fields.as_ref(), names)?;
    Ok(SplitSparse { rows, label, splits, columns })
}

/// Writes the three splits into `folder`.
pub fn build(
    Request { data, columns: spec, .. }: &Request,
    inputs: &[Input],
    format: Format,
    names: &[&str],
    folder: &Path,
) -> Result<Built> {
    let scratch = cache::scratch()?;
    let SplitSparse { rows, label, splits, columns } = split(data, inputs, format, names, scratch.path())?;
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
    let written = open_splits(folder, &shapes)?;
    let summaries = encode::summarise(&columns, &[&written[1], &written[2]]);
    let positive = label.positive_class(data, |label| label.to_string());
    let encoder = Encoder { label, features: Features::Sparse(columns), statistics: None };
    let keys = (!spec.statistics.is_empty()).then(|| keys(&encoder, spec.clone(), &written)).transpose()?;
    let test_rows = Examples::of(splits[2].clone()).checksum(first_test_row(rows.counts));
    Ok(Built {
        test_rows,
        columns: summaries,
        positive,
        encoder,
        shapes,
        notes,
        inspection: None,
        keys,
        ranking: None,
    })
}

fn keys(encoder: &Encoder, mut spec: ColumnSpec, splits: &[Rows; 3]) -> Result<Keys> {
    let fields = encoder.fields().map_err(|cause| anyhow!("columns.statistics needs fields, and {cause}"))?;
    let known = fields.iter().map(|field| field.name.clone()).collect_vec();
    for name in spec.statistics.iter_mut().flat_map(Combination::columns_mut) {
        let index =
            names::find(&known, &name.0, "the data").map_err(|error| error.context("columns.statistics"))?;
        name.0.clone_from(&known[index]);
    }
    let names = key_names(&spec);
    let columns = splits.each_ref().map(|rows| keys_of_fields(rows, &rows.indices(), &fields, &names));
    Ok(Keys { spec, columns, separation: Separation::of_groups(0..splits[0].len() as u64) })
}
