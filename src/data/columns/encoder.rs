//! What was fitted on the training split: all that is needed to encode new rows, and to name features.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::field::{Block, Field, FieldRole, Slot};
use super::fitted::{Conventions, TableColumns};
use super::sparse::SparseColumns;
use crate::data::read::labels::LabelRule;
use crate::data::statistics::fitted::{COUNT_BUCKETS, Statistics, least_count};
use crate::files::{self, Versioned};

pub const ENCODER_FILE: &str = "columns.json";

#[derive(Debug, Serialize, Deserialize)]
pub struct Encoder {
    pub(in crate::data) label: LabelRule,
    pub(in crate::data) features: Features,
    /// Their fields follow those of `features`.
    #[serde(default)]
    pub(in crate::data) statistics: Option<Statistics>,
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
        let has_sound_columns = !matches!(&encoder.features, Features::Table(columns) if !columns.is_sound());
        ensure!(
            has_sound_columns && encoder.statistics.iter().all(Statistics::is_sound),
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
    pub fn slots(&self) -> impl Iterator<Item = (Cow<'_, str>, Slot)> {
        self.slots_abridged(u32::MAX)
    }

    /// Equal for encoders whose features mean the same. Saved weights hold it.
    pub fn vocabulary_hash(&self) -> String {
        const MOST_HASHED_SLOTS: u32 = 1 << 20;
        let mut hash = blake3::Hasher::new();
        for (column, slot) in self.slots_abridged(MOST_HASHED_SLOTS) {
            for part in [&column, slot.kind(), slot.value()] {
                hash.update(part.as_bytes()).update(&[0xff]);
            }
        }
        hash.finalize().to_hex()[..32].to_owned()
    }

    fn slots_abridged(&self, most_hashed: u32) -> impl Iterator<Item = (Cow<'_, str>, Slot)> {
        let own: Box<dyn Iterator<Item = _>> = match &self.features {
            Features::Sparse(columns) => Box::new(columns.slots()),
            Features::Table(columns) => Box::new(columns.slots(most_hashed)),
        };
        let of_statistic = |[mean, count]: [String; 2]| {
            let bucket =
                move |bucket| (count.clone().into(), Slot::Value(format!("from {}", least_count(bucket))));
            std::iter::once((mean.into(), Slot::Number)).chain((0..COUNT_BUCKETS).map(bucket))
        };
        own.map(|(name, slot)| (name.into(), slot)).chain(self.statistic_fields().flat_map(of_statistic))
    }

    /// The names of each statistic's two fields.
    fn statistic_fields(&self) -> impl Iterator<Item = [String; 2]> {
        let each = self.statistics.iter().flat_map(|statistics| &statistics.each);
        each.map(|statistic| ["mean", "count"].map(|part| format!("{}.{part}", statistic.name)))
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
        let mut blocks = match &self.features {
            Features::Sparse(columns) => columns.blocks(),
            Features::Table(columns) => columns.blocks(),
        };
        let Some(statistics) = &self.statistics else { return blocks };
        for Block { field, .. } in &mut blocks {
            if field.role == FieldRole::Plain && statistics.each.iter().any(|own| own.name == field.name) {
                field.role = FieldRole::Summarised;
            }
        }
        let mut next = blocks.iter().map(|block| block.field.features.end).max().unwrap_or(0);
        for (names, statistic) in self.statistic_fields().zip(&statistics.each) {
            for (name, size) in names.into_iter().zip([1, COUNT_BUCKETS]) {
                let (features, sources) = (next..next + size, statistics.columns_of(statistic));
                next = features.end;
                let field = Field {
                    name,
                    features,
                    linear: true,
                    embedded: true,
                    role: FieldRole::Statistic,
                    sources,
                };
                blocks.push(Block { field, kind: "statistics".to_owned() });
            }
        }
        blocks
    }
}
