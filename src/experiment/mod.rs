//! The TOML file → validated trials.

pub mod outputs;
pub mod source;
mod trial;

pub use trial::{PlannedTrial, show_value};
