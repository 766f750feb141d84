//! Columns → feature columns: choosing each one's kind, and fitting it on the training rows.

pub mod choose;
pub mod encoder;
pub mod field;
pub mod fit;
pub mod fitted;
mod infer;
pub mod kind;
pub mod resolve;
pub mod scales;
pub mod sparse;
pub mod vocabulary;
mod whole_numbers;
