//! The `[data]` and `[columns]` tables of an experiment file.

use std::fmt;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the label is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Regression,
    Binary,
}

impl Task {
    /// The score that predicts this mean label: its logit, in a binary task.
    pub fn score_of(self, mean: f32) -> f32 {
        match self {
            Self::Regression => mean,
            Self::Binary => {
                let rate = mean.clamp(0.0, 1.0);
                (rate / (1.0 - rate)).ln().clamp(-15.0, 15.0)
            }
        }
    }
}

/// All that decides how data is encoded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub data: DataSpec,
    pub columns: ColumnSpec,
    /// Relative paths start here.
    pub base: PathBuf,
    /// Where known data sets lie; else `REPRO_DATA`, else the cache folder.
    pub data_dir: Option<PathBuf>,
}

/// Where the rows are, how they are written, and how they are split.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DataSpec {
    /// A known data set.
    pub name: Option<String>,
    /// Rows that `split` divides.
    pub path: Option<Paths>,
    pub train: Option<Paths>,
    pub valid: Option<Paths>,
    pub test: Option<Paths>,
    pub task: Option<Task>,
    pub label: Option<Name>,
    /// The label that counts as 1; every other counts as 0.
    pub positive: Option<Name>,
    /// Labels of at least this count as 1, and the others as 0.
    pub threshold: Option<f32>,
    /// Leave out a table's rows that have no label, and count them, in place of stopping.
    pub skip_unlabelled: bool,

    /// The shares of training, validation and test rows.
    pub split: Option<Vec<f64>>,
    /// The share of `train` that validates, when there is no `valid`.
    pub valid_share: Option<f64>,
    pub split_seed: Option<u64>,
    /// The earliest rows by this column train, and the latest test.
    pub split_time: Option<Name>,
    /// Rows that agree in this column stay in one split.
    pub split_group: Option<Name>,
    /// Each user's latest row by this column tests, and the one before it validates. The task is then ranking.
    pub split_last: Option<Name>,
    /// Cross-validation. Each fold tests in turn, or validates if `test` or `split` sets the test rows aside.
    pub folds: Option<u32>,
    #[serde(skip)]
    pub holdout: Holdout,

    pub format: Option<Format>,
    pub encoding: Option<String>,
    pub separator: Option<String>,
    pub header: Option<bool>,
    /// The names of a table's columns, from left to right.
    pub names: Option<Vec<String>>,
    pub decimal: Option<Decimal>,
    /// A strftime pattern for timestamps.
    pub date_format: Option<String>,
    /// More words for "no value", in any column of a table.
    pub missing: Vec<Name>,
    /// The first and last libFM index of each field.
    pub fields: Option<IndexMap<String, [u64; 2]>>,

    pub join: Vec<JoinSpec>,
    pub negatives: Option<NegativeSpec>,
}

/// The known data set that is one table, and not three splits.
pub(super) const KNOWN_TABLE: &str = "ml-100k";

impl DataSpec {
    /// Whether held-out items are ranked among others.
    pub fn is_ranking(&self) -> bool {
        self.negatives
            .as_ref()
            .is_some_and(|negatives| self.split_last.is_some() || negatives.candidates.is_some())
    }

    /// How many sampled items a held-out one is ranked among; `None` for all.
    pub fn sampled_candidates(&self) -> Option<u32> {
        match self.negatives.as_ref()?.candidates? {
            Candidates::Sampled(count) => Some(count),
            Candidates::All(_) => None,
        }
    }

    /// Whether its rows are yet to be split.
    pub fn is_unsplit(&self) -> bool {
        self.path.is_some() || self.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(KNOWN_TABLE))
    }

    pub fn fold_count(&self) -> usize {
        self.folds.unwrap_or(1) as usize
    }

    /// Whether each fold has test rows of its own.
    pub fn rotates_test(&self) -> bool {
        self.folds.is_some() && self.is_unsplit() && self.split.is_none()
    }
}

/// The rows that are kept from training.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Holdout {
    /// Counted from 0. Without `folds` there is one.
    Fold {
        fold: usize,
        /// The share of its training rows that train. The others are not used.
        train_share: f64,
    },
    /// Every row trains. A few stand in for the other two splits, where their scores mean nothing.
    Nothing,
}

impl Default for Holdout {
    fn default() -> Self {
        Self::of_fold(0)
    }
}

impl Holdout {
    pub fn of_fold(fold: usize) -> Self {
        Self::Fold { fold, train_share: 1.0 }
    }
}

/// A side table, whose columns are added to the rows that have its key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JoinSpec {
    pub path: Paths,
    /// The key among the columns so far.
    pub on: Name,
    /// The key in the side table, if it has another name there.
    pub key: Option<Name>,
    pub encoding: Option<String>,
    pub separator: Option<String>,
    pub header: Option<bool>,
    pub names: Option<Vec<String>>,
}

/// How to make negative rows for a log that holds only positive ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NegativeSpec {
    pub user: Name,
    /// The column that is swapped.
    pub item: Name,
    /// Negative rows for each positive one.
    #[serde(default = "two")]
    pub count: u32,
    /// Columns that describe the item, and are swapped with it. By default, those that the item decides.
    pub item_columns: Option<Vec<Name>>,
    #[serde(default)]
    pub scheme: Scheme,
    /// What a held-out item is ranked among: "all" items, or this many sampled ones. The task is then ranking.
    pub candidates: Option<Candidates>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected \"all\", or a number of items to sample")]
pub enum Candidates {
    All(All),
    Sampled(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum All {
    All,
}

fn two() -> u32 {
    2
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scheme {
    /// Split first; each split then draws from its own items.
    #[default]
    WithinSplit,
    /// Draw from the whole log, swap only the item, and then split. This leaks labels.
    NfmPaper,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[serde(alias = "libsvm")]
    Libfm,
    Libffm,
    /// Text with any separator.
    #[serde(alias = "tsv")]
    Csv,
    Parquet,
    /// Arrow's file format.
    #[serde(alias = "arrow")]
    Feather,
    /// JSON Lines.
    #[serde(alias = "ndjson")]
    Jsonl,
}

/// The decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Decimal {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

/// What a table's columns are. A column that is not listed is inferred. One may be listed as categorical, as a
/// scaled number and as a bucketed one, and is then used in each way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ColumnSpec {
    pub categorical: Vec<Name>,
    /// Scaled to mean 0 and variance 1.
    pub numeric: Vec<Name>,
    /// sign(x) ln(1 + |x|), then scaled.
    pub log: Vec<Name>,
    /// Cut into `buckets` of equal size.
    pub quantile: Vec<Name>,
    /// Cut into Criteo's buckets: ⌊ln² x⌋ above 2.
    pub log_squared: Vec<Name>,
    /// Read as an hour, a weekday and a point in time.
    pub timestamp: Vec<Name>,
    pub ignore: Vec<Name>,
    /// Columns of several categories, each with its separator, or with "[]" for lists in brackets.
    pub multi: IndexMap<Name, String>,
    pub pooling: IndexMap<Name, Pooling>,
    /// Columns whose categories are hashed, each with its number of slots.
    pub hashed: IndexMap<Name, u32>,
    /// Groups of columns with one vocabulary.
    pub shared: Vec<Vec<Name>>,
    /// A category with fewer training rows goes to the slot for rare and unseen values.
    pub min_count: Option<u32>,
    pub buckets: Option<u32>,
    /// Columns, and lists of columns, whose out-of-fold counts and label means are added as features.
    pub statistics: Vec<Combination>,
    /// The columns of the linear part; by default, all.
    pub linear: Option<Vec<Name>>,
    /// The columns that have embeddings; by default, all.
    pub embedded: Option<Vec<Name>>,
    pub weight: Option<Name>,
    /// Groups rows for gAUC.
    pub group: Option<Name>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pooling {
    #[default]
    Mean,
    Sum,
}

/// A column, or several whose values count together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a column's name, or a list of names")]
pub enum Combination {
    One(Name),
    Several(Vec<Name>),
}

impl Combination {
    pub fn columns(&self) -> &[Name] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        }
    }

    pub fn columns_mut(&mut self) -> &mut [Name] {
        match self {
            Self::One(name) => std::slice::from_mut(name),
            Self::Several(names) => names,
        }
    }
}

impl FromIterator<Name> for Combination {
    fn from_iter<I: IntoIterator<Item = Name>>(names: I) -> Self {
        <[Name; 1]>::try_from(Vec::from_iter(names)).map_or_else(Self::Several, |[name]| Self::One(name))
    }
}

/// A column's name, or its number counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(from = "TextOrNumber")]
pub struct Name(pub String);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name in quotes, or a number")]
enum TextOrNumber {
    Text(String),
    Number(serde_json::Number),
}

impl From<TextOrNumber> for Name {
    fn from(written: TextOrNumber) -> Self {
        match written {
            TextOrNumber::Text(text) => Self(text),
            TextOrNumber::Number(number) => Self(number.to_string()),
        }
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// Files, folders or glob patterns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a path in quotes, or a list of paths")]
pub enum Paths {
    One(String),
    Many(Vec<String>),
}

impl Paths {
    pub fn patterns(&self) -> &[String] {
        match self {
            Self::One(pattern) => std::slice::from_ref(pattern),
            Self::Many(patterns) => patterns,
        }
    }
}
