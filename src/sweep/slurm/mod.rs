//! A sweep as Slurm job arrays over a shared folder: a stage for each depth of pre-training and each rung of a
//! halving, and the report last.

mod commands;
mod stages;
mod submission;

pub use commands::{USUAL_ARRAY_LIMIT, array_limit, check_options};
pub use stages::{Stage, packed, stages};
pub use submission::{Queueing, Submission, queued};
