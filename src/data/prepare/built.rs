//! What encoding a data set leaves, beside the three splits that it wrote.

use super::inspection::Inspection;
use crate::data::columns::encoder::Encoder;
use crate::data::encoded::dataset::ColumnSummary;
use crate::data::encoded::store::Shape;
use crate::data::spec::ColumnSpec;
use crate::data::split::separation::Separation;
use crate::data::statistics::keys::KeyColumn;
use crate::files::Checksum;

pub struct Built {
    pub encoder: Encoder,
    pub shapes: [Shape; 3],
    pub columns: Vec<ColumnSummary>,
    /// The label that counts as 1.
    pub positive: Option<String>,
    pub notes: Vec<String>,
    /// Only a table has one.
    pub inspection: Option<Inspection>,
    /// See `Examples::checksum`.
    pub test_rows: Checksum,
    /// `None` unless statistics are asked for.
    pub keys: Option<Keys>,
    /// `None` but in a ranking task.
    pub ranking: Option<BuiltRanking>,
}

pub struct BuiltRanking {
    /// See `Schema::item_fields`.
    pub item_fields: Vec<usize>,
    /// The share of positives among the rows that train.
    pub positive_share: f32,
}

/// What statistics are computed from, beside the labels.
pub struct Keys {
    /// With every name spelt as the data spells it.
    pub spec: ColumnSpec,
    /// For each split.
    pub columns: [Vec<KeyColumn>; 3],
    pub separation: Separation,
}
