//! The layers' arithmetic.
//!
//! Each op is a method of [`Pass`], defined by a libtorch expression that runs on every device. For one trial
//! on a CPU it runs a fused kernel instead, which is tested against that expression. Tensors are
//! `[trials, rows, width]`.

#[macro_use]
mod simd;

mod activate;
mod attention;
mod batch;
mod bridge;
mod combine;
mod crossed;
mod dropout;
mod floats;
mod linear;
mod lookup;
mod loss;
mod matrix;
mod pairs;
mod pass;
mod products;
mod rule;
mod store;
#[doc(hidden)]
pub mod system;
mod update;

pub use activate::{Activation, Norm, Shift};
pub use attention::AttentionNetwork;
pub use crossed::Side;
pub use pass::Pass;
pub use store::{Group, Init, Parameter, Rate, Role};
// What the training loop needs, and a model does not.
#[doc(hidden)]
pub use {
    batch::{Batch, Input, Listed, Padded},
    floats::Floats,
    loss::{Loss, Reduction},
    matrix::{Matrix, multiply},
    rule::Rule,
    store::{Blueprint, Declaration, Gradients, Rates, Store, stream},
    update::{Treatment, Updater},
};
