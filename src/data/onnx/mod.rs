//! The fitted columns as the first part of an ONNX graph: from raw values to each field's entries.

mod categories;
mod encoder;
mod inputs;
mod numbers;
mod sides;
mod slots;
mod sparse;
mod statistics;
mod table;

pub use inputs::{Input, Inputs};
pub use slots::{Owner, WiredField};
