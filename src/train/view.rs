//! The keys that let a trial do without some of the data's fields.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::{FieldRole, Schema};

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
pub fn viewed(schema: &Schema, statistics: UseStatistics, numbers: UseNumbers) -> Result<Schema> {
    let mut schema = schema.clone();
    let Ok(fields) = &mut schema.fields else { return Ok(schema) };
    for field in fields.iter_mut() {
        let is_used = match field.role {
            FieldRole::Plain => true,
            FieldRole::Scaled => numbers != UseNumbers::Bucketed,
            FieldRole::Bucketed => numbers != UseNumbers::Scaled,
            FieldRole::Summarised => statistics != UseStatistics::Instead,
            FieldRole::Statistic => statistics != UseStatistics::No,
        };
        field.linear &= is_used;
        field.embedded &= is_used;
    }
    let has_input = fields.is_empty() || fields.iter().any(|field| field.linear || field.embedded);
    ensure!(has_input, "without the statistics it has no column; change use_statistics");
    Ok(schema)
}
