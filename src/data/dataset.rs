//! Encoded data, as models see it: a row is a list of (feature, value).

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Array;

/// What the label is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Regression,
    Binary,
}

/// One column's features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    /// Two fields have the same range when they share a vocabulary, and disjoint ranges otherwise.
    pub features: Range<u32>,
    /// Whether the field enters the linear part.
    pub linear: bool,
    /// Whether the field has embeddings.
    pub embedded: bool,
}

/// All that a model must know of the data to be built.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub task: Task,
    /// Features are numbered from 0 up to this.
    pub feature_count: u32,
    /// The fields, or why the data has none, with the remedy.
    pub fields: Result<Vec<Field>, String>,
    /// A hash of what each feature stands for.
    pub vocabulary: String,
    /// The smallest and largest training label.
    pub label_range: (f32, f32),
    /// The weighted mean of the training labels.
    pub label_mean: f32,
    /// Their weighted standard deviation.
    pub label_deviation: f32,
}

/// Where each row's entries lie.
#[derive(Debug)]
pub enum Layout {
    /// Every row has this many entries, and an entry's position is its field.
    Fixed(usize),
    /// Row `r` has entries `starts[r]..starts[r + 1]`. `fields` has each entry's field, if the schema has fields.
    Ragged { starts: Array<u64>, fields: Option<Array<u16>> },
}

/// One split. An entry whose value is 0 counts as absent.
#[derive(Debug)]
pub struct Rows {
    pub layout: Layout,
    pub features: Array<u32>,
    /// One per entry; `None` when all are 1.
    pub values: Option<Array<f32>>,
    /// One per row; 0 or 1 for a binary task. Rows to be predicted have zeros.
    pub labels: Array<f32>,
    /// One per row; `None` when all are 1.
    pub weights: Option<Array<f32>>,
    /// Each row's group, for gAUC.
    pub groups: Option<Array<u32>>,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The field of an entry of `features`, if the schema has fields.
    pub fn field(&self, entry: usize) -> Option<u16> {
        match &self.layout {
            Layout::Fixed(width) => Some((entry % width) as u16),
            Layout::Ragged { fields, .. } => fields.as_ref().map(|fields| fields[entry]),
        }
    }

    /// The places of a row's entries in `features` and `values`.
    pub fn entries(&self, row: usize) -> Range<usize> {
        match &self.layout {
            Layout::Fixed(width) => row * width..(row + 1) * width,
            Layout::Ragged { starts, .. } => starts[row] as usize..starts[row + 1] as usize,
        }
    }
}

/// The three splits, encoded alike.
#[derive(Debug)]
pub struct Dataset {
    pub schema: Schema,
    pub summary: Summary,
    /// A hash of the schema and of every encoded row: equal data has an equal fingerprint, wherever it lies.
    pub fingerprint: String,
    pub train: Rows,
    pub valid: Rows,
    pub test: Rows,
}

/// What users are told about their data.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub name: String,
    /// Training, validation and test rows.
    pub rows: [usize; 3],
    pub columns: Vec<ColumnSummary>,
    pub files: Vec<SourceFile>,
    /// What belongs beside every result, such as "synthetic" or "differs from the published file".
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ColumnSummary {
    pub name: String,
    pub kind: String,
    pub features: u32,
    /// The share of validation and test values that training lacks.
    pub unseen_rate: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceFile {
    pub path: String,
    pub checksum: String,
}
