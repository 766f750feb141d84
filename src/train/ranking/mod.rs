//! Ranking tasks: training on fresh negatives, ranking held-out items, and recommending.

mod metrics;
mod negatives;
mod queries;
mod recommend;
mod scorer;

pub use metrics::{CUTOFFS, Placing, by_user, evaluate, mean_over_users};
pub(super) use negatives::NegativeSampler;
pub use queries::Queries;
pub use recommend::{Recommendation, Recommender};
pub use scorer::Scorer;
