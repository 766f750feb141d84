//! Files → columns.
//!
//! A reader ([`delimited`], [`arrow`], [`json_lines`]) yields polars frames, and nothing after it knows the
//! format. [`scan`] chains a table's files. [`load`] keeps each column as its distinct values and a code for each
//! row, so that [`cast`] sees all of a column before it decides what the values mean.

mod arrow;
pub mod cast;
pub mod column;
mod delimited;
mod dialect;
pub mod dictionary;
pub mod file;
pub mod format;
pub mod frame;
pub mod join;
mod json_lines;
pub mod labels;
mod lines;
pub mod load;
pub mod names;
pub mod origins;
mod records;
pub mod scan;
pub mod settings;
pub mod sparse;
mod values;
