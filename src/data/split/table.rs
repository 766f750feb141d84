//! Splitting a table's rows at random, by time or by group.

use anyhow::{Result, ensure};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::assign::{SPLIT_TITLES, Splits, assign};
use super::folds::Method;
use super::separation::Separation;
use crate::data::read::cast::text::category;
use crate::data::read::column::CodedColumn;
use crate::data::read::load::LoadedTable;
use crate::data::spec::{DataSpec, Decimal};

/// `class` gives a row's class, for a random split.
pub fn split_rows(table: &LoadedTable, data: &DataSpec, class: &dyn Fn(u32) -> usize) -> Result<Splits> {
    let Some(key) = ordering(table, data)? else { return assign(data, table.counts, Method::Random(class)) };
    match data.negatives.as_ref().filter(|_| data.split_last.is_some()) {
        Some(negatives) => {
            let users = table.columns[&negatives.user.0].category_codes()?;
            assign(data, table.counts, Method::Last { user: &|row| users[row as usize], time: &key })
        }
        None => assign(data, table.counts, Method::Ordered(&key)),
    }
}

/// Training rows are kept apart as the splits are. A sampled negative has the row of its positive.
pub fn separation(table: &LoadedTable, data: &DataSpec, rows: &[u32]) -> Result<Separation> {
    let rows = rows.iter().copied();
    Ok(match ordering(table, data)? {
        Some(time) if data.split_time.is_some() => Separation::Times(rows.map(time).collect()),
        Some(group) => Separation::of_groups(rows.map(|row| group(row).to_bits())),
        None => Separation::of_groups(rows.map(u64::from)),
    })
}

/// A row's time, or its group's position, if the split goes by one.
pub fn ordering<'a>(
    table: &'a LoadedTable,
    data: &DataSpec,
) -> Result<Option<impl Fn(u32) -> f64 + use<'a>>> {
    let Some(name) = [&data.split_time, &data.split_last, &data.split_group].into_iter().flatten().next()
    else {
        return Ok(None);
    };
    let column = &table.columns[&name.0];
    let keys = if data.split_group.is_some() { group_keys(column, data)? } else { time_keys(column, data)? };
    Ok(Some(move |row: u32| keys[column.codes[row as usize] as usize]))
}

/// A random order of the groups.
fn group_keys(column: &CodedColumn, data: &DataSpec) -> Result<Vec<f64>> {
    let key = |group| xxh3_64_with_seed(category(group).as_bytes(), data.split_seed.unwrap_or(0)) >> 11;
    Ok(column.texts()?.iter().map(|group| key(group) as f64).collect())
}

fn time_keys(column: &CodedColumn, data: &DataSpec) -> Result<Vec<f64>> {
    let numbers: Option<Vec<f64>> = column.lenient_numbers(Decimal::Point)?.iter().collect();
    let keys = match numbers.filter(|_| data.date_format.is_none()) {
        Some(numbers) => numbers,
        None => {
            let (_, moments) = column.moments(data.date_format.as_deref(), None)?;
            moments.iter().map(|moment| moment.map_or(f64::NAN, |moment| moment.instant())).collect()
        }
    };
    match keys.iter().position(|key| key.is_nan()) {
        Some(value) => Err(column.blame(value, "the time is missing, and the split needs one in every row")),
        None => Ok(keys),
    }
}

/// Leaves out the rows whose label is NaN. Returns a note that says how many they were.
pub fn drop_unlabelled(splits: &mut Splits, labels: &[f32]) -> Result<Option<String>> {
    let count = labels.iter().filter(|label| label.is_nan()).count();
    if count == 0 {
        return Ok(None);
    }
    for (rows, title) in splits.iter_mut().zip(SPLIT_TITLES) {
        rows.retain(|&row| !labels[row as usize].is_nan());
        ensure!(!rows.is_empty(), "no {title} row has a label; check `label`, and how the rows are split");
    }
    Ok(Some(format!("Rows left out for lack of a label: {count} of {}.", labels.len())))
}
