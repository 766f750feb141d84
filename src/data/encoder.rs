//! What was fitted on the training split: all that is needed to encode new rows, and to name features.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::labels::LabelRule;
use super::store::Shape;
use super::{ColumnSummary, DataSpec, Field, Layout, Rows, Schema, cache, inputs, sparse, table};
use crate::files::{self, Versioned};

pub(super) const ENCODER_FILE: &str = "columns.json";
pub(super) const MOST_FIELDS: usize = u16::MAX as usize;

#[derive(Debug, Serialize, Deserialize)]
pub struct Encoder {
    pub(super) label: LabelRule,
    pub(super) features: Features,
}

impl Versioned for Encoder {
    const FORMAT: u32 = 1;
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Features {
    Sparse(sparse::Vocabulary),
    Table(Box<table::Columns>),
}

/// What a format's reader leaves, beside the three splits that it wrote.
pub(super) struct Built {
    pub encoder: Encoder,
    pub shapes: [Shape; 3],
    pub notes: Vec<String>,
}

/// What encoding new rows leaves, beside the rows that it wrote.
pub(super) struct Applied {
    pub shape: Shape,
    pub is_labelled: bool,
    pub notes: Vec<String>,
}

/// A field's features, or all of them when there are no fields.
pub(super) struct Block {
    pub name: String,
    pub kind: String,
    pub features: Range<u32>,
    pub unseen: Option<u32>,
}

/// What a feature stands for within its column.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// A category, an index, a bucket or an hour.
    Value(String),
    /// Every rare or unseen value.
    Unseen,
    /// A blank in a column of numbers or times.
    Missing,
    /// The feature whose value is the column's scaled number.
    Number,
}

impl Slot {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Value(_) => "value",
            Self::Unseen => "unseen",
            Self::Missing => "missing",
            Self::Number => "number",
        }
    }

    /// Empty for all but a value.
    pub fn value(&self) -> &str {
        if let Self::Value(text) = self { text } else { "" }
    }
}

/// New rows, encoded as the training rows were.
pub struct Encoded {
    pub rows: Rows,
    /// Whether every row has a label.
    pub is_labelled: bool,
    pub columns: Vec<ColumnSummary>,
    pub notes: Vec<String>,
    _folder: TempDir,
}

impl Encoder {
    /// Reads the folder that [`super::Prepared::save_columns`] wrote.
    pub fn open(folder: &Path) -> Result<Self> {
        let file = folder.join(ENCODER_FILE);
        let encoder = Self::load(&file)?;
        ensure!(
            !matches!(&encoder.features, Features::Table(columns) if !columns.is_sound()),
            files::damaged(&file)
        );
        Ok(encoder)
    }

    /// Whether it gives the features and fields that a model of `schema` has.
    pub fn suits(&self, schema: &Schema) -> bool {
        self.feature_count() == schema.feature_count && self.fields().ok() == schema.fields.clone().ok()
    }

    pub(super) fn feature_count(&self) -> u32 {
        self.blocks().iter().map(|block| block.features.end).max().unwrap_or(0)
    }

    /// Encodes the files of `data.path`. Of the other keys, only those on how a file is written count.
    pub fn encode(&self, data: &DataSpec) -> Result<Encoded> {
        let inputs = inputs::listed(data, Path::new(""))?;
        let folder = cache::scratch()?;
        let (scratch, stem) = (folder.path(), folder.path().join("rows"));
        let Applied { shape, is_labelled, notes } = match &self.features {
            Features::Table(columns) => columns.apply(self.label, data, &inputs, &stem)?,
            Features::Sparse(vocabulary) => {
                sparse::apply(vocabulary, self.label, &inputs, data.encoding.as_deref(), &stem, scratch)?
            }
        };
        let rows = shape.open(&stem)?;
        Ok(Encoded { columns: self.summarise(&[&rows]), rows, is_labelled, notes, _folder: folder })
    }

    /// Each feature's column and meaning, in the features' order.
    pub fn slots(&self) -> Box<dyn Iterator<Item = (&str, Slot)> + '_> {
        match &self.features {
            Features::Sparse(vocabulary) => Box::new(vocabulary.slots()),
            Features::Table(columns) => Box::new(columns.slots()),
        }
    }

    pub(super) fn fields(&self) -> Result<Vec<Field>, String> {
        match &self.features {
            Features::Sparse(vocabulary) => vocabulary.fields(),
            Features::Table(columns) => Ok(columns.fields()),
        }
    }

    pub(super) fn blocks(&self) -> Vec<Block> {
        match &self.features {
            Features::Sparse(vocabulary) => vocabulary.blocks(),
            Features::Table(columns) => columns.blocks(),
        }
    }

    /// Each column's kind and size, and how much of it in `splits` falls in its slot for unseen values.
    pub(super) fn summarise(&self, splits: &[&Rows]) -> Vec<ColumnSummary> {
        let blocks = self.blocks();
        let mut counts = vec![(0u64, 0u64); blocks.len()];
        for rows in splits {
            let mut count = |field: usize, feature: u32| {
                counts[field].0 += u64::from(blocks[field].unseen == Some(feature));
                counts[field].1 += 1;
            };
            let features = rows.features.iter();
            match &rows.layout {
                Layout::Fixed(width) => {
                    (0..*width).cycle().zip(features).for_each(|(at, &one)| count(at, one))
                }
                Layout::Ragged { fields: Some(fields), .. } => {
                    fields.iter().zip(features).for_each(|(&at, &one)| count(at.into(), one));
                }
                Layout::Ragged { fields: None, .. } => features.for_each(|&one| count(0, one)),
            }
        }
        let summary = |(block, (unseen, all)): (Block, (u64, u64))| ColumnSummary {
            name: block.name,
            kind: block.kind,
            features: block.features.len() as u32,
            unseen_rate: unseen as f64 / all.max(1) as f64,
        };
        blocks.into_iter().zip(counts).map(summary).collect()
    }
}
