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
pub mod system;
mod update;

pub use activate::{Activation, Norm, Shift};
pub use attention::AttentionNetwork;
pub use batch::{Batch, Input, Listed, Padded};
pub use loss::{Loss, Reduction};
pub use matrix::{Matrix, multiply};
pub use pass::Pass;
pub use rule::Rule;
pub use store::{
    Blueprint, Declaration, Gradients, Group, Init, Parameter, Rate, Rates, Role, Store, stream,
};
pub use update::{Treatment, Updater};
