//! Fitting scales and buckets to a column's training numbers.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// A log² bucket with fewer rows takes in the next.
const SMALLEST_BUCKET: usize = 10;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scaling {
    pub is_log: bool,
    /// Numbers are clipped to these first.
    pub bounds: (f64, f64),
    pub mean: f64,
    pub deviation: f64,
}

impl Scaling {
    pub fn fit(sorted: &[f64], is_log: bool) -> Self {
        let mut scaling = Self { is_log, bounds: (0.0, 0.0), mean: 0.0, deviation: 1.0 };
        let (Some(&least), Some(&most)) = (sorted.first(), sorted.last()) else { return scaling };
        // The middle 90% sets how far a number may lie, so that one wild value can't flatten the others.
        let low = sorted[sorted.len() / 20];
        let high = sorted[sorted.len() - 1 - sorted.len() / 20];
        let reach = if low < high { 3.0 * (high - low) } else { f64::INFINITY };
        let span = (most - least).min(reach);
        let bounds = if is_log {
            (least, most)
        } else {
            ((least - span).max(low - reach), (most + span).min(high + reach))
        };
        // Beyond these, squares would overflow.
        scaling.bounds = (bounds.0.clamp(-1e100, 1e100), bounds.1.clamp(-1e100, 1e100));
        let values = sorted.iter().map(|&number| scaling.apply(number)).collect_vec();
        scaling.mean = values.iter().sum::<f64>() / values.len() as f64;
        let variance =
            values.iter().map(|value| (value - scaling.mean).powi(2)).sum::<f64>() / values.len() as f64;
        scaling.deviation = if least < most && variance > 0.0 { variance.sqrt() } else { 1.0 };
        scaling
    }

    #[inline]
    pub fn apply(&self, number: f64) -> f64 {
        let clipped = number.clamp(self.bounds.0, self.bounds.1);
        let value = if self.is_log { signed_log(clipped) } else { clipped };
        (value - self.mean) / self.deviation
    }
}

/// sign(x) ln(1 + |x|).
pub fn signed_log(number: f64) -> f64 {
    number.abs().ln_1p().copysign(number)
}

/// The edges of `buckets` of equal size; by default, of as many as the cube root of the rows.
pub fn quantile_edges(sorted: &[f64], buckets: Option<u32>) -> Vec<f64> {
    let buckets =
        buckets.map_or(((sorted.len() as f64).cbrt() as usize).clamp(2, 64), |count| count as usize);
    edges(sorted, sorted.len().div_ceil(buckets), |number| number)
}

pub fn log_squared_edges(sorted: &[f64]) -> Vec<f64> {
    edges(sorted, SMALLEST_BUCKET, log_squared_floor)
}

/// The least number of a number's bucket, where buckets are ⌊ln² x⌋ from 3 on, and ⌊x⌋ below.
fn log_squared_floor(number: f64) -> f64 {
    if number < 3.0 { number.floor() } else { number.ln().powi(2).floor().sqrt().exp().max(3.0) }
}

/// Starts a bucket wherever `floor` changes and the last has at least `least` rows.
fn edges(sorted: &[f64], least: usize, floor: impl Fn(f64) -> f64) -> Vec<f64> {
    let (mut edges, mut rows) = (Vec::new(), 0);
    for (count, edge) in sorted.iter().map(|&number| floor(number)).dedup_with_count() {
        if rows >= least {
            edges.push(edge);
            rows = 0;
        }
        rows += count;
    }
    edges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn log_squared_buckets_are_criteos() {
        let sorted = (0..3000).flat_map(|number| [f64::from(number); SMALLEST_BUCKET]).collect_vec();
        let edges = log_squared_edges(&sorted);
        let ours = |number: u32| edges.partition_point(|&edge| edge <= f64::from(number));
        let criteos = |number: u32| f64::from(number).ln().powi(2).floor();
        for number in 3..2999 {
            assert_eq!(ours(number) == ours(number + 1), criteos(number) == criteos(number + 1), "{number}");
        }
        assert_eq!([0, 1, 2, 3].map(ours), [0, 1, 2, 3]);
    }

    #[test]
    fn one_wild_number_does_not_flatten_the_others() {
        let sorted = (0..200).map(|number| number as f64).chain([1e9]).collect_vec();
        let scaling = Scaling::fit(&sorted, false);
        assert!(scaling.apply(199.0) - scaling.apply(0.0) > 2.0);
        assert!(scaling.apply(f64::INFINITY) < 10.0 && scaling.apply(f64::NEG_INFINITY) > -10.0);
    }
}
