//! What values mean as categories, numbers, times or lists. The meaning is the same whatever type they came in.

pub mod lists;
pub mod numbers;
pub mod text;
pub mod times;
