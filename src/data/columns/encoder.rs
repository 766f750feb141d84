//! What was fitted on the training split: all that is needed to encode new rows, and to name features.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::field::{Block, Field, Slot};
use super::fitted::{Conventions, TableColumns};
use super::sparse::SparseColumns;
use crate::data::read::labels::LabelRule;
use crate::files::{self, Versioned};

pub const ENCODER_FILE: &str = "columns.json";

#[derive(Debug, Serialize, Deserialize)]
pub struct Encoder {
    pub(in crate::data) label: LabelRule,
    pub(in crate::data) features: Features,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::data) enum Features {
    Sparse(SparseColumns),
    Table(Box<TableColumns>),
}

impl Versioned for Encoder {
    const MIGRATIONS: &[fn(&mut Value)] = &[keep_first_conventions];
}

fn keep_first_conventions(encoder: &mut Value) {
    let Some(Value::Object(table)) = encoder.pointer_mut("/features/table") else { return };
    let conventions = Conventions { single_precision: true, verbatim: true, parquet_in_utc: true };
    table.insert("conventions".into(), json!(conventions));
    table.insert("missing".into(), json!([]));
    table.insert("rare".into(), json!([]));
}

impl Encoder {
    /// Reads the folder that `Prepared::save_columns` wrote.
    pub fn open(folder: &Path) -> Result<Self> {
        let file = folder.join(ENCODER_FILE);
        let encoder = Self::load(&file)?;
        ensure!(
            !matches!(&encoder.features, Features::Table(columns) if !columns.is_sound()),
            files::damaged(&file)
        );
        Ok(encoder)
    }

    /// Format 1 read zoned times in UTC from Parquet, and on their own clock from text, and did not record which it
    /// was trained on. The training file's name can show that it was text.
    pub fn note_training_file(&mut self, name: &str) {
        let is_text =
            [".csv", ".tsv", ".txt"].iter().any(|extension| name.to_lowercase().contains(extension));
        if let Features::Table(columns) = &mut self.features {
            columns.conventions.parquet_in_utc &= !is_text || name.contains(".parq");
        }
    }

    pub fn feature_count(&self) -> u32 {
        self.blocks().iter().map(|block| block.field.features.end).max().unwrap_or(0)
    }

    /// Each feature's column and meaning, in the features' order.
    pub fn slots(&self) -> Box<dyn Iterator<Item = (&str, Slot)> + '_> {
        match &self.features {
            Features::Sparse(columns) => Box::new(columns.slots()),
            Features::Table(columns) => Box::new(columns.slots()),
        }
    }

    /// The fields, or why the data has none.
    pub fn fields(&self) -> Result<Vec<Field>, String> {
        if let Features::Sparse(columns) = &self.features
            && let Some(cause) = columns.lack_of_fields()
        {
            return Err(cause);
        }
        Ok(self.blocks().into_iter().map(|block| block.field).collect())
    }

    pub(in crate::data) fn blocks(&self) -> Vec<Block> {
        match &self.features {
            Features::Sparse(columns) => columns.blocks(),
            Features::Table(columns) => columns.blocks(),
        }
    }
}
