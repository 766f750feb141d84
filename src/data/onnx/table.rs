//! A table's fields and keys.

use anyhow::{Result, ensure};

use super::categories::Categories;
use super::inputs::Inputs;
use super::numbers::{bucket, clock, hour, numbers, scaled, weekday};
use super::sides::Joined;
use super::slots::{Slots, WiredField};
use super::statistics::WiredKey;
use crate::data::columns::fitted::{FittedField, TableColumns, Transform};

pub fn write(columns: &TableColumns, inputs: &mut Inputs) -> Result<(Vec<WiredField>, Vec<WiredKey>)> {
    let joins = Joined::all(columns, inputs)?;
    let mut slots = |field: &FittedField| match joins.iter().find(|joined| joined.has(&field.column)) {
        Some(joined) => joined.slots(columns, field),
        None => Ok(of_own_column(columns, field, inputs)),
    };
    let slots_of_fields: Vec<Slots> = columns.fields.iter().map(&mut slots).collect::<Result<_>>()?;
    let mut keys = Vec::new();
    for key in &columns.keys {
        keys.push(WiredKey {
            codes: slots(key)?.code(),
            radix: key.transform.size(&columns.vocabularies).into(),
        });
    }
    ensure!(inputs.all().next().is_some(), "the model has no column to take as input");
    let ones = inputs.ones();
    let entries = |(index, slots): (usize, Slots)| slots.entries(index, columns.fields[index].first, &ones);
    Ok((slots_of_fields.into_iter().enumerate().map(entries).collect(), keys))
}

fn of_own_column(columns: &TableColumns, field: &FittedField, inputs: &mut Inputs) -> Slots {
    let (column, conventions) = (&field.column, columns.conventions);
    match &field.transform {
        Transform::Categories { vocabulary, separator, pooling } => {
            let categories = Categories {
                column,
                vocabulary: &columns.vocabularies[*vocabulary],
                separator: separator.as_deref(),
                pooling: *pooling,
                missing: &columns.missing,
                is_verbatim: conventions.verbatim,
            };
            categories.slots(inputs)
        }
        Transform::Scaled(scaling) => {
            Slots::Scaled(scaled(&numbers(inputs, columns, column), &conventions.rounded_scaling(scaling)))
        }
        Transform::Buckets(edges) => {
            Slots::One(bucket(&numbers(inputs, columns, column), &conventions.rounded_edges(edges)))
        }
        Transform::Hour(style) => Slots::One(hour(&clock(inputs, columns, field, style))),
        Transform::Weekday(style) => Slots::One(weekday(&clock(inputs, columns, field, style))),
        Transform::Period(style, edges) => Slots::One(bucket(&clock(inputs, columns, field, style), edges)),
    }
}
