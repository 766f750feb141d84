//! How much a metric owes to the sample of rows that it was measured on.
//!
//! A row's influence is its share of the metric's error, so that the metric's variance is the sum of the squared
//! influences, and that of a difference on the same rows is the sum of their squared differences. For AUC this
//! is DeLong's variance. For the other metrics it is the limit of the paired bootstrap's variance over endless
//! resamples (to first order for RMSE), in one pass and with no random numbers.

use itertools::Itertools;

use crate::train::Metric;
use crate::train::metrics::{Targets, ascending, log_loss, prediction};

/// Each row's influence on `metric`; `None` if the metric does not apply.
pub fn influences(
    metric: Metric,
    targets: Targets,
    scores: &[f32],
    clip: Option<(f32, f32)>,
) -> Option<Vec<f64>> {
    let error = |row: usize| f64::from(prediction(targets.task, scores[row], clip) - targets.labels[row]);
    let loss = |row: usize| log_loss(scores[row], targets.labels[row]);
    let scaled = |influences: Vec<f64>, slope: f64| influences.into_iter().map(|one| one * slope).collect();
    Some(match metric {
        Metric::Mae => on_mean(targets, |row| error(row).abs()).1,
        Metric::Logloss => on_mean(targets, loss).1,
        Metric::Rmse => {
            let (mean, influences) = on_mean(targets, |row| error(row).powi(2));
            scaled(influences, if mean > 0.0 { 0.5 / mean.sqrt() } else { 0.0 })
        }
        Metric::Rig => {
            let rate = on_mean(targets, |row| f64::from(targets.labels[row])).0;
            scaled(on_mean(targets, loss).1, 1.0 / (rate * rate.ln() + (1.0 - rate) * (1.0 - rate).ln()))
        }
        Metric::Top(..) => return None,
        Metric::Auc => on_auc(targets, scores, targets.positive_label()?),
        Metric::Gauc => on_grouped_auc(targets, scores, targets.positive_label()?, targets.groups?),
    })
}

/// A weighted mean, and each row's influence on it.
fn on_mean(targets: Targets, of: impl Fn(usize) -> f64) -> (f64, Vec<f64>) {
    let mut values = (0..targets.labels.len()).map(of).collect_vec();
    let total: f64 = (0..values.len()).map(|row| targets.weight(row)).sum();
    let mean = values.iter().enumerate().map(|(row, value)| targets.weight(row) * value).sum::<f64>() / total;
    for (row, value) in values.iter_mut().enumerate() {
        *value = (*value - mean) * targets.weight(row) / total;
    }
    (mean, values)
}

/// DeLong's placement values: the share of the other class that a row is ranked rightly against.
fn on_auc(targets: Targets, scores: &[f32], positive: f32) -> Vec<f64> {
    let class = |row: u32| usize::from(targets.labels[row as usize] == positive);
    let weigh = |rows: &[u32]| {
        rows.iter().fold([0.0; 2], |mut weights, &row| {
            weights[class(row)] += targets.weight(row as usize);
            weights
        })
    };
    let order = ascending(scores);
    let (total, auc) = (weigh(&order), targets.auc(scores, &order, positive));
    let positives = order.iter().map(|&row| class(row)).sum::<usize>();
    let bessel = [order.len() - positives, positives].map(|n| (n as f64 / (n.max(2) - 1) as f64).sqrt());
    let (mut influences, mut below) = (vec![0.0; scores.len()], [0.0; 2]);
    for tied in order.chunk_by(|&a, &b| scores[a as usize] == scores[b as usize]) {
        let here = weigh(tied);
        let share_below = |class: usize| (below[class] + 0.5 * here[class]) / total[class];
        let placement = [1.0 - share_below(1), share_below(0)];
        for &row in tied {
            let (class, weight) = (class(row), targets.weight(row as usize));
            influences[row as usize] = (placement[class] - auc) * weight / total[class] * bessel[class];
        }
        below = [below[0] + here[0], below[1] + here[1]];
    }
    influences
}

/// Groups are what is sampled, so a group's whole influence is put on its first row.
fn on_grouped_auc(targets: Targets, scores: &[f32], positive: f32, groups: &[u32]) -> Vec<f64> {
    let mut order = ascending(scores);
    order.sort_by_key(|&row| groups[row as usize]);
    let summarise = |rows: &[u32]| {
        let auc = Some(targets.auc(scores, rows, positive)).filter(|auc| auc.is_finite())?;
        Some((*rows.iter().min()?, rows.iter().map(|&row| targets.weight(row as usize)).sum::<f64>(), auc))
    };
    let parts =
        order.chunk_by(|&a, &b| groups[a as usize] == groups[b as usize]).filter_map(summarise).collect_vec();
    let total: f64 = parts.iter().map(|(_, weight, _)| weight).sum();
    let mean = parts.iter().map(|(_, weight, auc)| weight * auc).sum::<f64>() / total;
    let mut influences = vec![0.0; scores.len()];
    for (row, weight, auc) in parts {
        influences[row as usize] = (auc - mean) * weight / total;
    }
    influences
}
