//! The TOML file → validated trials.

mod ensemble;
mod entry;
mod file;
mod forms;
pub mod outputs;
mod outside;
mod plan;
mod repeat;
mod schema;
mod search;
pub mod shipped;
pub mod source;
mod trial;
mod vectors;

pub use ensemble::ENSEMBLE;
pub use file::{Experiment, replace_declarations};
pub use schema::{json_schema, own_keys};
pub use search::Halving;
pub use trial::{DATA_KEYS, PlannedTrial, on_most_data, show_value, train_shares, with_prerequisites};
pub use vectors::read_vectors;
