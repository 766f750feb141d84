//! One training loop, with its optimizers, metrics and checkpoints.

mod average;
mod batches;
pub mod blend;
mod explanation;
mod feed;
mod footprint;
mod members;
mod metric;
pub mod metrics;
mod network;
mod order;
mod outcome;
mod predictor;
mod queue;
pub mod ranking;
mod settings;
mod stack_steps;
mod tensor_file;
mod tracker;
mod training;
mod validation;
mod view;
mod weights;
mod wiring;

pub use explanation::{Explainer, Interaction};
pub use feed::{Engine, Feed};
pub use footprint::{Footprint, check_monitor, footprint};
pub use members::Blend;
pub use metric::{ListMetric, Metric, Scores};
pub use network::{Network, Setup};
pub use outcome::{CurvePoint, Outcome, PairAttention, Status};
pub use predictor::Predictor;
pub use settings::{Objective, Optimizer, Protocol, RepeatedFeatures, Sampling, TableUpdates, TrainSettings};
pub use training::{Finished, Training};
pub use validation::Judged;
pub use view::{UseNumbers, UseStatistics};
pub use weights::Weights;

/// Part of each trial's name. Raise it when the same settings would give other scores, beyond rounding.
pub const SEMANTICS: u32 = 1;
