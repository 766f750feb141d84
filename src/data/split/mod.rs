//! Rows → the examples of training, validation and test.

pub mod assign;
pub mod examples;
pub mod folds;
pub mod negatives;
pub mod separation;
pub mod table;
