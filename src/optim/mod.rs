//! Update rules, and the step that applies one: L2 joins the gradient, the global norm is clipped, and the rule
//! moves the values.

mod expression;
mod kernel;
mod rule;
mod updater;

pub use expression::PackedUpdater;
pub use rule::Rule;
pub use updater::{Treatment, Updater};
