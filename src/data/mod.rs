//! Files → fitted feature columns → encoded arrays.

mod array;
mod dataset;

pub use array::Array;
pub use dataset::{ColumnSummary, Dataset, Field, Layout, Rows, Schema, SourceFile, Summary, Task};
