//! A fitted field's entries for each distinct value of its column.

use anyhow::{Result, ensure};
use polars::prelude::DataType;

use crate::data::columns::fitted::{FittedField, TableColumns, Transform};

use crate::data::columns::vocabulary::Vocabulary;
use crate::data::read::cast::lists::Lists;
use crate::data::read::cast::text::NULL_WORDS;
use crate::data::read::cast::times::{Moment, Style};
use crate::data::read::column::CodedColumn;
use crate::data::read::load::Marks;
use crate::data::read::origins::excerpt;
use crate::data::spec::Pooling;

pub enum Lookup {
    /// A slot, whose value is 1.
    One(Vec<u32>),
    /// The scaled number, or NaN.
    Scaled(Vec<f32>),
    /// A slot for each item of the lists.
    Several { lists: Lists, slots: Vec<u32>, pooling: Pooling },
}

/// How a table's numbers and times are written.
pub struct Notation<'a> {
    pub marks: &'a Marks,
    /// A date format to try before the fitted one.
    pub date_format: Option<&'a str>,
}

impl Lookup {
    pub fn new(
        columns: &TableColumns,
        field: &FittedField,
        column: &CodedColumn,
        notation: &Notation,
    ) -> Result<Self> {
        ensure!(column.is_usable, "`{}` holds neither values nor lists of categories", excerpt(&column.name));
        let conventions = columns.conventions;
        let rounded = |number: f64| conventions.rounded(number);
        let numbers = || column.numbers(notation.marks[&column.name], columns.is_second_form(field));
        let of_times = |style: &Style, slot: &dyn Fn(Moment) -> u32| {
            let (_, moments) = column.moments(notation.date_format, Some(style))?;
            let is_typed =
                column.values.iter().any(|series| matches!(series.dtype(), DataType::Datetime(..)));
            let clock = if conventions.parquet_in_utc && is_typed { Some(0) } else { field.clock };
            let on_clock = |moment: Moment| clock.map_or(moment, |offset| moment.on_clock(offset));
            Ok(Self::One(
                moments.into_iter().map(|moment| moment.map_or(0, |moment| slot(on_clock(moment)))).collect(),
            ))
        };
        match &field.transform {
            Transform::Categories { vocabulary, separator, pooling } => {
                let vocabulary = &columns.vocabularies[*vocabulary];
                let Some(separator) = separator else {
                    return Ok(Self::One(vocabulary.slots(column.texts()?.iter(), conventions.verbatim)));
                };
                let lists = column.lists(separator, conventions.verbatim && may_hold_brackets(vocabulary))?;
                let slots = vocabulary.slots(lists.items.iter(), conventions.verbatim);
                Ok(Self::Several { lists, slots, pooling: *pooling })
            }
            Transform::Scaled(scaling) => {
                let scaling = conventions.rounded_scaling(scaling);
                Ok(Self::Scaled(
                    numbers()?.into_iter().map(|number| scaling.apply(rounded(number)) as f32).collect(),
                ))
            }
            Transform::Buckets(edges) => {
                let edges = conventions.rounded_edges(edges);
                Ok(Self::One(numbers()?.into_iter().map(|number| bucket(&edges, rounded(number))).collect()))
            }
            Transform::Hour(style) => of_times(style, &|moment| 1 + moment.hour()),
            Transform::Weekday(style) => of_times(style, &|moment| 1 + moment.weekday()),
            Transform::Period(style, edges) => of_times(style, &|moment| bucket(edges, moment.clock)),
        }
    }
}

fn bucket(edges: &[f64], number: f64) -> u32 {
    if number.is_nan() { 0 } else { 1 + edges.partition_point(|&edge| edge <= number) as u32 }
}

/// Whether lists in brackets, or words for a null, may have been fitted as plain text.
fn may_hold_brackets(vocabulary: &Vocabulary) -> bool {
    match vocabulary {
        Vocabulary::Listed(values) => {
            values.iter().any(|value| value.contains(['[', '{', '(']) || NULL_WORDS.contains(&value))
        }
        Vocabulary::Hashed(_) => true,
    }
}
