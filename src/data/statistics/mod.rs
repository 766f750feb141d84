//! Counts and smoothed label means of columns and of their combinations, as further features.

pub mod fitted;
pub mod keys;
pub mod screening;
mod totals;
