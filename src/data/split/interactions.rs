//! Who had which item, and drawing from the items that a user has not had.

use bytemuck::{Pod, Zeroable};
use hashbrown::HashSet;
use itertools::Itertools;

use crate::data::draws::Draws;

/// A row of a log. Users and items are numbered from 0, with those of the training rows first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Interaction {
    pub user: u32,
    pub item: u32,
}

/// Each user's distinct items, ascending.
pub struct Histories {
    starts: Vec<usize>,
    items: Vec<u32>,
}

impl Histories {
    pub fn of<'a>(users: usize, rows: impl Iterator<Item = &'a Interaction>) -> Self {
        let keys = rows.map(|row| u64::from(row.user) << 32 | u64::from(row.item));
        let mut starts = vec![0; users + 1];
        let mut items = Vec::new();
        for key in keys.sorted_unstable().dedup() {
            starts[(key >> 32) as usize + 1] += 1;
            items.push(key as u32);
        }
        (0..users).for_each(|user| starts[user + 1] += starts[user]);
        Self { starts, items }
    }

    pub fn of_user(&self, user: u32) -> &[u32] {
        &self.items[self.starts[user as usize]..self.starts[user as usize + 1]]
    }

    /// How many users have had each item.
    pub fn item_counts(&self, items: usize) -> Vec<u32> {
        let mut counts = vec![0; items];
        self.items.iter().for_each(|&item| counts[item as usize] += 1);
        counts
    }

    /// Of the items that the user has not had, the one with this index.
    pub fn other_item(&self, user: u32, index: usize) -> u32 {
        let had = self.of_user(user);
        // had[j] − j other items lie below had[j].
        let (mut low, mut high) = (0, had.len());
        while low < high {
            let middle = (low + high) / 2;
            if had[middle] as usize - middle <= index { low = middle + 1 } else { high = middle }
        }
        (index + low) as u32
    }
}

/// The sampled items that held-out ones are ranked among. They are the same for every model.
pub struct CandidateSampler<'a> {
    /// Of all splits.
    pub histories: &'a Histories,
    pub items: usize,
    pub count: usize,
    pub seed: u64,
}

impl CandidateSampler<'_> {
    /// Distinct items for a split's row, by Floyd's algorithm. A user who has too few left gets them all.
    pub fn draw(&self, split: usize, row: usize, user: u32) -> Vec<u32> {
        let left = self.items - self.histories.of_user(user).len();
        let mut draws = Draws::new(self.seed, &format!("candidates {split} {row}"));
        let mut taken = HashSet::new();
        let draw = |last: usize| {
            let index = Some(draws.below(last + 1)).filter(|index| !taken.contains(index)).unwrap_or(last);
            taken.insert(index);
            self.histories.other_item(user, index)
        };
        (left.saturating_sub(self.count)..left).map(draw).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn other_items_are_exactly_those_that_the_user_has_not_had(had in prop::collection::vec(0..30u32, 0..60), count in 1..40usize) {
            let rows = had.iter().map(|&item| Interaction { user: 1, item }).collect_vec();
            let histories = Histories::of(3, rows.iter());
            let others = (0..30).filter(|item| !had.contains(item)).collect_vec();
            prop_assert_eq!(&(0..others.len()).map(|index| histories.other_item(1, index)).collect_vec(), &others);
            let drawn = CandidateSampler { histories: &histories, items: 30, count, seed: 0 }.draw(1, 0, 1);
            prop_assert_eq!(drawn.len(), count.min(others.len()));
            prop_assert!(drawn.iter().all_unique() && drawn.iter().all(|item| others.contains(item)));
        }
    }
}
