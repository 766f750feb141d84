//! The steps from files to encoded rows, in order, for training data and for new rows.

mod built;
pub mod cached;
pub mod inspection;
pub mod kept;
pub mod new_rows;
mod predictions;
mod ranking;
mod roles;
pub mod segments;
mod shuffled;
mod sparse;
pub mod split_rows;
mod statistics;
pub mod survey;
mod table;
mod training_table;
pub mod users;
pub mod vectors;
