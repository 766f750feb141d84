//! A table's fitted columns, as they are stored with a model, and encoding staged rows with them.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::examples::Examples;
use super::join::Side;
use super::source::Reading;
use super::stage::Staged;
use super::times;
use super::transform::{Scaling, Transform, Vocabulary, values};
use crate::data::encoder::Block;
use crate::data::labels::LabelRule;
use crate::data::spec::{Decimal, Pooling};
use crate::data::store::{Chunk, Shape, write_rows};
use crate::data::{Field, Slot};

#[derive(Debug, Serialize, Deserialize)]
pub struct FittedField {
    pub name: String,
    pub column: String,
    /// As the summary shows it.
    pub kind: String,
    pub transform: Transform,
    /// The feature of its slot 0.
    pub first: u32,
    pub linear: bool,
    pub embedded: bool,
}

/// The columns that are not features.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Roles {
    pub label: Option<String>,
    /// data.positive.
    pub positive: Option<String>,
    pub weight: Option<String>,
    pub group: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Columns {
    pub(super) header: Vec<String>,
    pub(super) reading: Reading,
    pub(super) roles: Roles,
    pub(super) decimal: Option<Decimal>,
    pub(super) sides: Vec<Side>,
    pub(super) fields: Vec<FittedField>,
    pub(super) vocabularies: Vec<Vocabulary>,
}

impl Columns {
    /// Whether each field, as read from a file, can encode a value.
    pub fn is_sound(&self) -> bool {
        self.fields.iter().all(|field| match &field.transform {
            Transform::Categories { vocabulary, .. } => {
                !matches!(self.vocabularies.get(*vocabulary), None | Some(Vocabulary::Hashed(0)))
            }
            Transform::Scaled(Scaling { bounds: (low, high), .. }) => low <= high,
            _ => true,
        })
    }

    pub fn blocks(&self) -> Vec<Block> {
        let block = |field: &FittedField| Block {
            name: field.name.clone(),
            kind: field.kind.clone(),
            features: field.first..field.first + field.transform.size(&self.vocabularies),
            unseen: (field.transform.meaning(0, &self.vocabularies) == Slot::Unseen).then_some(field.first),
        };
        self.fields.iter().map(block).collect()
    }

    pub fn fields(&self) -> Vec<Field> {
        let field = |(fitted, Block { name, features, .. }): (&FittedField, Block)| Field {
            name,
            features,
            linear: fitted.linear,
            embedded: fitted.embedded,
        };
        self.fields.iter().zip(self.blocks()).map(field).collect()
    }

    /// A shared vocabulary goes by the name of its first column.
    pub fn slots(&self) -> impl Iterator<Item = (&str, Slot)> {
        self.fields.iter().unique_by(|field| field.first).flat_map(
            |FittedField { name, transform, .. }| {
                (0..transform.size(&self.vocabularies))
                    .map(|slot| (name.as_str(), transform.meaning(slot, &self.vocabularies)))
            },
        )
    }

    /// `pattern` is a date format to try before the fitted one.
    pub(super) fn bind<'a>(&'a self, staged: &'a Staged, pattern: Option<&str>) -> Result<Bound<'a>> {
        let bind = |field: &'a FittedField| {
            let column = staged.column(&field.column, !field.transform.is_numeric());
            let (codes, cells) = (column.codes(), column.strings.iter());
            Ok(match &field.transform {
                Transform::Categories { vocabulary, separator, pooling } => {
                    let find = self.vocabularies[*vocabulary].finder();
                    let Some(separator) = separator else {
                        return Ok(Lookup::One { codes, slots: cells.map(find).collect() });
                    };
                    let (mut starts, mut slots) = (vec![0], Vec::new());
                    for cell in cells {
                        slots.extend(values(cell, Some(separator)).map(&find));
                        starts.push(slots.len());
                    }
                    Lookup::Several { codes, starts, slots, pooling: *pooling }
                }
                Transform::Scaled(scaling) => Lookup::Scaled(column.numbers(), *scaling),
                Transform::Buckets(edges) => Lookup::Buckets(column.numbers(), edges),
                Transform::Hour(style) | Transform::Weekday(style) => {
                    let read = times::read_all(&column.strings, pattern, Some(style));
                    let (_, moments) =
                        read.map_err(|(code, cause)| staged.blame(&field.column, code, &cause))?;
                    let is_hour = matches!(field.transform, Transform::Hour(_));
                    let slot =
                        |moment: times::Moment| 1 + if is_hour { moment.hour() } else { moment.weekday() };
                    Lookup::One {
                        codes,
                        slots: moments.into_iter().map(|moment| moment.map_or(0, slot)).collect(),
                    }
                }
            })
        };
        let lookups: Vec<Result<_>> = self.fields.par_iter().with_max_len(1).map(bind).collect();
        Ok(Bound { fields: &self.fields, staged, lookups: lookups.into_iter().try_collect()? })
    }
}

/// A field's slots for the rows of one staged table. Text is looked up once for each distinct cell.
enum Lookup<'a> {
    One { codes: &'a [u32], slots: Vec<u32> },
    Several { codes: &'a [u32], starts: Vec<usize>, slots: Vec<u32>, pooling: Pooling },
    Scaled(&'a [f32], Scaling),
    Buckets(&'a [f32], &'a [f32]),
}

impl Lookup<'_> {
    /// Each row's only entry. A column at a time keeps its look-up table in the processor's cache.
    fn singles(&self, rows: &[u32]) -> Vec<(u32, f32)> {
        let rows = rows.iter().map(|&row| row as usize);
        let unless_missing = |number: f32, entry| if number.is_nan() { (0, 1.0) } else { entry };
        match self {
            Self::One { codes, slots } => rows.map(|row| (slots[codes[row] as usize], 1.0)).collect(),
            Self::Scaled(numbers, scaling) => rows
                .map(|row| unless_missing(numbers[row], (1, scaling.apply(numbers[row]) as f32)))
                .collect(),
            Self::Buckets(numbers, edges) => {
                let slot = |number| 1 + edges.partition_point(|&edge| edge <= number) as u32;
                rows.map(|row| unless_missing(numbers[row], (slot(numbers[row]), 1.0))).collect()
            }
            Self::Several { .. } => Vec::new(),
        }
    }

    fn push_several(&self, row: u32, field: usize, first: u32, chunk: &mut Chunk) {
        if let Self::Several { codes, starts, slots, pooling } = self {
            let code = codes[row as usize] as usize;
            let slots = &slots[starts[code]..starts[code + 1]];
            let value = if *pooling == Pooling::Mean { 1.0 / slots.len() as f32 } else { 1.0 };
            slots.iter().for_each(|slot| chunk.push(field, first + slot, value));
        }
    }
}

pub struct Bound<'a> {
    fields: &'a [FittedField],
    staged: &'a Staged,
    lookups: Vec<Lookup<'a>>,
}

impl Bound<'_> {
    pub fn write(&self, examples: &Examples, roles: &Roles, rule: LabelRule, stem: &Path) -> Result<Shape> {
        let numbers =
            |name: &Option<String>| name.as_ref().map(|name| self.staged.column(name, false).numbers());
        let (labels, weights) = (numbers(&roles.label), numbers(&roles.weight));
        let groups =
            roles.group.as_ref().map(|name| (self.staged.column(name, true).codes(), examples.rows_of(name)));
        let sources = self.fields.iter().map(|field| examples.rows_of(&field.column)).collect_vec();
        write_rows(stem, Some(self.fields.len()), examples.rows.len(), |range, chunk| {
            let singles =
                self.lookups.iter().zip(&sources).map(|(lookup, rows)| lookup.singles(&rows[range.clone()]));
            let singles = singles.collect_vec();
            for (offset, at) in range.enumerate() {
                for (field, (fitted, entries)) in self.fields.iter().zip(&singles).enumerate() {
                    match entries.get(offset) {
                        Some(&(slot, value)) => chunk.push(field, fitted.first + slot, value),
                        None => {
                            self.lookups[field].push_several(sources[field][at], field, fitted.first, chunk)
                        }
                    }
                }
                let row = examples.rows[at];
                chunk.end_row(match &examples.item_rows {
                    Some(item_rows) => f32::from(u8::from(item_rows[at] == row)),
                    None => labels.map_or(0.0, |labels| rule.apply(labels[row as usize])),
                });
                chunk.weights.extend(weights.map(|weights| weights[row as usize]));
                chunk.groups.extend(groups.map(|(codes, rows)| codes[rows[at] as usize]));
            }
            Ok(())
        })
    }
}
