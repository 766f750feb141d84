//! Columns of new rows that are passed on as they are, beside the predictions.

use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use polars::prelude::{IntoSeries, Series};

use super::new_rows::open_scan;
use crate::data::columns::encoder::{Encoder, Features};
use crate::data::fetch::inputs::listed;
use crate::data::read::cast::text::texts;
use crate::data::read::names;
use crate::data::read::scan::Wanted;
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
        let find = |name: &String| {
            let index = names::find(&known, name, &scan.first_file().shown)?;
            anyhow::Ok(Wanted { name: known[index].clone(), is_optional: false, is_category: true })
        };
        let wanted: Vec<Wanted> = wanted.iter().map(find).try_collect()?;
        let mut batches = vec![Vec::new(); wanted.len()];
        scan.run(&wanted, |rows| {
            batches.iter_mut().zip(rows.columns).for_each(|(own, batch)| own.push(batch));
            true
        })?;
        let whole =
            |(batches, column): (_, &Wanted)| Ok(joined(batches)?.with_name(column.name.as_str().into()));
        batches.into_iter().zip(&wanted).map(whole).collect()
    }
}

/// A column as a CSV file has it.
pub fn as_text(series: &Series) -> Result<Series> {
    Ok(texts(series)?.into_series().with_name(series.name().clone()))
}

fn joined(mut batches: Vec<Series>) -> Result<Series> {
    if !batches.iter().map(|batch| batch.dtype()).all_equal() {
        batches = batches.iter().map(as_text).try_collect()?;
    }
    let Some((first, rest)) = batches.split_first_mut() else { bail!("the file has a header and no rows") };
    rest.iter().try_for_each(|batch| first.append(batch).map(drop))?;
    Ok(first.rechunk())
}
