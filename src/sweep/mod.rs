//! Scheduling trials, and storing and reusing their records.

mod folder;
mod results;
mod run;
pub mod selection;

pub use folder::Folder;
pub use results::{Record, Results, TestRows, Trial};
pub use run::{Environment, Run};
