//! Encoding new rows as the training rows were.

use std::path::Path;

use anyhow::{Result, ensure};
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
use crate::data::encoded::statistics::{append, keys_of_fields};
use crate::data::encoded::store::Shape;
use crate::data::encoded::table::{RowValues, TableEncoder};
use crate::data::fetch::inputs::{Input, listed};
use crate::data::read::cast::times::Style;
use crate::data::read::join::SideTable;
use crate::data::read::load::{LoadedTable, Marks, load};
use crate::data::read::scan::{Scan, Wanted};
use crate::data::read::settings::Expected;
use crate::data::read::sparse;
use crate::data::spec::{DataSpec, Decimal};
use crate::data::split::examples::Examples;
use crate::data::statistics::keys::KeyColumn;

pub struct Encoded {
    pub rows: Rows,
    /// Whether every row has a label.
    pub is_labelled: bool,
    pub columns: Vec<ColumnSummary>,
    pub notes: Vec<String>,
    _folder: TempDir,
}

impl Encoded {
    /// The rows that `write` writes to a temporary stem.
    pub(super) fn write(is_labelled: bool, write: impl FnOnce(&Path) -> Result<Shape>) -> Result<Self> {
        let folder = cache::scratch()?;
        let stem = folder.path().join("rows");
        let rows = write(&stem)?.open(&stem)?;
        Ok(Self { rows, is_labelled, columns: Vec::new(), notes: Vec::new(), _folder: folder })
    }
}

/// A table of new rows, read as the training table was.
pub(super) struct NewTable<'a> {
    pub table: LoadedTable,
    pub values: RowValues,
    columns: &'a TableColumns,
    marks: Marks,
    date_format: Option<&'a str>,
}

impl<'a> NewTable<'a> {
    pub fn read(
        encoder: &Encoder,
        columns: &'a TableColumns,
        data: &'a DataSpec,
        inputs: &[Input],
    ) -> Result<Self> {
        let decimal = data.decimal.or(columns.decimal);
        let table = load_table(columns, data, inputs)?;
        let numeric =
            columns.fields.iter().filter(|field| field.transform.reads_numbers()).map(|field| &field.column);
        let marks = table.decimal_marks(numeric, decimal)?;
        let values = encoder.row_values(columns, &table, decimal)?;
        Ok(Self { table, values, columns, marks, date_format: data.date_format.as_deref() })
    }

    pub fn encoder(&self) -> Result<TableEncoder<'_>> {
        TableEncoder::new(
            self.columns,
            &self.table,
            Notation { marks: &self.marks, date_format: self.date_format },
        )
    }
}

impl Encoder {
    /// Encodes the files of `data.path`. Of the other keys, only those on how a file is written count.
    pub fn encode(&self, data: &DataSpec) -> Result<Encoded> {
        let inputs = listed(data, Path::new(""))?;
        match &self.features {
            Features::Table(columns) => self.encode_table(columns, data, &inputs),
            Features::Sparse(columns) => {
                self.with_sparse_statistics(self.encode_plain_sparse(columns, data, &inputs)?)
            }
        }
    }

    /// Without the statistics.
    pub(super) fn encode_plain_sparse(
        &self,
        columns: &SparseColumns,
        data: &DataSpec,
        inputs: &[Input],
    ) -> Result<Encoded> {
        let folder = cache::scratch()?;
        let read = sparse::read(inputs, columns.format, &data.into(), false, folder.path())?;
        let all = (0..u32::try_from(read.labels.len())?).collect_vec();
        let is_labelled = !read.labels.iter().any(|label| label.is_nan())
            && self.label.are_its_own(&read.labels, |row| read.origins.of(row))?;
        let encoded = Encoded::write(is_labelled, |stem| {
            encode_sparse::write(columns, &read, &all, &self.label, stem)
        })?;
        Ok(Encoded { columns: encode_sparse::summarise(columns, &[&encoded.rows]), ..encoded })
    }

    pub(super) fn with_sparse_statistics(&self, plain: Encoded) -> Result<Encoded> {
        let Some(statistics) = &self.statistics else { return Ok(plain) };
        let fields = self.fields().unwrap_or_default();
        let keys = keys_of_fields(&plain.rows, &plain.rows.indices(), &fields, &statistics.columns);
        self.with_statistics(plain, &keys)
    }

    fn with_statistics(&self, plain: Encoded, keys: &[KeyColumn]) -> Result<Encoded> {
        let Some(statistics) = &self.statistics else { return Ok(plain) };
        ensure!(keys.len() == statistics.columns.len(), "the stored columns are damaged");
        let (fields, values) = (self.fields().unwrap_or_default(), statistics.look_up(keys));
        let whole = Encoded::write(plain.is_labelled, |stem| append(&plain.rows, &fields, &values, stem))?;
        Ok(Encoded { columns: plain.columns, ..whole })
    }

    fn encode_table(&self, columns: &TableColumns, data: &DataSpec, inputs: &[Input]) -> Result<Encoded> {
        let new = NewTable::read(self, columns, data, inputs)?;
        let encoder = new.encoder()?;
        let examples = [Examples::of((0..new.table.rows() as u32).collect())];
        let (summaries, warnings) = encoder.coverage(&examples, "these rows")?;
        let mut notes = [new.table.notes.clone(), warnings].concat();
        notes.extend(doubt_about_clock(columns, &new.table));
        notes.extend(columns.fields.iter().filter_map(|field| other_zone(field, &new.table)));
        Ok(Encoded {
            columns: summaries,
            notes,
            ..self.encode_examples(&encoder, &examples[0], &new.values)?
        })
    }

    pub(super) fn encode_examples(
        &self,
        encoder: &TableEncoder,
        examples: &Examples,
        values: &RowValues,
    ) -> Result<Encoded> {
        let plain = Encoded::write(values.labels.is_some(), |stem| encoder.write(examples, values, stem))?;
        self.with_statistics(plain, &encoder.keys(examples))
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

pub(super) fn open_scan<'a>(
    columns: &TableColumns,
    data: &DataSpec,
    inputs: &'a [Input],
) -> Result<Scan<'a>> {
    let expected = Expected { names: columns.header.clone(), as_trained: Some(columns.reading.clone()) };
    Scan::open_new_rows(inputs, data.into(), expected, columns.roles.label.clone())
}

/// The features' columns, from the files or else from the stored side tables, and those of the roles that are there.
fn load_table(columns: &TableColumns, data: &DataSpec, inputs: &[Input]) -> Result<LoadedTable> {
    let scan = open_scan(columns, data, inputs)?;
    let mut wanted: IndexMap<&String, Wanted> = IndexMap::new();
    let want =
        |name: &String, is_optional, is_category| Wanted { name: name.clone(), is_optional, is_category };
    for field in columns.fields_and_keys() {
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
