//! Encoding a table's rows with fitted columns.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::checks;
use super::coverage::Coverage;
use super::dataset::ColumnSummary;
use super::lookup::{Lookup, Notation};
use super::store::{Chunk, Shape, write_rows};
use crate::data::columns::fitted::{FittedField, TableColumns};
use crate::data::read::cast::text::category;
use crate::data::read::column::CodedColumn;
use crate::data::read::load::LoadedTable;
use crate::data::spec::{Decimal, Pooling};
use crate::data::split::examples::Examples;
use crate::data::statistics::keys::{KeyColumn, code_of_slots};

/// What each row of a table has beside its features.
#[derive(Default)]
pub struct RowValues {
    /// After any threshold. A log of positives has none.
    pub labels: Option<Vec<f32>>,
    pub weights: Option<Vec<f32>>,
    /// The column, and each row's group.
    pub groups: Option<(String, Vec<u32>)>,
}

pub struct TableEncoder<'a> {
    columns: &'a TableColumns,
    notation: Notation<'a>,
    fields: Vec<BoundField<'a>>,
    keys: Vec<BoundField<'a>>,
}

struct BoundField<'a> {
    fitted: &'a FittedField,
    column: &'a CodedColumn,
    lookup: Lookup,
}

impl<'a> TableEncoder<'a> {
    pub fn new(columns: &'a TableColumns, table: &'a LoadedTable, notation: Notation<'a>) -> Result<Self> {
        let bind = |fitted: &'a FittedField| {
            let column = &table.columns[&fitted.column];
            Ok(BoundField { fitted, column, lookup: Lookup::new(columns, fitted, column, &notation)? })
        };
        let bind_all = |fields: &'a [FittedField]| -> Result<Vec<_>> {
            let bound: Vec<Result<_>> = fields.par_iter().with_max_len(1).map(bind).collect();
            bound.into_iter().try_collect()
        };
        let (fields, keys) = (bind_all(&columns.fields)?, bind_all(&columns.keys)?);
        Ok(Self { columns, notation, fields, keys })
    }

    /// The examples' values in each column of the statistics.
    pub fn keys(&self, examples: &Examples) -> Vec<KeyColumn> {
        let of_key = |BoundField { fitted, column, lookup }: &BoundField| {
            let code = |&row: &u32| {
                let value = column.codes[row as usize] as usize;
                match lookup {
                    Lookup::One(slots) => slots[value],
                    Lookup::Several { lists, slots, .. } => {
                        code_of_slots(lists.range(value).map(|item| slots[item as usize]))
                    }
                    Lookup::Scaled(_) => 0,
                }
            };
            let radix = fitted.transform.size(&self.columns.vocabularies).into();
            KeyColumn { codes: examples.rows_of(&column.name).iter().map(code).collect(), radix }
        };
        self.keys.par_iter().map(of_key).collect()
    }

    pub fn write(&self, examples: &Examples, values: &RowValues, stem: &Path) -> Result<Shape> {
        let sources = self.fields.iter().map(|field| examples.rows_of(&field.fitted.column)).collect_vec();
        let groups = values.groups.as_ref().map(|(name, groups)| (groups, examples.rows_of(name)));
        write_rows(stem, Some(self.fields.len()), examples.rows.len(), |range, chunk| {
            let singles =
                self.fields.iter().zip(&sources).map(|(field, rows)| field.singles(&rows[range.clone()]));
            let singles = singles.collect_vec();
            for (offset, example) in range.enumerate() {
                for (index, entries) in singles.iter().enumerate() {
                    match entries.get(offset) {
                        Some(&(feature, value)) => chunk.push(index, feature, value),
                        None => self.fields[index].push_several(sources[index][example], index, chunk),
                    }
                }
                let row = examples.rows[example];
                chunk.end_row(examples.label(example, values.labels.as_deref()));
                chunk.weights.extend(values.weights.as_ref().map(|weights| weights[row as usize]));
                chunk.groups.extend(groups.map(|(groups, rows)| groups[rows[example] as usize]));
            }
            Ok(())
        })
    }

    /// Each field's summary over these examples, and warnings about them. `rows` says which rows they are.
    pub fn coverage(&self, splits: &[Examples], rows: &str) -> Result<(Vec<ColumnSummary>, Vec<String>)> {
        let cover = |BoundField { fitted, column, lookup }: &BoundField| {
            let tally =
                column.tally(splits.iter().flat_map(|examples| examples.rows_of(&column.name)).copied());
            let coverage = Coverage::of(self.columns, fitted, column, lookup, &self.notation, &tally)?;
            anyhow::Ok((coverage.summary(fitted, &self.columns.vocabularies), coverage.warning(fitted, rows)))
        };
        let covered: Vec<_> = self.fields.par_iter().with_max_len(1).map(cover).collect();
        let (summaries, warnings): (Vec<_>, Vec<_>) = covered.into_iter().collect::<Result<_>>()?;
        Ok((summaries, warnings.into_iter().flatten().dedup().collect()))
    }

    /// Notes on examples that two splits have.
    pub fn shared_rows(&self, splits: &[Examples; 3], labels: Option<&[f32]>) -> Result<Vec<String>> {
        let compared =
            self.fields.iter().chain(&self.keys).unique_by(|field| &field.column.name).collect_vec();
        let identities: Vec<_> = compared.iter().map(|field| field.identities()).try_collect()?;
        Ok(checks::shared_rows(splits.each_ref().map(|examples| examples.rows.len()), |split, indices| {
            let label = |&index: &usize| {
                labels.map_or(0, |labels| labels[splits[split].rows[index] as usize].to_bits().into())
            };
            let mut hashes: Vec<u64> = indices.iter().map(label).collect();
            for (field, identities) in compared.iter().zip(&identities) {
                let rows = splits[split].rows_of(&field.column.name);
                let codes: &[u32] = &field.column.codes;
                for (hash, &index) in hashes.iter_mut().zip(indices) {
                    let code = codes[rows[index] as usize];
                    let identity = identities.as_ref().map_or(code, |identities| identities[code as usize]);
                    *hash = (hash.rotate_left(26) ^ u64::from(identity))
                        .wrapping_add(1)
                        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
                }
            }
            hashes
        }))
    }
}

impl BoundField<'_> {
    /// Each row's only entry. A column at a time keeps its look-up table in the processor's cache.
    fn singles(&self, rows: &[u32]) -> Vec<(u32, f32)> {
        let first = self.fitted.first;
        let codes: &[u32] = &self.column.codes;
        let codes = rows.iter().map(|&row| codes[row as usize] as usize);
        let scaled = |number: f32| if number.is_nan() { (first, 1.0) } else { (first + 1, number) };
        match &self.lookup {
            Lookup::One(slots) => codes.map(|code| (first + slots[code], 1.0)).collect(),
            Lookup::Scaled(numbers) => codes.map(|code| scaled(numbers[code])).collect(),
            Lookup::Several { .. } => Vec::new(),
        }
    }

    fn push_several(&self, row: u32, field: usize, chunk: &mut Chunk) {
        if let Lookup::Several { lists, slots, pooling } = &self.lookup {
            let items = lists.range(self.column.codes[row as usize] as usize);
            let value = if *pooling == Pooling::Mean { 1.0 / items.len() as f32 } else { 1.0 };
            items.for_each(|item| chunk.push(field, self.fitted.first + slots[item as usize], value));
        }
    }

    /// A number for each value that is the same for equal ones, where the codes themselves are not.
    fn identities(&self) -> Result<Option<Vec<u32>>> {
        let hash = |bytes: &[u8]| xxh3_64(bytes) as u32;
        Ok(match self.column.values.as_slice() {
            [only] if !only.dtype().is_list() => None,
            _ if self.fitted.transform.reads_numbers() => Some(
                self.column
                    .numbers(Decimal::Point, true)?
                    .iter()
                    .map(|number| hash(&number.to_le_bytes()))
                    .collect(),
            ),
            _ => Some(self.column.texts()?.iter().map(|text| hash(category(text).as_bytes())).collect()),
        })
    }
}
