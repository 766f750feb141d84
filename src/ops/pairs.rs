//! The pairs of entries within each row of a batch. A pair that many rows share is listed once, since
//! the attention network gives it the same score in all of them.

use super::batch::{Entry, Listed};

/// The size of the direct-mapped cache of pairs seen. A pair that it forgets is merely listed again.
const REMEMBERED: usize = 1 << 15;

/// Two entries, with the product of their values.
#[derive(Clone, Copy)]
pub struct Pair {
    pub features: [u32; 2],
    pub slots: [u32; 2],
    pub scale: f32,
}

pub struct Pairs {
    pub distinct: Vec<Pair>,
    /// For each row's pairs (a, b) with a < b, in order: the place in `distinct`.
    pub places: Vec<u32>,
}

/// How many pairs `entries` entries make.
#[inline(always)]
pub fn pair_count(entries: usize) -> usize {
    entries * entries.saturating_sub(1) / 2
}

impl Pairs {
    pub fn of(rows: &Listed) -> Self {
        let total: usize = (0..rows.len()).map(|row| pair_count(rows.row(row).len())).sum();
        let (mut distinct, mut places) = (Vec::<Pair>::with_capacity(total), Vec::with_capacity(total));
        let mut seen = vec![u32::MAX; (4 * total).next_power_of_two().clamp(2, REMEMBERED)];
        let shift = 64 - seen.len().ilog2();
        for row in 0..rows.len() {
            let entries = rows.row(row);
            for (at, a) in entries.iter().enumerate() {
                for b in &entries[at + 1..] {
                    let pair = Pair::new(a, b);
                    let key = (u64::from(a.feature) << 32 | u64::from(b.feature))
                        .wrapping_mul(0x9E37_79B9_7F4A_7C15);
                    let place = &mut seen[(key >> shift) as usize];
                    if !distinct
                        .get(*place as usize)
                        .is_some_and(|old| old.features == pair.features && old.scale == pair.scale)
                    {
                        *place = distinct.len() as u32;
                        distinct.push(pair);
                    }
                    places.push(*place);
                }
            }
        }
        Self { distinct, places }
    }
}

impl Pair {
    fn new(a: &Entry, b: &Entry) -> Self {
        Self { features: [a.feature, b.feature], slots: [a.slot, b.slot], scale: a.value * b.value }
    }
}

/// Writes a value per pair into both halves of a `side × side` matrix, and 0 on its diagonal.
#[inline(always)]
pub fn fill_symmetric(square: &mut [f32], side: usize, pairs: &[f32]) {
    let mut pairs = pairs.iter();
    for a in 0..side {
        square[a * side + a] = 0.0;
        for (b, &value) in (a + 1..side).zip(&mut pairs) {
            square[a * side + b] = value;
            square[b * side + a] = value;
        }
    }
}
