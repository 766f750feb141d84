//! A graph for one trial on a CPU: fused kernels, and a tape of their backward steps.

mod activate;
mod attention;
mod attention_by_rows;
mod combine;
mod crossed;
mod expression;
mod factored;
mod linear;
mod lookup;
mod pairs;
mod products;
mod run;
mod tape;

pub use factored::{Factored, ItemHalves};
pub use lookup::PREFETCH_ABOVE;
pub use run::{differentiate, evaluate};
