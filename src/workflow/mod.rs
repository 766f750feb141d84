//! What the commands do, apart from parsing arguments and printing: the steps of a run, `compare`'s search, and the uses of a
//! trained model. An [`Observer`] hears of their progress.

mod adding;
pub mod compare;
mod conclusion;
mod job;
mod observer;
mod onnx;
mod refit;
pub mod requests;
pub mod steps;
mod trained;

pub use adding::{Addition, add};
pub use conclusion::{Conclusion, Shortfall};
pub use job::{Checked, Job};
pub use observer::Observer;
pub use refit::refit;
pub use trained::{Chosen, Need};
