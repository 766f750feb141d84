//! One short file per model: a composition of ops that returns a score.

mod afm;
mod bounds;
mod builder;
mod deepfm;
mod dnn;
mod fm;
mod fnn;
mod layers;
mod lookup;
mod lr;
mod nfm;
mod pnn;
mod registry;
mod wide_deep;

pub use bounds::{Count, Factor, NonNegative, Positive, Probability, Size};
pub use builder::Builder;
pub use layers::{DeepSettings, Fields, Linear, Mlp, MlpSettings, Regulariser};
pub use registry::{Kind, Model, Registry};
#[doc(hidden)]
pub use {
    builder::{DenseInit, Initialisation},
    registry::{Registered, Settings, to_settings},
};

#[doc(inline)]
pub use crate::data::{Field, Rows, Schema, Task};
