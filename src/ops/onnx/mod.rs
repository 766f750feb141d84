//! The ONNX form of a graph, for one trained trial. A value is `[rows, …shape]`, with one row for what all rows share.

mod lookups;
mod primitives;
mod run;
mod state;

pub use state::{Entries, WiredRows};
