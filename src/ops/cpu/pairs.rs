//! The pairs of entries within each row of a batch. A pair that many rows share is listed once, since
//! the attention network gives it the same score in all of them.

use super::tape::{Operand, Run};
use crate::ops::batch::{Batch, Entry};
use crate::ops::floats::Floats;

/// The size of the direct-mapped cache of pairs seen. A pair that it forgets is merely listed again.
const REMEMBERED: usize = 1 << 14;

/// Two entries, with the product of their values.
#[derive(Clone, Copy, Default)]
pub struct Pair {
    pub features: [u32; 2],
    pub slots: [u32; 2],
    pub scale: f32,
}

pub struct Pairs {
    pub distinct: Vec<Pair>,
    /// For each row's pairs (a, b) with a < b, in order: the index in `distinct`.
    pub indices: Vec<u32>,
}

/// How many pairs `entries` entries make.
#[inline(always)]
pub fn pair_count(entries: usize) -> usize {
    entries * entries.saturating_sub(1) / 2
}

impl Run<'_> {
    pub fn pair_counts(&self) -> Operand {
        let rows = &self.batch.embedded;
        let mut output = Floats::output(rows.len(), 1);
        output
            .iter_mut()
            .enumerate()
            .for_each(|(row, count)| *count = pair_count(rows.row(row).len()) as f32);
        Operand::constant(output)
    }
}

impl Pairs {
    pub fn of(batch: &Batch) -> Self {
        let (rows, is_shared) = (&batch.embedded, !batch.has_slot_per_entry);
        let total: usize = (0..rows.len()).map(|row| pair_count(rows.row(row).len())).sum();
        let (mut distinct, mut indices) = (Vec::with_capacity(total + 1), Vec::with_capacity(total));
        // (the two features, their index); no pair has the largest feature twice.
        let mut seen = vec![([u32::MAX; 2], 0); total.next_power_of_two().clamp(2, REMEMBERED)];
        let shift = 32 - seen.len().ilog2();
        for row in 0..rows.len() {
            let entries = rows.row(row);
            for (at, a) in entries.iter().enumerate() {
                // A new pair is written in any case and kept by counting it, since that cannot be predicted.
                let mut count = distinct.len();
                distinct.resize(count + entries.len() - at, Pair::default());
                indices.extend(entries[at + 1..].iter().map(|b| {
                    let pair = Pair::new(a, b);
                    distinct[count] = pair;
                    let mut index = count as u32;
                    if is_shared && pair.scale == 1.0 {
                        let hash =
                            (a.feature.wrapping_mul(0x85EB_CA6B) ^ b.feature).wrapping_mul(0x9E37_79B1);
                        let old = &mut seen[(hash >> shift) as usize];
                        index = std::hint::select_unpredictable(old.0 == pair.features, old.1, index);
                        *old = (pair.features, index);
                    }
                    count += usize::from(index as usize == count);
                    index
                }));
                distinct.truncate(count);
            }
        }
        Self { distinct, indices }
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
