//! Fields, and what their features stand for.

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub const MOST_FIELDS: usize = u16::MAX as usize;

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
    #[serde(default, skip_serializing_if = "FieldRole::is_plain")]
    pub role: FieldRole,
    /// The columns that it is made from, unless that is one of its own name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
}

impl Field {
    /// The columns that it is made from.
    pub fn columns(&self) -> &[String] {
        if self.sources.is_empty() { std::slice::from_ref(&self.name) } else { &self.sources }
    }
}

/// What a field is beside the others, for the keys that let a trial do without it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldRole {
    #[default]
    Plain,
    /// The scaled form of a column that is also bucketed.
    Scaled,
    /// The bucketed form of a column that is also scaled.
    Bucketed,
    /// A column that has a statistic of its own.
    Summarised,
    /// A count or a label mean.
    Statistic,
}

impl FieldRole {
    fn is_plain(&self) -> bool {
        *self == Self::Plain
    }
}

/// A field with its kind, as a summary shows it. Data without fields has one block for all features.
pub struct Block {
    pub field: Field,
    pub kind: String,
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

    /// Its value, or else its kind.
    pub fn name(&self) -> &str {
        if let Self::Value(text) = self { text } else { self.kind() }
    }

    /// Empty for all but a value.
    pub fn value(&self) -> &str {
        if let Self::Value(text) = self { text } else { "" }
    }
}
