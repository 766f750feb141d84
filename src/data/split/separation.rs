//! Which training rows' labels another training row may learn from.

use xxhash_rust::xxh3::xxh3_64;

/// With more folds, training rows see nearly as much as held-out rows do.
pub const FOLDS: usize = 32;

/// A value for each training row.
pub enum Separation {
    /// Those of the other folds.
    Folds(Vec<u8>),
    /// Those of earlier times.
    Times(Vec<f64>),
}

impl Separation {
    /// Rows of one group share a fold.
    pub fn of_groups(groups: impl Iterator<Item = u64>) -> Self {
        Self::Folds(groups.map(|group| (xxh3_64(&group.to_le_bytes()) % FOLDS as u64) as u8).collect())
    }
}
