//! Parquet, a row group at a time.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use polars::io::parquet::metadata::FileMetadataRef;
use polars::prelude::{
    ArrowDataType, Column, DataType, ParquetReader, PolarsResult, SerReader, StringChunked,
};

use super::source::{Batch, Hint};

/// Small row groups are read together, up to this many rows.
const BATCH_ROWS: usize = 1 << 16;
const LIST_SEPARATOR: char = '|';

pub struct Parquet {
    path: PathBuf,
    metadata: FileMetadataRef,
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
        Ok((Self { path: path.to_owned(), metadata, groups_read: 0, rows_read: 0 }, header))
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
            frame.columns().iter().map(as_text).collect()
        })?;
        Ok(Some(Batch { columns, lines: (first as u64 + 1..=self.rows_read as u64).collect() }))
    }
}
