//! The loss, where a backward pass starts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::batch::{Batch, Padded};
use super::floats::Buffer;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// ½ (score − label / unit)².
    Squared { unit: f32 },
    /// Log loss, with the score as a logit.
    Logistic,
    /// Rows come in groups of this size: a positive s₀, and its negatives. Each negative adds ln(1 + exp(s − s₀)).
    Pairwise { group: usize },
}

/// How the rows' weighted losses become one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reduction {
    Sum,
    Mean,
}

/// Each trial's loss, differentiated by each row's score. `scores` is `[trials, rows, 1]`.
pub(super) fn gradient_tensor(
    scores: &Tensor,
    padded: &Padded,
    (loss, reduction): (Loss, Reduction),
) -> Tensor {
    let weighted = |each: Tensor| match (&padded.weights, reduction) {
        (None, Reduction::Sum) => each,
        (None, Reduction::Mean) => each / scores.size()[1],
        (Some(weights), Reduction::Sum) => each * weights,
        (Some(weights), Reduction::Mean) => {
            let total = weights.sum_dim_intlist(1, true, Kind::Float);
            each * (weights / total.clamp_min(f64::from(f32::MIN_POSITIVE)))
        }
    };
    match loss {
        Loss::Squared { unit: 1.0 } => weighted(scores - &padded.labels),
        Loss::Squared { unit } => weighted(scores - &padded.labels / f64::from(unit)),
        Loss::Logistic => weighted(scores.sigmoid() - &padded.labels),
        Loss::Pairwise { group } => {
            let grouped = |each: &Tensor| each.reshape([scores.size()[0], -1, group as i64]);
            let margins = grouped(scores) - grouped(scores).narrow(2, 0, 1);
            let pushes = grouped(&weighted(margins.sigmoid().view_as(scores)));
            // The positive gets the opposite of its negatives' sum; its push against itself cancels.
            let total = pushes.sum_dim_intlist(2, true, Kind::Float);
            (pushes - total * grouped(&padded.labels)).view_as(scores)
        }
    }
}

/// One trial's loss, differentiated by each row's score.
pub(super) fn gradient(scores: &[f32], batch: &Batch, (loss, reduction): (Loss, Reduction)) -> Buffer {
    let share = match reduction {
        Reduction::Sum => 1.0,
        Reduction::Mean => 1.0 / batch.weights.iter().sum::<f32>().max(f32::MIN_POSITIVE),
    };
    let mut gradient = Buffer::zeros(batch.labels.len());

    match loss {
        Loss::Squared { .. } | Loss::Logistic => vectorized!(|simd| spans!(simd, gradient.len(), |span| {
            let (score, label) = (span.load(scores), span.load(&batch.labels));
            let error = if let Loss::Squared { unit } = loss {
                score - label / unit
            } else {
                score.sigmoid() - label
            };
            span.store(&mut gradient, error * (span.load(&batch.weights) * share));
        })),
        Loss::Pairwise { group } => {
            for first in (0..scores.len()).step_by(group) {
                for row in first + 1..first + group {
                    gradient[row] = batch.weights[row] * share / (1.0 + (scores[first] - scores[row]).exp());
                    gradient[first] -= gradient[row];
                }
            }
        }
    }
    gradient
}
