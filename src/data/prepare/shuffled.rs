//! New rows with one column's values shuffled among them, to measure what a model owes to that column.

use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::new_rows::{Encoded, NewTable};
use crate::data::columns::encoder::{Encoder, Features};
use crate::data::columns::fitted::TableColumns;
use crate::data::columns::sparse::SparseColumns;
use crate::data::draws::{Draws, spread};
use crate::data::encoded::dataset::Rows;
use crate::data::encoded::store::write_rows;
use crate::data::fetch::inputs::listed;
use crate::data::spec::DataSpec;
use crate::data::split::examples::Examples;

/// Without fields, each feature counts as a column. This many of the most frequent are shuffled.
const MOST_FEATURES: usize = 300;

/// Takes a column's name, and the rows with that column shuffled. The first call has the rows as they are.
type Visit<'a> = &'a mut dyn FnMut(Option<&str>, &Encoded);

/// At most `most` rows, and for each the row that lends it a value.
fn sample_and_donors(rows: usize, most: usize) -> Result<(Vec<u32>, Vec<u32>)> {
    ensure!(rows > 1, "it takes two rows or more to shuffle a column");
    let sample = spread(rows, most).map(|row| row as u32).collect_vec();
    let mut donors = sample.clone();
    let mut draws = Draws::new(0, "donors");
    // Sattolo's shuffle, which leaves no row with itself.
    for last in (1..donors.len()).rev() {
        donors.swap(last, draws.below(last));
    }
    Ok((sample, donors))
}

impl Encoder {
    /// Statistics follow the shuffled column. At most `most` rows are taken.
    pub fn encode_shuffled(&self, data: &DataSpec, most: usize, visit: Visit) -> Result<()> {
        match &self.features {
            Features::Table(columns) => self.shuffle_table(columns, data, most, visit),
            Features::Sparse(columns) => self.shuffle_sparse(columns, data, most, visit),
        }
    }

    fn shuffle_table(
        &self,
        columns: &TableColumns,
        data: &DataSpec,
        most: usize,
        visit: Visit,
    ) -> Result<()> {
        let new = NewTable::read(self, columns, data, &listed(data, Path::new(""))?)?;
        let encoder = new.encoder()?;
        let (rows, donors) = sample_and_donors(new.table.rows(), most)?;
        visit(None, &self.encode_examples(&encoder, &Examples::of(rows.clone()), &new.values)?);
        for name in columns.fields_and_keys().map(|field| &field.column).unique() {
            let examples = Examples {
                rows: rows.clone(),
                item_rows: Some(donors.clone()),
                item_columns: vec![name.clone()],
            };
            visit(Some(name), &self.encode_examples(&encoder, &examples, &new.values)?);
        }
        Ok(())
    }

    fn shuffle_sparse(
        &self,
        columns: &SparseColumns,
        data: &DataSpec,
        most: usize,
        visit: Visit,
    ) -> Result<()> {
        let plain = self.encode_plain_sparse(columns, data, &listed(data, Path::new(""))?)?;
        let rows = &plain.rows;
        let (sample, donors) = sample_and_donors(rows.len(), most)?;
        let fields = columns.lack_of_fields().is_none().then(|| columns.blocks());
        let column_of = |entry: usize| rows.field(entry).map_or(rows.features[entry], u32::from);
        let shuffled = |column: Option<u32>| {
            let write = |stem: &Path| {
                write_rows(stem, fields.as_ref().map(Vec::len), sample.len(), |range, chunk| {
                    for index in range {
                        let is_shuffled = |entry: &usize| Some(column_of(*entry)) == column;
                        let own = rows.entries(sample[index] as usize).filter(|entry| !is_shuffled(entry));
                        let lent = rows.entries(donors[index] as usize).filter(is_shuffled);
                        for entry in own.chain(lent).sorted_by_key(|&entry| rows.field(entry)) {
                            let field = rows.field(entry).map_or(0, usize::from);
                            chunk.push(field, rows.features[entry], rows.value(entry));
                        }
                        chunk.end_row(rows.labels[sample[index] as usize]);
                    }
                    Ok(())
                })
            };
            self.with_sparse_statistics(Encoded::write(plain.is_labelled, write)?)
        };
        let names = match &fields {
            Some(blocks) => blocks.iter().map(|block| block.field.name.clone()).collect_vec(),
            None => columns.slots().map(|(_, slot)| slot.name().to_owned()).collect(),
        };
        visit(None, &shuffled(None)?);
        for column in
            most_frequent(rows, &sample, column_of, if fields.is_some() { usize::MAX } else { MOST_FEATURES })
        {
            visit(Some(&names[column as usize]), &shuffled(Some(column))?);
        }
        Ok(())
    }
}

fn most_frequent(rows: &Rows, sample: &[u32], column_of: impl Fn(usize) -> u32, most: usize) -> Vec<u32> {
    let counts = sample.iter().flat_map(|&row| rows.entries(row as usize)).map(column_of).counts();
    let ranked = counts.into_iter().sorted_by_key(|&(column, count)| (usize::MAX - count, column));
    ranked.take(most).map(|(column, _)| column).collect()
}
