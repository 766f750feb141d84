//! The TOML file → validated trials.

mod entry;
mod file;
mod keys;
pub mod outputs;
mod plan;
mod repeat;
mod schema;
mod search;
pub mod shipped;
pub mod source;
mod trial;
mod vectors;

pub use file::Experiment;
pub use plan::neutral_values;
pub use schema::{json_schema, own_keys};
pub use search::Halving;
pub use trial::{PlannedTrial, show_value, with_prerequisites};
