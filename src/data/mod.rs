//! Files → fitted feature columns → encoded arrays.
//!
//! Data flows through `spec`, `fetch`, `read`, `split`, `columns` and `encoded`, and `prepare` runs
//! those steps. Each imports only from those before it, and from `disk` and `draws`.

mod columns;
mod disk;
mod draws;
mod encoded;
mod fetch;
mod mistakes;
mod prepare;
mod read;
mod spec;
mod split;

pub use columns::encoder::Encoder;
pub use columns::field::{Field, Slot};
pub use disk::array::Array;
pub use disk::cache::checksum;
pub(crate) use draws::spread;
pub use encoded::dataset::{ColumnSummary, Dataset, Layout, Rows, Schema, SourceFile, Summary};
pub use fetch::known;
pub use prepare::cached::{Prepared, prepare};
pub use prepare::inspection::{InspectedColumn, Inspection};
pub use prepare::new_rows::Encoded;
pub use prepare::vectors::{GLOBAL_SLOTS, VECTOR_KEYS, Vectors};
pub use spec::{ColumnSpec, DataSpec, Format, Name, Paths, Request, Task};
