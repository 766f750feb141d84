//! What each feature says of the label by itself.

use super::dataset::{Rows, Schema};

/// A mean is drawn towards that of all labels as if by this many rows.
const PRIOR_ROWS: f64 = 10.0;

/// One feature's least-squares effect on the label. For a category, that is its smoothed mean less the overall one.
#[derive(Clone, Copy)]
pub struct Effect {
    /// In the score's units: logits, in a binary task.
    pub shift: f32,
    /// The squared error that it removes.
    pub gain: f64,
}

pub fn feature_effects(schema: &Schema, rows: &Rows) -> Vec<Effect> {
    let mut sums = vec![(0.0, PRIOR_ROWS); schema.feature_count as usize];
    for row in 0..rows.len() {
        let excess = f64::from(rows.labels[row] - schema.label_mean);
        for entry in rows.entries(row) {
            let value = f64::from(rows.value(entry));
            let (products, squares) = &mut sums[rows.features[entry] as usize];
            *products += rows.weight(row) * value * excess;
            *squares += rows.weight(row) * value * value;
        }
    }
    let effect = |(products, squares): (f64, f64)| Effect {
        shift: schema.task.score_of(schema.label_mean + (products / squares) as f32) - schema.mean_score(),
        gain: products * products / squares,
    };
    sums.into_iter().map(effect).collect()
}
