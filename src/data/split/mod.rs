//! Rows → the examples of training, validation and test.

pub mod assign;
pub mod examples;
pub mod folds;
pub mod interactions;
pub mod item_columns;
pub mod negatives;
pub mod ranking;
pub mod separation;
pub mod table;
