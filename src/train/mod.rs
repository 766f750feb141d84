//! One training loop, with its optimizers, metrics and checkpoints.

pub mod metrics;
mod outcome;

pub use metrics::{Metric, Scores};
pub use outcome::{CurvePoint, Outcome, PairAttention, Status};
