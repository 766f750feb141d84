//! Reproduce and compare the factorization-machine family: LR, FM, FNN, PNN, DeepFM, NFM, AFM and their successors.
//!
//! The library is for adding a model. Implement [`Kind`](models::Kind) for its settings, add it to a
//! [`Registry`](models::Registry), and hand that to [`cli::main`]. The program that results is all of `repro`,
//! and sweeps and reports the new kind beside the built-in ones.
//!
//! ```no_run
#![doc = include_str!("../examples/dlrm.rs")]
//! ```
//!
//! | to | use |
//! | --- | --- |
//! | declare parameters | [`models::Builder`], and the layers [`models::Linear`], [`models::Fields`] and [`models::Mlp`] |
//! | compute scores | the methods of [`ops::Pass`] and [`ops::Value`] |
//! | check a key's range | [`models::Size`], [`models::Probability`] and their like |
//!
//! Modules that these pages do not show are the program's own, and may change in any release.

// A module imports only from those before it: files, onnx, ops, optim, data, models, train, plot, experiment, sweep, report,
// workflow, cli.
pub mod cli;
#[doc(hidden)]
pub mod data;
#[doc(hidden)]
pub mod experiment;
#[doc(hidden)]
pub mod files;
pub mod models;
#[doc(hidden)]
pub mod onnx;
#[macro_use]
pub mod ops;
#[doc(hidden)]
pub mod optim;
#[doc(hidden)]
pub mod plot;
#[doc(hidden)]
pub mod report;
mod spreadsheet;
mod suggest;
#[doc(hidden)]
pub mod sweep;
mod text;
#[doc(hidden)]
pub mod train;
#[doc(hidden)]
pub mod workflow;

/// The libtorch bindings that models are written over.
pub use tch;

/// All that a new model usually needs.
pub mod prelude {
    pub use anyhow::{Result, ensure};
    pub use tch::Tensor;

    pub use crate::models::{
        Affine, Builder, Fields, Hidden, Kind, LayerNorm, Linear, Mlp, MlpSettings, Model, Probability,
        Registry, Regulariser, Size,
    };
    pub use crate::ops::{Activation, Group, Init, Pass, Role, Shift, Value};
}
