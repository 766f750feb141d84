//! Dividing rows among training, validation and test.

use std::ops::Range;

use anyhow::{Result, ensure};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::spec::DataSpec;

/// Row numbers, ascending within each split.
pub type Splits = [Vec<u32>; 3];

pub const SPLIT_TITLES: [&str; 3] = ["training", "validation", "test"];

pub enum Method<'a> {
    Random,
    /// Rows are ordered by a key and cut where it changes, so that those with equal keys stay together.
    Ordered(&'a dyn Fn(u32) -> f64),
}

/// A seeded stream of numbers that no library's upgrade can change.
pub struct Draws {
    seed: u64,
    drawn: u64,
}

impl Draws {
    pub fn new(seed: u64, purpose: &str) -> Self {
        Self { seed: xxh3_64_with_seed(purpose.as_bytes(), seed), drawn: 0 }
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.drawn += 1;
        let bits = xxh3_64_with_seed(&self.drawn.to_le_bytes(), self.seed);
        ((u128::from(bits) * limit as u128) >> 64) as usize
    }
}

/// `counts` has the rows of the files given for each split, which are numbered in that order.
pub fn assign(data: &DataSpec, counts: [usize; 3], method: Method) -> Result<Splits> {
    let total: usize = counts.iter().sum();
    ensure!(u32::try_from(total).is_ok(), "the data has {total} rows, and the limit is {}", u32::MAX);
    let [first, second, _] = counts.map(|count| count as u32);
    let shares = match (&data.split, data.path.is_some()) {
        (Some(shares), _) => [shares[1], shares[2]],
        (None, true) => [0.1, 0.1],
        (None, false) if data.train.is_some() && data.valid.is_none() => {
            [data.valid_share.unwrap_or(0.1), 0.0]
        }
        (None, false) => [0.0, 0.0],
    };
    let size =
        |share: f64| if share > 0.0 { ((share * counts[0] as f64).round() as usize).max(1) } else { 0 };
    let [valid, test] = shares.map(size);
    ensure!(valid + test < counts[0], "{} rows are too few to split", counts[0]);
    let sizes = [counts[0] - valid - test, valid, test];
    let mut splits = match method {
        Method::Random => at_random(0..first, sizes, data.split_seed.unwrap_or(0)),
        Method::Ordered(key) => in_order(0..first, sizes, key),
    };
    splits[1].extend(first..first + second);
    splits[2].extend(first + second..total as u32);
    for (rows, title) in splits.iter().zip(SPLIT_TITLES) {
        ensure!(
            !rows.is_empty(),
            "the {title} split has no rows, because the column that splits them has too few distinct values"
        );
    }
    Ok(splits)
}

/// Each row goes to a split in proportion to the room left in it, which gives exact sizes in one pass.
fn at_random(rows: Range<u32>, mut room: [usize; 3], seed: u64) -> Splits {
    let mut draws = Draws::new(seed, "split");
    let mut splits = room.map(Vec::with_capacity);
    for row in rows {
        let place = draws.below(room.iter().sum());
        let split = usize::from(place >= room[0]) + usize::from(place >= room[0] + room[1]);
        room[split] -= 1;
        splits[split].push(row);
    }
    splits
}

fn in_order(rows: Range<u32>, sizes: [usize; 3], key: &dyn Fn(u32) -> f64) -> Splits {
    let mut keys: Vec<f64> = rows.clone().map(key).collect();
    keys.sort_unstable_by(f64::total_cmp);
    // The change of key that is nearest to `wanted`, and that leaves rows on both sides below `end`.
    let cut = |wanted: usize, end: usize| {
        let tied = keys[wanted.min(end.saturating_sub(1))];
        let changes = [keys.partition_point(|&key| key < tied), keys.partition_point(|&key| key <= tied)];
        changes
            .into_iter()
            .filter(|&at| 0 < at && at < end)
            .min_by_key(|at| at.abs_diff(wanted))
            .unwrap_or(end)
    };
    let test_start = if sizes[2] == 0 { keys.len() } else { cut(sizes[0] + sizes[1], keys.len()) };
    let firsts = [cut(sizes[0], test_start), test_start].map(|at| keys.get(at).copied());
    let mut splits = Splits::default();
    for row in rows {
        splits[firsts.iter().flatten().filter(|&&first| key(row) >= first).count()].push(row);
    }
    splits
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::data::Paths;

    fn whole(seed: u64) -> DataSpec {
        DataSpec { path: Some(Paths::One("log".into())), split_seed: Some(seed), ..DataSpec::default() }
    }

    #[test]
    fn a_random_split_has_exact_sizes_and_follows_its_seed() {
        let split = |seed| assign(&whole(seed), [1000, 0, 0], Method::Random).unwrap();
        assert_eq!(split(1).map(|rows| rows.len()), [800, 100, 100]);
        assert_eq!(split(1), split(1));
        assert_ne!(split(1), split(2));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_ordered_split_never_parts_equal_keys(keys in prop::collection::vec(0..8u8, 40..90)) {
            let key = |row: u32| f64::from(keys[row as usize]);
            let splits = assign(&whole(0), [keys.len(), 0, 0], Method::Ordered(&key)).unwrap();
            prop_assert_eq!(splits.iter().map(Vec::len).sum::<usize>(), keys.len());
            for pair in splits.windows(2) {
                prop_assert!(pair[0].iter().all(|&early| pair[1].iter().all(|&late| key(early) < key(late))));
            }
        }
    }
}
