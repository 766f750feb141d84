//! The order of an epoch's rows, and its division into batches.

use std::ops::Range;

use rand::RngExt;
use rand::seq::SliceRandom;

use super::{Sampling, TrainSettings};
use crate::data::Rows;
use crate::ops::stream;

/// More entries than this (2 GiB with values) may not fit in memory, where random reads would crawl.
const SHUFFLE_BY_BLOCKS_ABOVE: usize = 1 << 28;
const BLOCK_ROWS: usize = 2048;
/// How many blocks, drawn from all over the data, have their rows mixed together.
const BLOCKS_MIXED: usize = 512;

/// How many rows an epoch trains on.
pub fn epoch_rows(rows: usize, settings: &TrainSettings) -> usize {
    let size = settings.batch_size.0.min(rows);
    if settings.sampling == Sampling::Windows { rows / size * size } else { rows }
}

/// A function of its arguments alone, so that a resumed trial needs no generator's state.
pub fn of_epoch(rows: &Rows, settings: &TrainSettings, seed: u64, epoch: usize) -> Vec<u32> {
    let order = shuffled(rows.len(), rows.features.len(), seed, epoch);
    if settings.sampling == Sampling::Windows {
        windows(&order, settings.batch_size.0, seed, epoch)
    } else {
        order
    }
}

fn windows(order: &[u32], size: usize, seed: u64, epoch: usize) -> Vec<u32> {
    let (size, mut random) = (size.min(order.len()), stream(seed, &format!("windows {epoch}")));
    (0..order.len() / size)
        .flat_map(|_| &order[random.random_range(0..=order.len() - size)..][..size])
        .copied()
        .collect()
}

fn shuffled(rows: usize, entries: usize, seed: u64, epoch: usize) -> Vec<u32> {
    let mut random = stream(seed, &format!("order {epoch}"));
    if entries <= SHUFFLE_BY_BLOCKS_ABOVE {
        let mut order: Vec<u32> = (0..rows as u32).collect();
        order.shuffle(&mut random);
        return order;
    }
    let mut starts: Vec<usize> = (0..rows).step_by(BLOCK_ROWS).collect();
    starts.shuffle(&mut random);
    let mut order: Vec<u32> =
        starts.iter().flat_map(|&start| start as u32..(start + BLOCK_ROWS).min(rows) as u32).collect();
    order.chunks_mut(BLOCKS_MIXED * BLOCK_ROWS).for_each(|window| window.shuffle(&mut random));
    order
}

/// The batch that starts at `start`. A last row on its own joins it: alone, it would have no batch statistics.
pub fn batch(start: usize, size: usize, rows: usize) -> Range<usize> {
    let end = start + size;
    start..if end >= rows || (size > 1 && end + 1 == rows) { rows } else { end }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_comes_once_and_in_a_new_order_each_epoch_with_and_without_blocks() {
        for entries in [10, usize::MAX] {
            let mut order = shuffled(5000, entries, 1, 0);
            assert_eq!(order, shuffled(5000, entries, 1, 0));
            assert_ne!(order, shuffled(5000, entries, 1, 1));
            order.sort_unstable();
            assert!(order.into_iter().eq(0..5000));
        }
    }

    #[test]
    fn windows_are_whole_batches_that_together_see_about_63_percent_of_the_rows() {
        let mut order = windows(&Vec::from_iter(0..100_050), 100, 1, 0);
        assert!(order.len() == 100_000 && order.chunks(100).all(|window| window[99] == window[0] + 99));
        order.sort_unstable();
        order.dedup();
        assert!((61_000..65_500).contains(&order.len()), "{}", order.len());
    }

    #[test]
    fn a_last_row_on_its_own_joins_the_batch_before_it() {
        assert_eq!(
            [batch(0, 256, 257), batch(0, 256, 258), batch(256, 256, 258), batch(0, 1, 2)],
            [0..257, 0..256, 256..258, 0..1]
        );
    }
}
