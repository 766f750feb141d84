//! A graph as libtorch expressions, for a stack of trials on any device. Autograd runs once, from the loss.
//!
//! A GPU is bound by the number of operations, so a training step makes few. It also reads no value from the host,
//! which lets it be recorded and replayed.

mod differentiator;
mod lookups;
mod masks;
pub mod primitives;
mod run;
mod state;

pub use differentiator::{Derivative, Differentiator};
pub use masks::Masks;
pub use run::evaluate;
