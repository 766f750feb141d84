//! How much of some rows the training data did not cover: unseen and rare categories, and numbers out of range.

use anyhow::Result;

use super::dataset::ColumnSummary;
use super::lookup::{Lookup, Notation};
use crate::data::columns::fitted::{FittedField, TableColumns, Transform};
use crate::data::columns::vocabulary::Vocabulary;
use crate::data::read::column::{CodedColumn, Tally};
use crate::data::read::origins::excerpt;

/// A column draws a warning when training did not cover this share of its values,
const MOSTLY: f64 = 0.6;
/// or when this share has no feature of its own.
const NEARLY_ALL: f64 = 0.9;

/// Shares of a field's values.
#[derive(Default)]
pub struct Coverage {
    unseen: f64,
    rare: Option<f64>,
    out_of_range: f64,
}

impl Coverage {
    /// Of the rows that `tally` counts.
    pub fn of(
        columns: &TableColumns,
        field: &FittedField,
        column: &CodedColumn,
        lookup: &Lookup,
        notation: &Notation,
        tally: &Tally,
    ) -> Result<Self> {
        let counted = tally.order.iter().map(|&value| (value, u64::from(tally.counts[value as usize])));
        let covered = Self { rare: (!columns.conventions.verbatim).then_some(0.0), ..Self::default() };
        if let Some((low, high)) = trained_range(field) {
            let numbers = column.numbers(notation.marks[&column.name], true)?;
            let filled = counted.filter(|&(value, _)| !numbers[value as usize].is_nan());
            let is_outside = |value: u32| !(low..=high).contains(&numbers[value as usize]);
            return Ok(Self { out_of_range: share(filled, is_outside), ..covered });
        }
        let Transform::Categories { vocabulary, .. } = field.transform else { return Ok(covered) };
        if matches!(columns.vocabularies[vocabulary], Vocabulary::Hashed(_)) {
            return Ok(covered);
        }
        let of_entries = |entries: Vec<(u32, u64)>, slots: &[u32], text: &dyn Fn(u32) -> String| {
            let is_unlisted = |entry: u32| slots[entry as usize] == 0;
            let unlisted_share = share(entries.iter().copied(), is_unlisted);
            let unlisted = entries
                .iter()
                .filter(|(entry, _)| is_unlisted(*entry))
                .map(|&(entry, rows)| (text(entry), rows));
            let rare = columns.rare.get(vocabulary).map(|rare| unlisted_share * rare.share_among(unlisted));
            Self { unseen: unlisted_share - rare.unwrap_or(0.0), rare, out_of_range: 0.0 }
        };
        Ok(match lookup {
            Lookup::One(slots) => {
                let texts = column.texts()?;
                of_entries(counted.collect(), slots, &|value| texts.get(value).to_owned())
            }
            Lookup::Several { lists, slots, .. } => {
                let items = counted
                    .flat_map(|(value, rows)| lists.range(value as usize).map(move |item| (item, rows)));
                of_entries(items.collect(), slots, &|item| lists.items.get(item).to_owned())
            }
            Lookup::Scaled(_) => covered,
        })
    }

    pub fn summary(&self, field: &FittedField, vocabularies: &[Vocabulary]) -> ColumnSummary {
        ColumnSummary {
            name: field.name.clone(),
            kind: field.kind.clone(),
            features: field.transform.size(vocabularies),
            unseen_rate: self.unseen,
            rare_rate: self.rare,
        }
    }

    /// `rows` says which rows these are.
    pub fn warning(&self, field: &FittedField, rows: &str) -> Option<String> {
        let name = excerpt(&field.column);
        if let Some((low, high)) = trained_range(field).filter(|_| self.out_of_range >= MOSTLY) {
            return Some(format!(
                "Warning: in {:.0}% of {rows}, `{name}` is outside its training range of {low} to {high}. Check that \
                 its unit is the same.",
                100.0 * self.out_of_range
            ));
        }
        let counts = match self.rare {
            Some(rare) if self.unseen + rare >= NEARLY_ALL || self.unseen >= MOSTLY => {
                format!(
                    "{:.0}% are unseen in training and {:.0}% are rare there",
                    100.0 * self.unseen,
                    100.0 * rare
                )
            }
            None if self.unseen >= MOSTLY => {
                format!("{:.0}% are unseen or rare in training", 100.0 * self.unseen)
            }
            _ => return None,
        };
        Some(format!(
            "Warning: of the values of `{name}` in {rows}, {counts}, so models know little about them. Check that \
             they are spelt alike, and that the column is not an amount or a row id."
        ))
    }
}

/// Format 1 has only the wider bounds that it clips to.
fn trained_range(field: &FittedField) -> Option<(f64, f64)> {
    field.range.or(if let Transform::Scaled(scaling) = field.transform { Some(scaling.bounds) } else { None })
}

/// The share of rows whose value is picked.
fn share(counted: impl Iterator<Item = (u32, u64)>, is_picked: impl Fn(u32) -> bool) -> f64 {
    let mut picked = 0;
    let mut all = 0;
    for (value, rows) in counted {
        picked += rows * u64::from(is_picked(value));
        all += rows;
    }
    picked as f64 / all.max(1) as f64
}
