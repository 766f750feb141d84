//! A weighted mean of models' scores, and choosing its weights.

use itertools::Itertools;
use rayon::prelude::*;

use super::metrics::{Targets, row_loss};
use crate::data::spread;

/// Each round gives one candidate an equal share.
const ROUNDS: usize = 20;
/// The rows that weights are chosen on.
const SAMPLE: usize = 100_000;

/// Greedy selection with replacement (Caruana et al. 2004).
///
/// A weight for each candidate, which has a score for each of the targets' rows. The weights add up to 1.
pub fn choose_weights(candidates: &[Vec<f32>], targets: Targets) -> Vec<f64> {
    let rows = spread(targets.labels.len(), SAMPLE).collect_vec();
    let mut sums = vec![0f32; rows.len()];
    let mut counts = vec![0; candidates.len()];
    let mut best = (f64::INFINITY, counts.clone());
    for round in 1..=ROUNDS {
        let loss_with = |candidate: &Vec<f32>| {
            let of_row = |(&row, sum): (&usize, &f32)| {
                let score = (sum + candidate[row]) / round as f32;
                targets.weight(row) * row_loss(targets.task, score, targets.labels[row])
            };
            rows.iter().zip(&sums).map(of_row).sum()
        };
        let losses: Vec<f64> = candidates.par_iter().map(loss_with).collect();
        let Some(chosen) = losses.iter().position_min_by(|a, b| a.total_cmp(b)) else { break };
        counts[chosen] += 1;
        sums.iter_mut().zip(&rows).for_each(|(sum, &row)| *sum += candidates[chosen][row]);
        if losses[chosen] < best.0 * (1.0 - 1e-6) {
            best = (losses[chosen], counts.clone());
        }
    }
    let total: u32 = best.1.iter().sum();
    best.1.into_iter().map(|count| f64::from(count) / f64::from(total)).collect()
}

/// Adds a member's share to an ensemble's scores: its logits, or its predictions within `clip`.
pub fn add_scores(sums: &mut Vec<f32>, scores: &[f32], weight: f64, clip: Option<(f32, f32)>) {
    sums.resize(scores.len(), 0.0);
    let (low, high) = clip.unwrap_or((f32::NEG_INFINITY, f32::INFINITY));
    for (sum, score) in sums.iter_mut().zip(scores) {
        *sum += weight as f32 * if score.is_finite() { score.clamp(low, high) } else { *score };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Task;

    #[test]
    fn errors_that_cancel_are_averaged_and_noise_is_left_out() {
        let labels = [1.0, 2.0, 3.0, 4.0];
        let shifted = |by: f32| labels.iter().map(|label| label + by).collect();
        let candidates = [shifted(1.0), shifted(-3.0), vec![90.0, -70.0, 0.0, 50.0]];
        let targets = Targets { task: Task::Regression, labels: &labels, weights: None, groups: None };
        assert_eq!(choose_weights(&candidates, targets), [0.75, 0.25, 0.0]);
    }
}
