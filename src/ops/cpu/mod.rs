//! A graph for one trial on a CPU: fused kernels, and a tape of their backward steps.

mod activate;
mod anova;
mod attention;
mod attention_by_rows;
mod cin;
mod combine;
mod crossed;
mod expression;
mod factored;
mod field_pairs;
mod layer_norm;
mod linear;
mod lookup;
mod pairs;
mod products;
mod rearrange;
mod run;
mod self_attention;
mod tape;

pub use factored::{Factored, ItemHalves};
pub use lookup::PREFETCH_ABOVE;
pub use run::{differentiate, evaluate};
