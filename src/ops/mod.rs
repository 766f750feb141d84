//! The layers' arithmetic.
//!
//! A model computes with [`Value`]s, which carry the shape of one row's part. Doing so records a graph of
//! primitives, once. Each primitive has a libtorch form (`torch/`), which runs on every device and for any stack,
//! and an ONNX form (`onnx/`).
//! The ops of [`Pass`] are written over the primitives. For one trial on a CPU, the hot ones run a fused kernel
//! instead (`cpu/`), which is tested against its primitives.

#[macro_use]
pub(crate) mod simd;

mod batch;
mod cost;
mod cpu;
mod degree;
mod dropout;
mod engine;
pub(crate) mod floats;
mod graph;
mod interactions;
mod loss;
mod matrix;
mod onnx;
mod pass;
mod store;
#[doc(hidden)]
pub mod system;
mod torch;
mod value;

pub(crate) use cpu::{Factored, ItemHalves, PREFETCH_ABOVE};
pub use graph::{Activation, AttentionNetwork, Norm, Shift, Side};
pub use matrix::Precision;
pub use pass::Pass;
pub use store::{Group, Init, Parameter, Rate, Role};
pub use value::Value;
// What the training loop needs, and a model does not.
#[doc(hidden)]
pub use {
    batch::{Batch, Entry, Input, Listed, Padded},
    cost::{Cost, RowLength},
    engine::Evaluated,
    floats::Floats,
    graph::Graph,
    loss::{Loss, Reduction},
    matrix::{Matrix, multiply},
    onnx::{Entries, WiredRows},
    store::{Blueprint, Declaration, Gradients, Rates, Store, stream},
    torch::{Derivative, Differentiator, Masks},
};
