//! Records → tables, figures and verdicts.

mod across;
mod advice;
mod cells;
mod claims;
mod comparison;
mod differences;
mod doubts;
mod figures;
mod findings;
mod influence;
mod latex;
mod leaderboard;
mod names;
mod page;
pub mod points;
mod provenance;
mod published;
mod reading;
mod segments;
pub mod side_by_side;
mod single;
mod stats;
pub mod table;
mod tables;
pub mod terminal;
mod tested;
#[cfg(test)]
mod tests;
mod trials;

pub use provenance::summary_table;
pub use single::{Report, write};
