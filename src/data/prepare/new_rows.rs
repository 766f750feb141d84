//! Encoding new rows as the training rows were.

use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use tempfile::TempDir;

use super::roles;
use super::training_table::missing_words;
use crate::data::columns::encoder::{Encoder, Features};
use crate::data::columns::fitted::{FittedField, TableColumns, Transform};
use crate::data::columns::sparse::SparseColumns;
use crate::data::disk::cache;
use crate::data::encoded::dataset::{ColumnSummary, Rows};
use crate::data::encoded::lookup::Notation;
use crate::data::encoded::sparse as encode_sparse;
use crate::data::encoded::table::{RowValues, TableEncoder};
use crate::data::fetch::inputs::{Input, listed};
use crate::data::read::cast::times::Style;
use crate::data::read::join::SideTable;
use crate::data::read::load::{LoadedTable, load};
use crate::data::read::scan::{Scan, Wanted};
use crate::data::read::settings::Expected;
use crate::data::read::sparse;
use crate::data::spec::{DataSpec, Decimal};
use crate::data::split::examples::Examples;

pub struct Encoded {
    pub rows: Rows,
    /// Whether every row has a label.
    pub is_labelled: bool,
    pub columns: Vec<ColumnSummary>,
    pub notes: Vec<String>,
    _folder: TempDir,
}

impl Encoder {
    /// Encodes the files of `data.path`. Of the other keys, only those on how a file is written count.
    pub fn encode(&self, data: &DataSpec) -> Result<Encoded> {
        let inputs = listed(data, Path::new(""))?;
        match &self.features {
            Features::Table(columns) => self.encode_table(columns, data, &inputs),
            Features::Sparse(columns) => self.encode_sparse(columns, data, &inputs),
        }
    }

    fn encode_sparse(&self, columns: &SparseColumns, data: &DataSpec, inputs: &[Input]) -> Result<Encoded> {
        let folder = cache::scratch()?;
        let stem = folder.path().join("rows");
        let read = sparse::read(inputs, columns.format, &data.into(), false, folder.path())?;
        let all = (0..u32::try_from(read.labels.len())?).collect_vec();
        let is_labelled = !read.labels.iter().any(|label| label.is_nan())
            && self.label.are_its_own(&read.labels, |row| read.origins.of(row))?;
        let rows = encode_sparse::write(columns, &read, &all, &self.label, &stem)?.open(&stem)?;
        let columns = encode_sparse::summarise(columns, &[&rows]);
        Ok(Encoded { rows, is_labelled, columns, notes: Vec::new(), _folder: folder })
    }

    fn encode_table(&self, columns: &TableColumns, data: &DataSpec, inputs: &[Input]) -> Result<Encoded> {
        let decimal = data.decimal.or(columns.decimal);
        let mut table = load_table(columns, data, inputs)?;
        let mut notes = std::mem::take(&mut table.notes);
        let numeric =
            columns.fields.iter().filter(|field| field.transform.reads_numbers()).map(|field| &field.column);
        let marks = table.decimal_marks(numeric, decimal)?;
        let encoder = TableEncoder::new(
            columns,
            &table,
            Notation { marks: &marks, date_format: data.date_format.as_deref() },
        )?;
        let examples = [Examples::of((0..table.rows() as u32).collect())];
        let (summaries, warnings) = encoder.coverage(&examples, "these rows")?;
        notes.extend(warnings);
        notes.extend(doubt_about_clock(columns, &table));
        notes.extend(columns.fields.iter().filter_map(|field| other_zone(field, &table)));

        let values = self.row_values(columns, &table, decimal)?;
        let folder = cache::scratch()?;
        let stem = folder.path().join("rows");
        let rows = encoder.write(&examples[0], &values, &stem)?.open(&stem)?;
        Ok(Encoded { rows, is_labelled: values.labels.is_some(), columns: summaries, notes, _folder: folder })
    }

    /// The labels, weights and groups, each if every row has one.
    fn row_values(
        &self,
        columns: &TableColumns,
        table: &LoadedTable,
        decimal: Option<Decimal>,
    ) -> Result<RowValues> {
        let column = |role: &Option<String>| table.columns.get(role.as_ref()?);
        let mark = |name: &String| table.decimal_marks([name], decimal).ok().map(|marks| marks[name]);
        let mut values = RowValues::default();
        if let Some(column) = column(&columns.roles.label)
            && let Some(mark) = mark(&column.name)
        {
            let written = self.label.new_labels(column, columns.roles.positive.as_deref(), mark)?;
            values.labels =
                written.map(|labels| labels.into_iter().map(|label| self.label.apply(label)).collect());
        }
        values.weights =
            column(&columns.roles.weight).and_then(|column| roles::weights(column, mark(&column.name)?).ok());
        values.groups = column(&columns.roles.group).map(roles::groups).transpose()?;
        Ok(values)
    }
}

/// Training times with several offsets name no one clock to convert new ones to.
fn other_zone(field: &FittedField, table: &LoadedTable) -> Option<String> {
    let (Transform::Hour(style), [_, ..]) = (&field.transform, &field.offsets[..]) else { return None };
    let (_, moments) = table.columns[&field.column].moments(None, Some(style)).ok()?;
    let offset =
        moments.iter().filter_map(|moment| (*moment)?.offset).find(|own| !field.offsets.contains(own))?;
    Some(format!(
        "Warning: `{}` has times at UTC{:+}, which training did not. Their hours are read as written; give them in the \
         training times' zone.",
        field.column,
        f64::from(offset) / 3600.0
    ))
}

/// A model of format 1 does not record whether its Parquet file had zoned times, which it read in UTC, or text.
fn doubt_about_clock(columns: &TableColumns, table: &LoadedTable) -> Option<String> {
    let has_offset =
        |text: &str| Style::DayFirst.read(text).is_some_and(|moment| moment.offset.unwrap_or(0) != 0);
    let mut hours = columns.fields.iter().filter(|field| matches!(field.transform, Transform::Hour(_)));
    let field = hours.find(|field| {
        columns.conventions.parquet_in_utc && table.columns[&field.column].written().any(has_offset)
    })?;
    Some(format!(
        "Warning: `{}` is read on its own clock here. If this model was trained on Parquet's zoned times, it saw them \
         in UTC; convert these to UTC, or train it again.",
        field.column
    ))
}

/// The features' columns, from the files or else from the stored side tables, and those of the roles that are there.
fn load_table(columns: &TableColumns, data: &DataSpec, inputs: &[Input]) -> Result<LoadedTable> {
    let expected = Expected { names: columns.header.clone(), as_trained: Some(columns.reading.clone()) };
    let scan = Scan::open_new_rows(inputs, data.into(), expected, columns.roles.label.clone())?;
    let mut wanted: IndexMap<&String, Wanted> = IndexMap::new();
    let want =
        |name: &String, is_optional, is_category| Wanted { name: name.clone(), is_optional, is_category };
    for field in &columns.fields {
        let is_category = matches!(field.transform, Transform::Categories { .. });
        wanted.entry(&field.column).or_insert_with(|| want(&field.column, false, is_category));
    }
    let is_joined = |name: &String| {
        columns.sides.iter().flat_map(|side| &side.columns).any(|column| column.name == *name)
    };
    for name in [&columns.roles.label, &columns.roles.weight, &columns.roles.group].into_iter().flatten() {
        if scan.has(name) || is_joined(name) {
            wanted
                .entry(name)
                .or_insert_with(|| want(name, true, Some(name) == columns.roles.group.as_ref()));
        }
    }
    let mut joins: Vec<&SideTable> = Vec::new();
    for side in columns.sides.iter().rev() {
        // A file's own column comes before a side table's, so new rows may describe new items.
        let lacking =
            side.columns.iter().filter(|column| !scan.columns().iter().any(|(name, _)| *name == column.name));
        if lacking.filter_map(|column| wanted.shift_remove(&column.name)).count() > 0 {
            wanted.insert(&side.on, want(&side.on, false, true));
            joins.push(side);
        }
    }
    let missing = [columns.missing.clone(), missing_words(data)].concat();
    let mut table =
        load(scan, &wanted.into_values().collect_vec(), &missing, data.decimal.or(columns.decimal))?;
    joins.iter().rev().try_for_each(|side| side.join_to(&mut table, false))?;
    Ok(table)
}
