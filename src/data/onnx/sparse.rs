//! libFM and libFFM rows, which come as the indices and values of their lines.

use itertools::Itertools;

use super::inputs::Inputs;
use super::slots::{ABSENT, Owner, WiredField, code_of_slots};
use super::statistics::WiredKey;
use crate::data::columns::sparse::{FieldRule, SparseColumns};
use crate::onnx::{Type, Wire};

const LENGTH: &str = "entries";

/// `key_names` are the fields that statistics are over.
pub fn write(
    columns: &SparseColumns,
    key_names: &[String],
    inputs: &mut Inputs,
) -> (WiredField, Vec<WiredKey>) {
    let indices = inputs.list("indices", Type::Int64, LENGTH, "the indices of a row's line; padded with -1");
    let values = inputs.list("values", Type::Float32, LENGTH, "each index's value");
    let fields = indices.reaches(0i64).choose(fields(columns, &indices, inputs), ABSENT);

    // In libFFM text, two fields may have the same index.
    let count = columns.lists.len() as i64;
    let known = (0..).zip(&columns.lists).flat_map(|(field, (_, indices))| {
        let key = move |index: &u64| index.cast_signed().wrapping_mul(count).wrapping_add(field);
        indices.iter().map(key).zip(1..)
    });
    let slots = (indices * count + &fields).look_up(known, 0);

    let key = |(field, (_, indices)): (usize, &(String, Vec<u64>))| WiredKey {
        codes: code_of_slots(&fields.equals(field as i64).choose(&slots, ABSENT)),
        radix: indices.len() as u64 + 1,
    };
    let named =
        key_names.iter().filter_map(|name| columns.lists.iter().find_position(|list| list.0 == *name));
    let keys = named.map(key).collect();

    let is_present = fields.reaches(0i64);
    let firsts = columns.firsts().into_iter().map(i64::from).collect_vec();
    let features = is_present.choose(fields.pick(&firsts) + slots, 0i64);
    (WiredField { features, values: is_present.choose(values, 0f32), owner: Owner::Mixed(fields) }, keys)
}

/// Each entry's field, or [`ABSENT`] if it has none.
fn fields(columns: &SparseColumns, indices: &Wire, inputs: &mut Inputs) -> Wire {
    match &columns.rule {
        FieldRule::Position => {
            let known = (0..)
                .zip(&columns.lists)
                .flat_map(|(field, (_, own))| own.iter().map(move |index| (index.cast_signed(), field)));
            let found = indices.look_up(known, ABSENT);
            let positions = indices.indices_along(1);
            let positions = positions.is_below(columns.lists.len() as i64).choose(&positions, ABSENT);
            found.reaches(0i64).choose(&found, positions)
        }
        FieldRule::Ranges(ranges) => {
            let mut fields = indices.filled(ABSENT);
            for (field, range) in ranges.iter().enumerate().rev() {
                let [first, last] = range.map(|end| i64::try_from(end).unwrap_or(i64::MAX));
                fields = indices.clamp(first, last).equals(indices).choose(field as i64, fields);
            }
            fields
        }
        FieldRule::Numbered(numbers) => {
            let given = inputs.list("fields", Type::Int64, LENGTH, "each index's field");
            given.look_up(numbers.iter().map(|&number| i64::from(number)).zip(0..), ABSENT)
        }
        FieldRule::Unknown(_) => indices.filled(0i64),
    }
}
