//! A graph as libtorch expressions, for a stack of trials on any device. Autograd runs once, from the loss.

mod lookups;
pub mod primitives;
mod run;
mod state;

pub use run::{differentiate, evaluate};
