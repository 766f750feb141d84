//! Reading the columns that weigh and group a table's rows.

use anyhow::Result;
use itertools::Itertools;

use crate::data::read::column::CodedColumn;
use crate::data::spec::Decimal;

/// Each row's weight.
pub fn weights(column: &CodedColumn, mark: Decimal) -> Result<Vec<f32>> {
    let check = |(value, weight): (usize, f64)| {
        let weight = Some(weight as f32).filter(|weight| weight.is_finite() && *weight >= 0.0);
        weight.ok_or_else(|| column.blame_value(value, "is not a weight of 0 or more"))
    };
    let weights: Vec<f32> = column.numbers(mark, true)?.into_iter().enumerate().map(check).try_collect()?;
    Ok(column.per_row(&weights))
}

/// The column's name, and each row's group. Groups are numbered in order of appearance, whatever their type.
pub fn groups(column: &CodedColumn) -> Result<(String, Vec<u32>)> {
    let categories = column.categories()?;
    let mut numbers = vec![None; categories.names.len()];
    let mut unused = 0..;
    let number =
        |category: u32| *numbers[category as usize].get_or_insert_with(|| unused.next().unwrap_or_default());
    Ok((column.name.clone(), column.per_row(&categories.of_value).into_iter().map(number).collect()))
}
