//! Update rules, and the step that applies one to a stack's parameters.

mod rule;
mod update;

pub use rule::Rule;
pub use update::{Treatment, Updater};
