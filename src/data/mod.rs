//! Files → fitted feature columns → encoded arrays.
//!
//! Data flows through `spec`, `fetch`, `read`, `split`, `statistics`, `columns` and `encoded`, and `prepare` runs
//! those steps. `onnx` writes the fitted columns as a graph. Each imports only from those before it, and from `disk` and `draws`.

mod columns;
mod disk;
mod draws;
mod encoded;
mod fetch;
mod mistakes;
mod onnx;
mod prepare;
mod read;
mod spec;
mod split;
mod statistics;

pub use columns::encoder::Encoder;
pub use columns::field::{Field, FieldRole, Slot};
pub use disk::array::Array;
pub use disk::cache::{checksum, scratch};
pub(crate) use draws::spread;
pub use encoded::dataset::{ColumnSummary, Dataset, Layout, Log, Rows, Schema, SourceFile, Summary};
pub use encoded::log::LogNames;
pub use encoded::means::{Effect, feature_effects};
pub use encoded::merged::RowPair;
pub use encoded::store::SPLIT_NAMES;
pub use fetch::known;
pub use onnx::{Input, Inputs, Owner, WiredField};
pub use prepare::cached::{Prepared, prepare, prepare_all};
pub use prepare::inspection::{InspectedColumn, Inspection};
pub use prepare::kept::as_text;
pub use prepare::new_rows::Encoded;
pub use prepare::segments::{Segments, segment_column};
pub use prepare::split_rows::{Columns, SplitRows};
pub use prepare::survey::Survey;
pub use prepare::users::Users;
pub use prepare::vectors::{GLOBAL_SLOTS, VECTOR_KEYS, Vectors};
pub use spec::{ColumnSpec, Combination, DataSpec, Format, Holdout, Name, Paths, Request, Task};
pub use split::interactions::{CandidateSampler, Histories, Interaction};
