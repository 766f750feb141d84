//! The statistics of the training rows, as they are stored with a model.

use std::ops::Range;

use anyhow::Result;
use hashbrown::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::keys::{KeyColumn, combined};
pub use super::totals::{Evidence, Prior};
use super::totals::{Total, Totals};

/// The buckets of a count: 0, 1, 2, 3, and then two for each doubling, up to a million.
pub const COUNT_BUCKETS: u32 = 41;
/// The [`Evidence::agreement`] that chance gives. The folds alone make it negative for a column of few values.
pub const BY_CHANCE: Range<f64> = -12.0..4.0;

#[derive(Debug, Serialize, Deserialize)]
pub struct Statistics {
    /// The names of the key columns.
    pub columns: Vec<String>,
    prior: Prior,
    pub each: Vec<Statistic>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Statistic {
    /// Its columns' names, as in `user+item`.
    pub name: String,
    /// Their indices among the key columns.
    pub columns: Vec<usize>,
    /// What [`Prior::shift`] is divided by.
    scale: f32,
    keys: Vec<u64>,
    totals: Vec<Total>,
}

/// One statistic's features for some rows.
pub struct Values {
    pub means: Vec<f32>,
    pub count_buckets: Vec<u8>,
}

impl Statistics {
    /// Also returns the training rows' values. `combinations` has indices in `names` and in `keys`.
    pub fn fit(
        names: Vec<String>,
        combinations: &[Vec<usize>],
        keys: &[KeyColumn],
        evidence: &Evidence,
    ) -> Result<(Self, Vec<Values>)> {
        let prior = evidence.prior;
        let fit_one = |columns: &Vec<usize>| {
            let row_keys = combined(keys, columns);
            let Totals { of_rows, of_keys } = evidence.totals(row_keys.clone())?;
            let shifts = of_rows.iter().map(|&total| prior.shift(total)).collect_vec();
            let statistic = Statistic {
                name: columns.iter().map(|&index| &names[index]).join("+"),
                columns: columns.clone(),
                scale: scale_of(&shifts, evidence),
                keys: of_keys.iter().map(|&(row, _)| row_keys[row as usize]).collect(),
                totals: of_keys.iter().map(|&(_, total)| total).collect(),
            };
            let values = statistic.values(prior, of_rows.into_iter());
            Ok((statistic, values))
        };
        let (each, values) = combinations.par_iter().with_max_len(1).map(fit_one).collect::<Result<_>>()?;
        Ok((Self { columns: names, prior, each }, values))
    }

    /// The values of rows that were not trained on.
    pub fn look_up(&self, keys: &[KeyColumn]) -> Vec<Values> {
        let look_up_one = |statistic: &Statistic| {
            let wanted = combined(keys, &statistic.columns);
            let mut totals: HashMap<u64, Total> = wanted.iter().map(|&key| (key, Total::default())).collect();
            for (key, &total) in statistic.keys.iter().zip(&statistic.totals) {
                totals.entry(*key).and_modify(|found| *found = total);
            }
            statistic.values(self.prior, wanted.iter().map(|key| totals[key]))
        };
        self.each.par_iter().with_max_len(1).map(look_up_one).collect()
    }

    /// The keys that training had, and the values of each, followed by those of any other key.
    pub fn tabulate<'a>(&self, statistic: &'a Statistic) -> (&'a [u64], Values) {
        let totals = statistic.totals.iter().copied().chain([Total::default()]);
        (&statistic.keys, statistic.values(self.prior, totals))
    }

    pub fn columns_of(&self, statistic: &Statistic) -> Vec<String> {
        statistic.columns.iter().map(|&index| self.columns[index].clone()).collect()
    }

    /// Whether each statistic, as read from a file, names columns that there are.
    pub fn is_sound(&self) -> bool {
        self.each.iter().flat_map(|statistic| &statistic.columns).all(|&index| index < self.columns.len())
    }
}

impl Statistic {
    fn values(&self, prior: Prior, totals: impl Iterator<Item = Total>) -> Values {
        let of_total = |total: Total| (prior.shift(total) / self.scale, count_bucket(total.0));
        let (means, count_buckets) = totals.map(of_total).unzip();
        Values { means, count_buckets }
    }
}

/// Means get a spread of 1, unless they tell labels apart no better than chance. They then become 0, since they vary
/// only with what a row's fold lacks, from which a model that knows the key could tell the row's label.
fn scale_of(means: &[f32], evidence: &Evidence) -> f32 {
    let spread = (means.iter().map(|&mean| f64::from(mean).powi(2)).sum::<f64>() / means.len() as f64).sqrt();
    let is_useful = !BY_CHANCE.contains(&evidence.agreement(means)) && (spread as f32).is_normal();
    if is_useful { spread as f32 } else { f32::MAX }
}

fn count_bucket(count: f32) -> u8 {
    let bucket = if count < 4.0 { count.round() } else { 2.0 * count.log2() };
    (bucket as u8).min(COUNT_BUCKETS as u8 - 1)
}

/// The least count of a bucket.
pub fn least_count(bucket: u32) -> u32 {
    if bucket < 4 { bucket } else { 2f64.powf(f64::from(bucket) / 2.0).ceil() as u32 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bucket_begins_at_its_least_count() {
        for bucket in 1..30 {
            let least = least_count(bucket) as f32;
            assert_eq!([least - 1.0, least].map(count_bucket).map(u32::from), [bucket - 1, bucket]);
        }
    }
}
