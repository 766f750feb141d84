//! Encoded data, as models see it: a row is a list of (feature, value).

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::data::columns::field::Field;
use crate::data::disk::array::Array;
use crate::data::spec::Task;
use crate::data::split::interactions::{Histories, Interaction};
use crate::files::Checksum;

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
    /// In a ranking task, the indices of the fields that describe the item, with its own first. Otherwise empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub item_fields: Vec<usize>,
}

impl Schema {
    pub fn is_ranking(&self) -> bool {
        !self.item_fields.is_empty()
    }

    /// For each field, whether it describes the item.
    pub(crate) fn item_mask(&self) -> Vec<bool> {
        (0..self.fields.iter().flatten().count()).map(|field| self.item_fields.contains(&field)).collect()
    }

    /// The score that predicts the training labels' mean.
    pub fn mean_score(&self) -> f32 {
        self.task.score_of(self.label_mean)
    }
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

    pub(crate) fn indices(&self) -> Vec<u32> {
        (0..self.len() as u32).collect()
    }

    /// The value of an entry of `features`.
    pub fn value(&self, entry: usize) -> f32 {
        self.values.as_ref().map_or(1.0, |values| values[entry])
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| f64::from(weights[row]))
    }

    /// The weighted mean of a function of the labels.
    pub(crate) fn mean_of_labels(&self, term: impl Fn(f64) -> f64) -> f64 {
        let total: f64 = (0..self.len()).map(|row| self.weight(row) * term(self.labels[row].into())).sum();
        total / (0..self.len()).map(|row| self.weight(row)).sum::<f64>()
    }

    /// The field of an entry of `features`, if the schema has fields.
    pub fn field(&self, entry: usize) -> Option<u16> {
        match &self.layout {
            Layout::Fixed(width) => Some((entry % width) as u16),
            Layout::Ragged { fields, .. } => fields.as_ref().map(|fields| fields[entry]),
        }
    }

    /// The indices of a row's entries in `features` and `values`.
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
    /// Only a ranking task has one. Its splits then hold the positive rows alone.
    pub log: Option<Log>,
}

impl Dataset {
    pub fn split(&self, index: usize) -> &Rows {
        [&self.train, &self.valid, &self.test][index]
    }
}

/// The users and items of a ranking task.
#[derive(Debug)]
pub struct Log {
    pub facts: LogFacts,
    /// Each user's latest row.
    pub users: Rows,
    /// A row for each item, of which only the item's fields count.
    pub items: Rows,
    /// Of the three splits, and then of the rows that `train_share` leaves out.
    pub interactions: [Array<Interaction>; 4],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogFacts {
    pub user_column: String,
    pub item_column: String,
    /// How many have a training row. They are numbered first.
    pub trained_users: usize,
    pub trained_items: usize,
    /// For each training row, in each epoch.
    pub negatives: usize,
    /// How many sampled items a held-out one is ranked among; `None` for all.
    pub candidates: Option<u32>,
    pub seed: u64,
}

impl Log {
    /// From these parts of `interactions`.
    pub fn histories(&self, parts: &[usize]) -> Histories {
        Histories::of(self.users.len(), parts.iter().flat_map(|&part| self.interactions[part].iter()))
    }

    /// Of every row.
    pub fn whole_histories(&self) -> Histories {
        self.histories(&[0, 1, 2, 3])
    }
}

/// What users are told about their data.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub name: String,
    /// Training, validation and test rows.
    pub rows: [usize; 3],
    pub columns: Vec<ColumnSummary>,
    pub files: Vec<SourceFile>,
    /// The label that counts as 1, as the files write it.
    #[serde(default)]
    pub positive: Option<String>,
    /// The checksum of which rows test, and of their labels. Runs that agree in it are comparable.
    #[serde(default)]
    pub test_rows: Option<Checksum>,
    /// What belongs beside every result, such as "synthetic" or "differs from the published file".
    pub notes: Vec<String>,
}

impl Summary {
    pub fn has_same_files(&self, other: &Self) -> bool {
        self.files.iter().map(|file| &file.checksum).eq(other.files.iter().map(|file| &file.checksum))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ColumnSummary {
    pub name: String,
    pub kind: String,
    pub features: u32,
    /// The share of validation and test values that training lacks.
    pub unseen_rate: f64,
    /// The share that training has too seldom for a feature of their own. If `None`, they count as unseen.
    #[serde(default)]
    pub rare_rate: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceFile {
    pub path: String,
    pub checksum: String,
}
