//! Files → fitted feature columns → encoded arrays.

mod array;
mod cache;
mod checks;
mod dataset;
mod download;
mod encoder;
mod inputs;
pub mod known;
mod labels;
mod mistakes;
mod places;
mod prepare;
mod sparse;
mod spec;
mod spill;
mod split;
mod store;
mod synthetic;
mod table;
mod text;

pub use array::Array;
pub use cache::checksum;
pub(crate) use checks::spread;
pub use dataset::{ColumnSummary, Dataset, Field, Layout, Rows, Schema, SourceFile, Summary, Task};
pub use encoder::{Encoded, Encoder, Slot};
pub use prepare::{Prepared, prepare};
pub use spec::{ColumnSpec, DataSpec, Format, Name, Paths, Request};
pub use table::{ColumnSurvey, Survey, VECTOR_KEYS, Vectors, survey};
