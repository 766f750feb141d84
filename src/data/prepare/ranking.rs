//! What a ranking task needs beside its three splits.

use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::built::BuiltRanking;
use crate::data::columns::field::FieldRole;
use crate::data::columns::fitted::{FittedField, TableColumns, Transform};
use crate::data::encoded::dataset::{Log, LogFacts};
use crate::data::encoded::table::{RowValues, TableEncoder};
use crate::data::spec::{DataSpec, NegativeSpec};
use crate::data::split::examples::Examples;
use crate::data::split::ranking::NumberedLog;

pub fn write_log(
    folder: &Path,
    log: NumberedLog,
    data: &DataSpec,
    spec: &NegativeSpec,
    encoder: &TableEncoder,
) -> Result<()> {
    let facts = LogFacts {
        user_column: spec.user.0.clone(),
        item_column: spec.item.0.clone(),
        trained_users: log.users.trained,
        trained_items: log.items.trained,
        negatives: spec.count as usize,
        candidates: data.sampled_candidates(),
        seed: data.split_seed.unwrap_or(0),
    };
    Log::write(folder, log, facts, |rows, stem| {
        encoder.write(&Examples::of(rows), &RowValues::default(), stem)
    })
}

pub fn describe(
    spec: &NegativeSpec,
    columns: &TableColumns,
    item_columns: &[String],
) -> Result<BuiltRanking> {
    let is_own = |field: &FittedField| {
        field.column == spec.item.0
            && field.role == FieldRole::Plain
            && matches!(field.transform, Transform::Categories { .. })
    };
    let own = columns
        .fields
        .iter()
        .position(is_own)
        .with_context(|| format!("to be ranked, `{}` must be categorical", spec.item))?;
    let others = columns.fields.iter().positions(|field| item_columns.contains(&field.column));
    Ok(BuiltRanking {
        item_fields: [own].into_iter().chain(others).unique().collect(),
        positive_share: 1.0 / (1 + spec.count) as f32,
    })
}
