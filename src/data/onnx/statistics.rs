//! Looking up the counts and label means.

use indexmap::IndexSet;
use itertools::Itertools;

use super::slots::{Owner, Slots, WiredField};
use crate::data::columns::field::Field;
use crate::data::statistics::fitted::{Statistic, Statistics};
use crate::data::statistics::keys::odd_radix;
use crate::onnx::{Type, Wire};

/// One column's code in each row, and a number above every code.
pub struct WiredKey {
    pub codes: Wire,
    pub radix: u64,
}

/// A mean and a count for each statistic. Those are the last of `fields`.
pub fn write(statistics: &Statistics, keys: &[WiredKey], fields: &[Field], ones: &Wire) -> Vec<WiredField> {
    let first_field = fields.len() - 2 * statistics.each.len();
    let of_statistic = |(statistic, field): (&Statistic, usize)| {
        let (means, buckets) = look_up(statistics, statistic, keys);
        let values = means.unsqueeze(1);
        let features = ones.cast(Type::Int64) * i64::from(fields[field].features.start);
        [
            WiredField { features, values, owner: Owner::Single(field) },
            Slots::One(buckets).entries(field + 1, fields[field + 1].features.start, ones),
        ]
    };
    statistics.each.iter().zip((first_field..).step_by(2)).flat_map(of_statistic).collect()
}

/// Each row's mean, and its count's bucket.
fn look_up(statistics: &Statistics, statistic: &Statistic, keys: &[WiredKey]) -> (Wire, Wire) {
    let mut row_keys = keys[statistic.columns[0]].codes.clone();
    for key in statistic.columns[1..].iter().map(|&column| &keys[column]) {
        row_keys = row_keys * odd_radix(key.radix).cast_signed() + &key.codes;
    }
    let (known, values) = statistics.tabulate(statistic);
    // Most keys are rare, and so share their values.
    let mut distinct = IndexSet::new();
    let pairs = values.means.iter().map(|mean| mean.to_bits()).zip(values.count_buckets);
    let indices = pairs.map(|pair| distinct.insert_full(pair).0 as i64).collect_vec();
    let table = known.iter().map(|key| key.cast_signed()).zip(indices.iter().copied());
    let found = row_keys.look_up(table, indices[known.len()]);
    let (means, buckets): (Vec<f32>, Vec<i64>) =
        distinct.into_iter().map(|(mean, bucket)| (f32::from_bits(mean), i64::from(bucket))).unzip();
    (found.pick(&means), found.pick(&buckets))
}
