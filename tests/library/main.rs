//! Tests of the library: models, kernels, optimizers and the training loop.

mod kernels;
mod kinds;
mod lookup;
mod metrics;
mod models;
mod optimizers;
mod reference;
mod stacks;
mod successors;
mod support;
mod training;
