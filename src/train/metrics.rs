//! RMSE, MAE, exact AUC, gAUC, log loss and RIG, all with row weights.

use super::metric::{Metric, Scores};

use crate::data::{Rows, Task};

/// What scores are measured against.
#[derive(Clone, Copy, Debug)]
pub struct Targets<'a> {
    pub task: Task,
    pub labels: &'a [f32],
    pub weights: Option<&'a [f32]>,
    pub groups: Option<&'a [u32]>,
}

impl<'a> Targets<'a> {
    pub fn of(rows: &'a Rows, task: Task) -> Self {
        Self { task, labels: &rows.labels, weights: rows.weights.as_deref(), groups: rows.groups.as_deref() }
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| f64::from(weights[row]))
    }

    /// The larger label, if the labels take exactly two values.
    pub fn positive_label(&self) -> Option<f32> {
        let first = *self.labels.first()?;
        let second = *self.labels.iter().find(|&&label| label != first)?;
        self.labels.iter().all(|&label| label == first || label == second).then_some(first.max(second))
    }

    /// Every metric that applies. `scores` are the model's own: logits, or predictions before `clip`.
    pub fn evaluate(&self, scores: &[f32], clip: Option<(f32, f32)>) -> Scores {
        let mut result = Scores::new();
        let errors = |row: usize| f64::from(prediction(self.task, scores[row], clip) - self.labels[row]);
        match self.task {
            Task::Regression => {
                result.insert(Metric::Rmse, self.mean(|row| errors(row).powi(2)).sqrt());
                result.insert(Metric::Mae, self.mean(|row| errors(row).abs()));
            }
            Task::Binary => {
                let loss = self.loss(scores);
                let rate = self.mean(|row| f64::from(self.labels[row]));
                result.insert(Metric::Logloss, loss);
                result
                    .insert(Metric::Rig, 1.0 + loss / (rate * rate.ln() + (1.0 - rate) * (1.0 - rate).ln()));
            }
        }
        if let Some(positive) = self.positive_label() {
            let mut order = ascending(scores);
            result.insert(Metric::Auc, self.auc(scores, &order, positive));
            if let Some(groups) = self.groups {
                order.sort_by_key(|&row| groups[row as usize]);
                let (mut sum, mut total) = (0.0, 0.0);
                for group in order.chunk_by(|&a, &b| groups[a as usize] == groups[b as usize]) {
                    let auc = self.auc(scores, group, positive);
                    if auc.is_finite() {
                        let weight: f64 = group.iter().map(|&row| self.weight(row as usize)).sum();
                        (sum, total) = (sum + weight * auc, total + weight);
                    }
                }
                result.insert(Metric::Gauc, sum / total);
            }
        }
        result.retain(|_, value| value.is_finite());
        result
    }

    /// The mean log loss or squared error.
    pub fn loss(&self, scores: &[f32]) -> f64 {
        self.mean(|row| row_loss(self.task, scores[row], self.labels[row]))
    }

    fn mean(&self, of: impl Fn(usize) -> f64) -> f64 {
        let add = |(sum, total), row| (sum + self.weight(row) * of(row), total + self.weight(row));
        let (sum, total) = (0..self.labels.len()).fold((0.0, 0.0), add);
        sum / total
    }

    /// The chance that a positive outscores a negative, with ties as half; NaN with one class.
    /// `order` lists the rows that count, by rising score.
    pub fn auc(&self, scores: &[f32], order: &[u32], positive: f32) -> f64 {
        let (mut positives, mut negatives, mut area) = (0.0, 0.0, 0.0);
        for tied in order.chunk_by(|&a, &b| scores[a as usize] == scores[b as usize]) {
            let (mut up, mut all) = (0.0, 0.0);
            for &row in tied {
                let weight = self.weight(row as usize);
                up += weight * f64::from(self.labels[row as usize] == positive);
                all += weight;
            }
            area += up * (negatives + 0.5 * (all - up));
            positives += up;
            negatives += all - up;
        }
        area / (positives * negatives)
    }
}

/// What users are given for a score: a probability, or the score within `clip`.
pub fn prediction(task: Task, score: f32, clip: Option<(f32, f32)>) -> f32 {
    match (task, clip) {
        (Task::Binary, _) => probability(score) as f32,
        (Task::Regression, Some((low, high))) => score.clamp(low, high),
        (Task::Regression, None) => score,
    }
}

pub fn probability(logit: f32) -> f64 {
    1.0 / (1.0 + (-f64::from(logit)).exp())
}

/// One row's log loss or squared error.
pub fn row_loss(task: Task, score: f32, label: f32) -> f64 {
    if task == Task::Binary { log_loss(score, label) } else { f64::from(score - label).powi(2) }
}

/// One row's log loss, from its logit, so that it stays exact where a probability would saturate.
pub fn log_loss(logit: f32, label: f32) -> f64 {
    f64::from(logit.max(0.0) - logit * label) + f64::from((-logit.abs()).exp().ln_1p())
}

/// The rows by rising score.
pub fn ascending(scores: &[f32]) -> Vec<u32> {
    // Integers that order as the scores do, with the row in their low half, sort much faster than floats.
    let key = |(row, score): (usize, &f32)| {
        let bits = score.to_bits();
        u64::from(bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)) << 32 | row as u64
    };
    let mut keys: Vec<u64> = scores.iter().enumerate().map(key).collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| key as u32).collect()
}
