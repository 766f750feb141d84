//! What encoding a data set leaves, beside the three splits that it wrote.

use super::inspection::Inspection;
use crate::data::columns::encoder::Encoder;
use crate::data::encoded::dataset::ColumnSummary;
use crate::data::encoded::store::Shape;

pub struct Built {
    pub encoder: Encoder,
    pub shapes: [Shape; 3],
    pub columns: Vec<ColumnSummary>,
    /// The label that counts as 1.
    pub positive: Option<String>,
    pub notes: Vec<String>,
    /// Only a table has one.
    pub inspection: Option<Inspection>,
}
