//! Parquet, a row group at a time.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use polars::io::parquet::metadata::FileMetadataRef;
use polars::prelude::{
    ArrowDataType, ArrowSchema, Column, DataType, ParquetReader, PolarsResult, SerReader, StringChunked,
};

use polars_parquet::write::{FileMetadata, ParquetType, SchemaDescriptor};

use super::source::{Batch, Hint};

/// Small row groups are read together, up to this many rows.
const BATCH_ROWS: usize = 1 << 16;
const LIST_SEPARATOR: char = '|';

pub struct Parquet {
    path: PathBuf,
    metadata: FileMetadataRef,
    /// For each column of decimals, its digits after the point.
    scales: Vec<Option<usize>>,
    groups_read: usize,
    rows_read: usize,
}

/// polars panics on some damaged files.
fn guarded<T>(path: &Path, read: impl FnOnce(ParquetReader<File>) -> PolarsResult<T>) -> Result<T> {
    let attempt = || {
        let reader = ParquetReader::new(File::open(path)?);
        anyhow::Ok(catch_unwind(AssertUnwindSafe(|| read(reader))).map_err(|_| anyhow!("it is damaged"))??)
    };
    attempt().with_context(|| format!("cannot read {} as Parquet", path.display()))
}

fn hint(kind: &ArrowDataType) -> Hint {
    use ArrowDataType::*;
    match kind {
        List(item) | LargeList(item)
            if !matches!(item.dtype(), Float32 | Float64) && hint(item.dtype()) == Hint::None =>
        {
            Hint::List(LIST_SEPARATOR)
        }
        List(_) | LargeList(_) | FixedSizeList(..) | FixedSizeBinary(_) | Struct(_) | Map(..)
        | Duration(_) => Hint::Unusable,
        Dictionary(..) => Hint::Category,
        _ => Hint::None,
    }
}

/// polars is built without narrow unsigned integers and decimals, so these are read as what they are stored as.
fn with_stored_types(metadata: &FileMetadata, schema: &ArrowSchema) -> FileMetadata {
    let mut fields = metadata.schema().fields().to_vec();
    for (field, read) in fields.iter_mut().zip(schema.iter_values()) {
        let is_lacking = matches!(read.dtype(), ArrowDataType::UInt8 | ArrowDataType::UInt16)
            || scale(read.dtype()).is_some();
        if let (true, ParquetType::PrimitiveType(stored)) = (is_lacking, field) {
            (stored.logical_type, stored.converted_type) = (None, None);
        }
    }
    let schema_descr = SchemaDescriptor::new(metadata.schema().name().into(), fields);
    FileMetadata { schema_descr, key_value_metadata: None, ..metadata.clone() }
}

fn scale(kind: &ArrowDataType) -> Option<usize> {
    use ArrowDataType::{Decimal, Decimal32, Decimal64};
    if let Decimal(_, scale) | Decimal32(_, scale) | Decimal64(_, scale) = kind { Some(*scale) } else { None }
}

/// A decimal is stored as an integer, or as the big-endian bytes of one.
fn decimals_as_text(column: &Column, scale: usize) -> PolarsResult<StringChunked> {
    let from_bytes = |bytes: &[u8]| {
        let sign = -i128::from(bytes.first().is_some_and(|&first| first >= 0x80));
        bytes.iter().fold(sign, |whole, &byte| whole << 8 | i128::from(byte))
    };
    let wholes = match column.binary() {
        Ok(stored) => stored.iter().map(|bytes| bytes.map(from_bytes)).collect_vec(),
        Err(_) => column.cast(&DataType::Int64)?.i64()?.iter().map(|whole| whole.map(i128::from)).collect(),
    };
    let text = |whole: i128| {
        if scale == 0 { whole.to_string() } else { (whole as f64 / 10f64.powi(scale as i32)).to_string() }
    };
    Ok(wholes.into_iter().map(|whole| whole.map(text)).collect())
}

fn as_text(column: &Column) -> PolarsResult<StringChunked> {
    let plain = match column.dtype() {
        DataType::List(_) => {
            let lists = column.cast(&DataType::List(Box::new(DataType::String)))?;
            let join = |items: Option<polars::prelude::Series>| {
                Some(items?.str().ok()?.iter().flatten().join(&LIST_SEPARATOR.to_string()))
            };
            return Ok(lists
                .list()?
                .amortized_iter()
                .map(|items| join(items.map(|items| items.deep_clone())))
                .collect());
        }
        // Times with a zone are stored in UTC, and are read so.
        DataType::Datetime(unit, Some(_)) => {
            column.cast(&DataType::Int64)?.cast(&DataType::Datetime(*unit, None))?
        }
        _ => column.clone(),
    };
    plain.cast(&DataType::String)?.str().cloned()
}

impl Parquet {
    /// Also gives each column's name.
    pub fn open(path: &Path) -> Result<(Self, Vec<(String, Hint)>)> {
        let (schema, metadata) =
            guarded(path, |mut reader| Ok((reader.schema()?, reader.get_metadata()?.clone())))?;
        let header =
            schema.iter_values().map(|field| (field.name.to_string(), hint(field.dtype()))).collect();
        let scales = schema.iter_values().map(|field| scale(field.dtype())).collect();
        let metadata = with_stored_types(&metadata, &schema).into();
        Ok((Self { path: path.to_owned(), metadata, scales, groups_read: 0, rows_read: 0 }, header))
    }

    pub fn next_batch(&mut self, positions: &[usize]) -> Result<Option<Batch>> {
        let first = self.rows_read;
        while let Some(group) = self.metadata.row_groups.get(self.groups_read)
            && self.rows_read - first < BATCH_ROWS
        {
            (self.groups_read, self.rows_read) = (self.groups_read + 1, self.rows_read + group.num_rows());
        }
        if self.rows_read == first {
            return Ok(None);
        }
        let columns = guarded(&self.path, |mut reader| {
            reader.set_metadata(self.metadata.clone());
            let reader = reader.with_slice(Some((first, self.rows_read - first)));
            let frame = reader.with_projection(Some(positions.to_vec())).finish()?;
            let text = |(column, &at): (&Column, &usize)| {
                self.scales[at].map_or_else(|| as_text(column), |scale| decimals_as_text(column, scale))
            };
            frame.columns().iter().zip(positions).map(text).collect()
        })?;
        Ok(Some(Batch { columns, lines: (first as u64 + 1..=self.rows_read as u64).collect() }))
    }
}
