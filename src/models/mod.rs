//! One short file per model: a composition of ops that returns a score.

mod afm;
mod bounds;
mod builder;
mod deepfm;
mod dnn;
mod fm;
mod fnn;
mod layers;
mod lr;
mod nfm;
mod pnn;
mod registry;
mod wide_deep;

pub use bounds::{Count, Factor, NonNegative, Positive, Probability, Size};
pub use builder::{Builder, DenseInit, Initialisation};
pub use layers::{DeepSettings, Fields, Linear, Mlp, MlpSettings, Regulariser};
pub use registry::{Kind, Model, Registered, Registry, Settings, to_settings};
