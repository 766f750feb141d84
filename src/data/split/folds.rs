//! Dealing rows into folds, of which each is held out in turn, and taking a share of them.

use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// How rows are divided.
pub enum Method<'a> {
    /// Each class gets its share of each part.
    Random(&'a dyn Fn(u32) -> usize),
    /// Rows are ordered by a key and cut where it changes, so that those with equal keys stay together.
    Ordered(&'a dyn Fn(u32) -> f64),
    /// Each user's last two rows are held out.
    Last { user: &'a dyn Fn(u32) -> u32, time: &'a dyn Fn(u32) -> f64 },
}

impl Method<'_> {
    /// A random share of each class, ascending. A larger share has all the rows of a smaller one.
    pub fn thinned(&self, rows: &[u32], share: f64, seed: u64) -> Vec<u32> {
        let class = |row: &u32| if let Self::Random(class) = self { class(*row) } else { 0 };
        let of_class = |mut rows: Vec<u32>| {
            rows.sort_by_cached_key(|row| xxh3_64_with_seed(&row.to_le_bytes(), !seed));
            rows.truncate(((share * rows.len() as f64).round() as usize).max(1));
            rows
        };
        rows.iter()
            .copied()
            .into_group_map_by(class)
            .into_values()
            .flat_map(of_class)
            .sorted_unstable()
            .collect()
    }

    /// Fold number `fold` of `count`, and the other rows. Both ascend.
    pub fn hold_out(&self, rows: &[u32], fold: usize, count: usize, seed: u64) -> (Vec<u32>, Vec<u32>) {
        let mut order = rows.to_vec();
        let dealt: Vec<(usize, &[u32])> = match self {
            Self::Random(class) => {
                order.sort_by_cached_key(|&row| (class(row), xxh3_64_with_seed(&row.to_le_bytes(), seed)));
                (0..count).cycle().zip(order.chunks(1)).collect()
            }
            Self::Ordered(key) | Self::Last { time: key, .. } => {
                order.sort_by(|&a, &b| key(a).total_cmp(&key(b)));
                let groups = order.chunk_by(|&a, &b| key(a) == key(b));
                let mut sizes = vec![0; count];
                let to_smallest = |group: &[u32]| {
                    let smallest = sizes.iter().position_min().unwrap_or(0);
                    sizes[smallest] += group.len();
                    smallest
                };
                groups.clone().map(to_smallest).zip(groups).collect()
            }
        };
        let gather = |is_held_out: bool| {
            let own = dealt.iter().filter(|(own, _)| (*own == fold) == is_held_out);
            own.flat_map(|(_, rows)| rows.iter().copied()).sorted_unstable().collect()
        };
        (gather(true), gather(false))
    }
}
