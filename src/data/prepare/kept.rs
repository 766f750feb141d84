//! Columns of new rows that are passed on as they are, beside the predictions.

use std::path::Path;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use polars::prelude::{IntoSeries, Series};

use super::new_rows::open_scan;
use crate::data::columns::encoder::{Encoder, Features};
use crate::data::fetch::inputs::listed;
use crate::data::read::cast::text::texts;
use crate::data::read::names;
use crate::data::read::scan::{Scan, Wanted};
use crate::data::spec::DataSpec;

impl Encoder {
    /// The named columns of the files of `data.path`: typed where the files agree on a type, and text otherwise.
    pub fn read_columns(&self, data: &DataSpec, wanted: &[String]) -> Result<Vec<Series>> {
        let Features::Table(columns) = &self.features else {
            bail!("libFM and libFFM rows have no columns to keep");
        };
        let inputs = listed(data, Path::new(""))?;
        let scan = open_scan(columns, data, &inputs)?;
        let known = scan.columns().into_iter().map(|(name, _)| name).collect_vec();
        let find = |name: &String| Ok(known[names::find(&known, name, &scan.first_file().shown)?].clone());
        let wanted: Vec<String> = wanted.iter().map(find).collect::<Result<_>>()?;
        read_whole(scan, &wanted)
    }
}

/// The cells as the reader gives them, with nothing cast or merged.
pub(super) fn read_whole(scan: Scan, names: &[String]) -> Result<Vec<Series>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let wanted =
        names.iter().map(|name| Wanted { name: name.clone(), is_optional: false, is_category: true });
    let mut batches = vec![Vec::new(); names.len()];
    scan.run(&wanted.collect_vec(), |rows| {
        batches.iter_mut().zip(rows.columns).for_each(|(own, batch)| own.push(batch));
        true
    })?;
    let whole = |(batches, name): (_, &String)| Ok(joined(batches)?.with_name(name.as_str().into()));
    batches.into_iter().zip(names).map(whole).collect()
}

/// A column as a CSV file has it.
pub fn as_text(series: &Series) -> Result<Series> {
    let cells = texts(series)
        .with_context(|| format!("`{}` can't be written as text; write Parquet", series.name()))?;
    Ok(cells.into_series().with_name(series.name().clone()))
}

fn joined(mut batches: Vec<Series>) -> Result<Series> {
    if !batches.iter().map(|batch| batch.dtype()).all_equal() {
        batches = batches.iter().map(as_text).try_collect()?;
    }
    let Some((first, rest)) = batches.split_first_mut() else { bail!("the file has a header and no rows") };
    rest.iter().try_for_each(|batch| first.append(batch).map(drop))?;
    Ok(first.rechunk())
}
