//! The metrics against their definitions.

use rand::RngExt;
use repro::data::Task;
use repro::train::Metric;
use repro::train::metrics::Targets;

fn binary(labels: &[f32]) -> Targets<'_> {
    Targets { task: Task::Binary, labels, weights: None, groups: None }
}

#[test]
fn auc_is_the_share_of_pairs_in_order_with_ties_as_half() {
    let mut random = repro::ops::stream(1, "auc");
    for count in [2, 3, 50, 400, 3000] {
        let labels: Vec<f32> = (0..count)
            .map(|row| if row < 2 { row as f32 } else { random.random_range(0..2) as f32 })
            .collect();
        let scores: Vec<f32> = (0..count)
            .map(|_| random.random_range(-5..6) as f32 * [0.37, -1.0, 1e-9][random.random_range(0..3)])
            .collect();
        let of_class = |class: f32| {
            scores.iter().zip(&labels).filter(move |(_, label)| **label == class).map(|(score, _)| *score)
        };
        let pairs: Vec<f64> = itertools::iproduct!(of_class(1.0), of_class(0.0))
            .map(|(up, down)| f64::from(up > down) + 0.5 * f64::from(up == down))
            .collect();
        assert!(
            (binary(&labels).evaluate(&scores, None)[&Metric::Auc]
                - pairs.iter().sum::<f64>() / pairs.len() as f64)
                .abs()
                < 1e-12
        );
    }
}

#[test]
fn saturated_scores_keep_their_order_and_a_finite_loss() {
    let scores = binary(&[0.0, 1.0, 0.0, 1.0]).evaluate(&[40.0, 50.0, -900.0, 900.0], None);
    assert_eq!(scores[&Metric::Auc], 1.0);
    assert!((scores[&Metric::Logloss] - 10.0).abs() < 1e-9);
}

#[test]
fn a_regression_is_clipped_and_has_an_auc_only_with_two_label_values() {
    let targets = |labels| Targets { task: Task::Regression, labels, weights: None, groups: None };
    let scores = targets(&[1.0, -1.0]).evaluate(&[3.0, 0.0], Some((-1.0, 1.0)));
    assert_eq!(
        (scores[&Metric::Rmse], scores[&Metric::Mae], scores[&Metric::Auc]),
        (0.5f64.sqrt(), 0.5, 1.0)
    );
    assert!(!targets(&[1.0, 2.0, 5.0]).evaluate(&[1.0, 2.0, 3.0], None).contains_key(&Metric::Auc));
}

#[test]
fn a_row_of_weight_two_counts_as_that_row_twice() {
    for task in [Task::Binary, Task::Regression] {
        let weighted = Targets {
            task,
            labels: &[1.0, 0.0, 1.0, 0.0],
            weights: Some(&[2.0, 1.0, 1.0, 1.0]),
            groups: Some(&[0, 0, 1, 1]),
        };
        let repeated = Targets {
            task,
            labels: &[1.0, 1.0, 0.0, 1.0, 0.0],
            weights: None,
            groups: Some(&[0, 0, 0, 1, 1]),
        };
        let (weighted, repeated) = (
            weighted.evaluate(&[0.2, 0.5, 0.9, 0.1], None),
            repeated.evaluate(&[0.2, 0.2, 0.5, 0.9, 0.1], None),
        );
        assert!(weighted.iter().all(|(metric, value)| (value - repeated[metric]).abs() < 1e-12));
        assert_eq!(weighted[&Metric::Gauc], 0.4);
    }
}
