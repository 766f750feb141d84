//! Adding the statistics' fields to encoded rows.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::dataset::Rows;
use super::store::{Shape, write_rows};
use crate::data::columns::field::Field;
use crate::data::statistics::fitted::Values;
use crate::data::statistics::keys::{KeyColumn, code_of_slots};

/// Writes `rows` with a mean and a count after each. Those are the last of `fields`.
pub fn append(rows: &Rows, fields: &[Field], values: &[Values], stem: &Path) -> Result<Shape> {
    let own_fields = fields.len() - 2 * values.len();
    write_rows(stem, Some(fields.len()), rows.len(), |range, chunk| {
        for row in range {
            for entry in rows.entries(row) {
                chunk.push(rows.field(entry).map_or(0, usize::from), rows.features[entry], rows.value(entry));
            }
            for (field, values) in (own_fields..).step_by(2).zip(values) {
                let bucket = u32::from(values.count_buckets[row]);
                chunk.push(field, fields[field].features.start, values.means[row]);
                chunk.push(field + 1, fields[field + 1].features.start + bucket, 1.0);
            }
            chunk.end_row(rows.labels[row]);
            chunk.weights.extend(rows.weights.as_ref().map(|weights| weights[row]));
            chunk.groups.extend(rows.groups.as_ref().map(|groups| groups[row]));
        }
        Ok(())
    })
}

/// The keys of libFM or libFFM rows: the features that they have in the named fields.
pub fn keys_of_fields(rows: &Rows, chosen: &[u32], fields: &[Field], names: &[String]) -> Vec<KeyColumn> {
    let of_field = |(index, field): (usize, &Field)| {
        let code = |&row: &u32| {
            let own = rows.entries(row as usize).filter(|&entry| rows.field(entry) == Some(index as u16));
            code_of_slots(own.map(|entry| rows.features[entry] - field.features.start))
        };
        KeyColumn { codes: chosen.iter().map(code).collect(), radix: field.features.len() as u64 }
    };
    let named = names.iter().filter_map(|name| fields.iter().find_position(|field| field.name == *name));
    named.map(of_field).collect()
}
