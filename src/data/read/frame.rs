//! What every reader of tables yields.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};
use polars::prelude::{DataFrame, PolarsResult};
use serde::{Deserialize, Serialize};

/// Some consecutive rows.
pub struct Batch {
    pub frame: DataFrame,
    /// Each row's line; in a binary file, its number.
    pub lines: Vec<u64>,
}

pub trait Reader: Send {
    /// The next rows of the columns at these ascending positions.
    fn next_batch(&mut self, positions: &[usize]) -> Result<Option<Batch>>;

    /// What was passed over so far, or looked odd.
    fn remarks(&self) -> Vec<String> {
        Vec::new()
    }
}

/// What a file's header says about a column, beyond its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hint {
    #[default]
    None,
    Category,
    Number,
    /// Several values with this between them.
    List(char),
    /// A data frame's row labels.
    Index,
    /// Vectors, structures or durations.
    Unusable,
}

thread_local! {
    static IS_GUARDED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// polars panics on some damaged files, and on types that it lacks. This makes an error of that.
pub fn guarded<T>(read: impl FnOnce() -> PolarsResult<T>) -> Result<T> {
    static SILENCE: std::sync::Once = std::sync::Once::new();
    SILENCE.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            let is_polars_worker =
                std::thread::current().name().is_some_and(|name| name.starts_with("polars"));
            if !IS_GUARDED.get() && !is_polars_worker {
                report(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(false);
    Ok(outcome.map_err(|_| anyhow!("it is damaged, or has a type that polars lacks"))??)
}
