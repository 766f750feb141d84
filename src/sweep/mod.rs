//! Scheduling trials, and storing and reusing their records.

mod ensemble;
mod folder;
mod halving;
mod keeping;
mod ledger;
mod machine;
mod messages;
mod ownership;
mod process;
mod refit;
mod results;
mod retention;
mod run;
mod scheduler;
pub mod selection;
pub mod slurm;
mod storing;
pub mod worker;

pub use folder::{Access, Folder};
pub use ledger::{Ledger, State};
pub use machine::{Devices, Machine};
pub use ownership::RUN_FILES;
pub use refit::Refit;
pub use results::{Record, Results, TestRows, Trial};
pub use run::{Environment, FoldData, Run};
pub use scheduler::{Ending, Event, Sweep, Workers};
