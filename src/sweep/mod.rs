//! Scheduling trials, and storing and reusing their records.

mod attachments;
pub mod choice;
mod chore;
mod ensemble;
mod folder;
mod halving;
mod keeping;
mod ledger;
mod machine;
mod messages;
mod ownership;
mod process;
mod ranked_ensemble;
mod record;
mod refit;
mod results;
mod retention;
mod run;
mod scheduler;
pub mod slurm;
pub mod worker;

pub use attachments::Attachments;
pub use folder::{Access, Folder};
pub use ledger::{Ledger, State};
pub use machine::{Devices, Machine};
pub use ownership::RUN_FILES;
pub use record::{Record, Trial};
pub use refit::Refit;
pub use results::{Results, Segment, TestRows};
pub use run::{Environment, Run, StoredDataset};
pub use scheduler::{Ending, Event, Sweep, Workers};
