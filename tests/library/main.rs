//! Tests of the library: models, kernels, optimizers and the training loop.

mod kernels;
mod lookup;
mod metrics;
mod models;
mod optimizers;
mod reference;
mod stacks;
mod support;
mod training;
