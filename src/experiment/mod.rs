//! The TOML file → validated trials.

pub mod source;
mod trial;

pub use trial::{PlannedTrial, show_value};
