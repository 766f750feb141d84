//! Parquet and Feather, whose columns have Arrow's types.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use chrono::FixedOffset;
use polars::prelude::{
    ArrowDataType, ArrowSchema, Column, DataFrame, DataType, IntoColumn, ParquetReader, PolarsResult,
    SerReader, TimeUnit,
};
use polars_arrow::io::ipc::read as feather;
use polars_parquet::{read as parquet, write::schema_to_metadata_key};

use super::frame::{Batch, Hint, Reader, guarded};
use super::origins::excerpt;

/// Small row groups are read together, up to this many rows.
const BATCH_ROWS: usize = 1 << 16;

pub struct ArrowFile {
    path: PathBuf,
    schema: ArrowSchema,
    /// By position, the columns whose zone polars lacks, such as +05:30. `schema` has them in UTC.
    offsets: HashMap<usize, FixedOffset>,
    layout: Layout,
    groups_read: usize,
    rows_read: usize,
}

enum Layout {
    Parquet(Arc<parquet::FileMetadata>),
    Feather(Box<feather::FileMetadata>),
}

impl ArrowFile {
    pub fn parquet(path: &Path) -> Result<Self> {
        let open = || {
            let mut metadata = parquet::read_metadata(&mut File::open(path)?)?;
            let mut schema = parquet::infer_schema(&metadata)?;
            let offsets = take_odd_offsets(&mut schema);
            if !offsets.is_empty() {
                metadata.key_value_metadata = Some(vec![schema_to_metadata_key(&schema)]);
            }
            Ok(Self::new(path, schema, offsets, Layout::Parquet(Arc::new(metadata))))
        };
        guarded(open).with_context(|| format!("cannot read {} as Parquet", path.display()))
    }

    pub fn feather(path: &Path) -> Result<Self> {
        let open = || {
            let mut metadata = feather::read_file_metadata(&mut File::open(path)?)?;
            let offsets = take_odd_offsets(Arc::make_mut(&mut metadata.schema));
            Ok(Self::new(
                path,
                ArrowSchema::clone(&metadata.schema),
                offsets,
                Layout::Feather(Box::new(metadata)),
            ))
        };
        guarded(open).with_context(|| format!("cannot read {} as Feather", path.display()))
    }

    fn new(path: &Path, schema: ArrowSchema, offsets: HashMap<usize, FixedOffset>, layout: Layout) -> Self {
        Self { path: path.to_owned(), schema, offsets, layout, groups_read: 0, rows_read: 0 }
    }

    pub fn header(&self) -> Vec<(String, Hint)> {
        let hint = |dtype| if is_usable(dtype) { Hint::None } else { Hint::Unusable };
        self.schema.iter_values().map(|field| (field.name.to_string(), hint(field.dtype()))).collect()
    }

    /// The next rows, and how many row groups they are; `None` at the end.
    fn read(&self, positions: &[usize]) -> PolarsResult<Option<(DataFrame, usize)>> {
        let file = File::open(&self.path)?;
        let projection = Some(positions.to_vec());
        match &self.layout {
            Layout::Parquet(metadata) => {
                let mut groups = 0;
                let mut rows = 0;
                while let Some(group) =
                    metadata.row_groups.get(self.groups_read + groups).filter(|_| rows < BATCH_ROWS)
                {
                    groups += 1;
                    rows += group.num_rows();
                }
                let mut reader = ParquetReader::new(file).with_slice(Some((self.rows_read, rows)));
                reader.set_metadata(metadata.clone());
                (rows > 0).then(|| Ok((reader.with_projection(projection).finish()?, groups))).transpose()
            }
            Layout::Feather(metadata) => {
                let blocks = metadata.blocks.iter().skip(self.groups_read).take(1).cloned().collect();
                let next = feather::FileMetadata { blocks, ..feather::FileMetadata::clone(metadata) };
                let batch = feather::FileReader::new(file, next, projection, None).next().transpose()?;
                Ok(batch.map(|batch| (batch.into(), 1)))
            }
        }
    }

    fn failure(&self, positions: &[usize]) -> String {
        let format =
            if matches!(self.layout, Layout::Parquet(_)) { "Parquet" } else { "Feather; save it as Parquet" };
        let failing = positions.iter().find(|&&position| guarded(|| self.read(&[position])).is_err());
        let column = failing.and_then(|&position| self.schema.get_at_index(position));
        let part = column.map(|(name, _)| format!("column `{}` of ", excerpt(name))).unwrap_or_default();
        format!("cannot read {part}{} as {format}", self.path.display())
    }
}

impl Reader for ArrowFile {
    fn next_batch(&mut self, positions: &[usize]) -> Result<Option<Batch>> {
        let read = guarded(|| self.read(positions)).with_context(|| self.failure(positions))?;
        let Some((frame, groups)) = read else { return Ok(None) };
        let rows = frame.height();
        let restore = |(column, position): (Column, &usize)| match self.offsets.get(position) {
            Some(&offset) => as_text_with_offset(&column, offset),
            None => Ok(column),
        };
        let columns =
            frame.into_columns().into_iter().zip(positions).map(restore).collect::<PolarsResult<_>>()?;
        let first = self.rows_read as u64 + 1;
        self.groups_read += groups;
        self.rows_read += rows;
        Ok(Some(Batch {
            frame: DataFrame::new(rows, columns)?,
            lines: (first..=self.rows_read as u64).collect(),
        }))
    }
}

/// polars knows only the fixed offsets of whole hours. This puts UTC in place of the others, and returns them.
fn take_odd_offsets(schema: &mut ArrowSchema) -> HashMap<usize, FixedOffset> {
    let mut offsets = HashMap::new();
    for (position, field) in schema.iter_values_mut().enumerate() {
        if let ArrowDataType::Timestamp(_, Some(zone)) = &mut field.dtype
            && let Some(offset) =
                zone.parse::<FixedOffset>().ok().filter(|offset| offset.local_minus_utc() % 3600 != 0)
        {
            offsets.insert(position, offset);
            *zone = "UTC".into();
        }
    }
    offsets
}

fn as_text_with_offset(times: &Column, offset: FixedOffset) -> PolarsResult<Column> {
    let naive = DataType::Datetime(TimeUnit::Microseconds, None);
    let clocks =
        times.cast(&naive)?.cast(&DataType::Int64)? + i64::from(offset.local_minus_utc()) * 1_000_000;
    Ok(clocks.cast(&naive)?.datetime()?.to_string(&format!("%F %T%.f{offset}"))?.into_column())
}

/// Whether the type holds single values, or lists of categories.
fn is_usable(dtype: &ArrowDataType) -> bool {
    use ArrowDataType::*;
    match dtype {
        Extension(extension) => is_usable(&extension.inner),
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            let is_vector = matches!(item.dtype(), Float16 | Float32 | Float64 | List(_) | LargeList(_));
            !is_vector && is_usable(item.dtype())
        }
        Struct(_) | Map(..) | Union(_) | Duration(_) | Interval(_) | Decimal256(39.., _) => false,
        _ => true,
    }
}
