//! The keys that let a trial do without some of the data's fields.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::{Field, FieldRole, Name, Schema};
use crate::suggest::suggestion;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UseStatistics {
    /// The statistics, and every column.
    Beside,
    /// The statistics, and the columns that have none of their own.
    Instead,
    No,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UseNumbers {
    Both,
    Scaled,
    Bucketed,
}

/// The schema as a trial sees it. A field that it does without is neither linear nor embedded.
pub fn viewed(
    schema: &Schema,
    statistics: UseStatistics,
    numbers: UseNumbers,
    without: &[Name],
) -> Result<Schema> {
    let mut schema = schema.clone();
    let fields = match &mut schema.fields {
        Ok(fields) => fields,
        Err(_) if without.is_empty() => return Ok(schema),
        Err(cause) => bail!("`without` needs fields, and {cause}"),
    };
    for Name(name) in without {
        let columns = fields.iter().flat_map(Field::columns).map(String::as_str).unique();
        ensure!(
            columns.clone().contains(name.as_str()),
            "without: no feature comes from `{name}`; {}",
            suggestion(name, columns)
        );
    }
    for field in fields.iter_mut() {
        let is_used = match field.role {
            FieldRole::Plain => true,
            FieldRole::Scaled => numbers != UseNumbers::Bucketed,
            FieldRole::Bucketed => numbers != UseNumbers::Scaled,
            FieldRole::Summarised => statistics != UseStatistics::Instead,
            FieldRole::Statistic => statistics != UseStatistics::No,
        };
        let is_used = is_used && !without.iter().any(|name| field.columns().contains(&name.0));
        field.linear &= is_used;
        field.embedded &= is_used;
    }
    let has_input = fields.is_empty() || fields.iter().any(|field| field.linear || field.embedded);
    ensure!(has_input, "`without` and `use_statistics` leave it no column");
    Ok(schema)
}
