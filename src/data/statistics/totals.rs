//! Summing the labels of the rows that share a key, so that no row sees its own.

use anyhow::Result;
use itertools::Itertools;
use polars::prelude::{IntoGroupsType, UInt64Chunked};
use serde::{Deserialize, Serialize};

use crate::data::spec::Task;
use crate::data::split::separation::{FOLDS, Separation};

/// A mean is drawn towards that of all labels as if by this many rows.
const PRIOR_ROWS: f32 = 2.0;

/// Of some rows: their weight, and the weighted sum of their labels less the mean of all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Total(pub f32, pub f32);

/// The training rows' labels.
pub struct Evidence<'a> {
    pub prior: Prior,
    pub labels: &'a [f32],
    pub weights: Option<&'a [f32]>,
    pub separation: &'a Separation,
}

/// The mean of all training labels.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Prior {
    pub task: Task,
    pub mean: f32,
}

impl Prior {
    /// How far the smoothed mean lies from this one: in logits, in a binary task.
    pub fn shift(self, Total(weight, excess): Total) -> f32 {
        let shift = excess / (weight + PRIOR_ROWS);
        self.task.score_of(self.mean + shift) - self.task.score_of(self.mean)
    }
}

pub struct Totals {
    /// For each row, of the rows with its key that it may learn from.
    pub of_rows: Vec<Total>,
    /// For each key, in order of appearance: its first row, and the total of all its rows.
    pub of_keys: Vec<(u32, Total)>,
}

/// A [`Total`] while it is summed.
#[derive(Clone, Copy, Default)]
struct Sum(f64, f64);

impl Sum {
    fn add(&mut self, other: Self) {
        self.0 += other.0;
        self.1 += other.1;
    }

    fn less(self, part: Self) -> Total {
        Total((self.0 - part.0) as f32, (self.1 - part.1) as f32)
    }

    fn total(self) -> Total {
        self.less(Self::default())
    }
}

impl Evidence<'_> {
    pub fn totals(&self, keys: Vec<u64>) -> Result<Totals> {
        let groups = UInt64Chunked::from_vec("key".into(), keys).group_tuples(false, true)?.into_idx();
        let mut of_rows = vec![Total::default(); self.labels.len()];
        let of_key = |(first, rows): (u32, &[u32])| {
            let whole = match self.separation {
                Separation::Folds(folds) => self.sum_other_folds(rows, folds, &mut of_rows),
                Separation::Times(times) => self.sum_the_past(rows, times, &mut of_rows),
            };
            (first, whole.total())
        };
        let of_keys = groups.iter().map(|(first, rows)| (first, rows.as_slice())).map(of_key).collect();
        Ok(Totals { of_rows, of_keys })
    }

    /// How far the rows' means go with their labels, in standard errors.
    pub fn agreement(&self, means: &[f32]) -> f64 {
        let terms = means
            .iter()
            .zip(self.labels)
            .map(|(&mean, label)| f64::from(mean) * f64::from(label - self.prior.mean));
        terms.clone().sum::<f64>() / terms.map(|term| term * term).sum::<f64>().sqrt()
    }

    fn of_row(&self, row: u32) -> Sum {
        let weight = self.weights.map_or(1.0, |weights| f64::from(weights[row as usize]));
        Sum(weight, weight * f64::from(self.labels[row as usize] - self.prior.mean))
    }

    fn sum_other_folds(&self, rows: &[u32], folds: &[u8], of_rows: &mut [Total]) -> Sum {
        if let &[only] = rows {
            return self.of_row(only);
        }
        let fold_of = |row: u32| usize::from(folds[row as usize]);
        let mut whole = Sum::default();
        let mut of_folds = [Sum::default(); FOLDS];
        for &row in rows {
            whole.add(self.of_row(row));
            of_folds[fold_of(row)].add(self.of_row(row));
        }
        for &row in rows {
            of_rows[row as usize] = whole.less(of_folds[fold_of(row)]);
        }
        whole
    }

    fn sum_the_past(&self, rows: &[u32], times: &[f64], of_rows: &mut [Total]) -> Sum {
        let time_of = |row: &u32| times[*row as usize];
        let in_order = rows.iter().copied().sorted_by(|a, b| time_of(a).total_cmp(&time_of(b))).collect_vec();
        let mut past = Sum::default();
        for simultaneous in in_order.chunk_by(|a, b| time_of(a) == time_of(b)) {
            simultaneous.iter().for_each(|&row| of_rows[row as usize] = past.total());
            simultaneous.iter().for_each(|&row| past.add(self.of_row(row)));
        }
        past
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_row_sums_only_other_folds_or_earlier_times(
            rows in prop::collection::vec((0..4u64, 0..5u8, -3.0..3f32, 0.0..2f32), 1..40),
            is_timed: bool,
        ) {
            let (keys, parts, labels, weights): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = rows.iter().copied().multiunzip();
            let separation = match is_timed {
                true => Separation::Times(parts.iter().map(|&part| part.into()).collect()),
                false => Separation::Folds(parts),
            };
            let prior = Prior { task: Task::Regression, mean: 0.5 };
            let evidence = Evidence { prior, labels: &labels, weights: Some(&weights), separation: &separation };
            for (own, found) in rows.iter().zip(evidence.totals(keys).unwrap().of_rows) {
                let (mut weight, mut excess) = (0.0, 0.0);
                for other in rows.iter().filter(|other| other.0 == own.0) {
                    if other.1 < own.1 || (other.1 > own.1 && !is_timed) {
                        weight += other.3;
                        excess += other.3 * (other.2 - 0.5);
                    }
                }
                prop_assert!((found.0 - weight).abs() < 1e-4 && (found.1 - excess).abs() < 1e-4);
            }
        }
    }
}
