//! Choosing rows, at random or evenly.

use xxhash_rust::xxh3::xxh3_64_with_seed;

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

/// At most `most` indices below `count`, evenly spread.
pub fn spread(count: usize, most: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
    let taken = count.min(most);
    (0..taken).map(move |at| at * count / taken)
}
