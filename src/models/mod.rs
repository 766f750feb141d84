//! One short file per model: a composition of ops that returns a score.

mod afm;
mod autoint;
mod bounds;
mod builder;
mod built_in;
mod column_mean;
mod constant;
mod dcn;
mod dcnv2;
mod deep_crossing;
mod deepfm;
mod dnn;
mod ffm;
mod fibinet;
mod finalmlp;
mod fm;
mod fmfm;
mod fnn;
mod fwfm;
mod hofm;
mod layers;
mod lookup;
mod lr;
mod masknet;
mod nfm;
mod pnn;
mod popularity;
mod prelude;
mod registry;
mod wide_deep;
mod xdeepfm;

pub use bounds::{Count, Depth, Factor, NonNegative, Positive, Probability, Share, Size};
pub use builder::Builder;
pub use layers::{Affine, DeepSettings, Fields, Hidden, LayerNorm, Linear, Mlp, MlpSettings, Regulariser};
pub use registry::{Kind, Model, Registry};
#[doc(hidden)]
pub use {
    builder::{DenseInit, Initialisation},
    built_in::built_in,
    lr::LINEAR_KIND,
    popularity::POPULARITY_KIND,
    registry::{Registered, Settings, to_settings},
};

#[doc(inline)]
pub use crate::data::{Field, FieldRole, Rows, Schema, Task};
