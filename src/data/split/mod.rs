//! Rows → the examples of training, validation and test.

pub mod assign;
pub mod examples;
pub mod negatives;
pub mod table;
