//! Finding the files: those that a user names, and those of the known data sets.

mod download;
pub mod inputs;
pub mod known;
mod synthetic;
