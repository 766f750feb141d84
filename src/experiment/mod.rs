//! The TOML file → validated trials.

mod entry;
mod file;
pub mod outputs;
mod plan;
mod search;
pub mod source;
mod trial;
mod vectors;

pub use file::Experiment;
pub use search::Halving;
pub use trial::{PlannedTrial, show_value, with_prerequisites};
