//! The steps from files to encoded rows, in order, for training data and for new rows.

mod built;
pub mod cached;
pub mod inspection;
pub mod new_rows;
mod roles;
mod sparse;
mod table;
mod training_table;
pub mod vectors;
