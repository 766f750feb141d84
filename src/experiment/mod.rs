//! The TOML file → validated trials.

mod ensemble;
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

pub use ensemble::ENSEMBLE;
pub use file::Experiment;
pub use schema::{json_schema, own_keys};
pub use search::Halving;
pub use trial::{PlannedTrial, show_value, with_prerequisites};
pub use vectors::read_vectors;
