//! What a table's columns hold, and what was made of them.

use serde::{Deserialize, Serialize};

use crate::data::spec::ColumnSpec;
use crate::files::Versioned;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inspection {
    pub rows: usize,
    pub columns: Vec<InspectedColumn>,
    /// The request's columns, with every inferred kind written out.
    pub explicit: ColumnSpec,
    /// What inference left out, which `explicit` no longer shows.
    pub notes: Vec<String>,
}

impl Versioned for Inspection {}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InspectedColumn {
    pub name: String,
    pub kind: String,
    /// `None` for a column that was not read.
    pub contents: Option<Contents>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contents {
    pub distinct: usize,
    /// Of the training rows.
    pub blank_share: f64,
    /// The first few values.
    pub examples: Vec<String>,
}
