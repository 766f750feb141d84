//! Agreement with SciPy and statsmodels, on the cases of tests/scipy_reference.py.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::data::Task;
use crate::report::influence::influences;
use crate::report::stats::{self, Spread};
use crate::train::Metric;
use crate::train::metrics::Targets;

#[derive(Deserialize)]
struct Reference {
    welch: Vec<Welch>,
    holm: (Vec<Option<f64>>, Vec<f64>),
    bootstrap: BTreeMap<Metric, f64>,
    delong: f64,
    /// Labels, and two models' scores.
    rows: [Vec<f32>; 3],
}

#[derive(Deserialize)]
struct Welch {
    a: Vec<f64>,
    b: Vec<f64>,
    deviation: f64,
    p: f64,
}

fn reference() -> Reference {
    serde_json::from_str(include_str!("../../../tests/scipy_reference.json")).unwrap()
}

#[track_caller]
fn assert_close(ours: f64, theirs: f64, share: f64) {
    assert!((ours - theirs).abs() <= share * theirs.abs(), "{ours} is not {theirs}");
}

fn paired_error(metric: Metric, weights: Option<&[f32]>, groups: Option<&[u32]>) -> f64 {
    let [labels, first, second] = reference().rows;
    let task = if matches!(metric, Metric::Rmse | Metric::Mae) { Task::Regression } else { Task::Binary };
    let targets = Targets { task, labels: &labels, weights, groups };
    let [first, second] = [first, second].map(|scores| influences(metric, targets, &scores, None).unwrap());
    first.iter().zip(second).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

#[test]
fn seed_noise_alone_gives_welchs_test() {
    for case in reference().welch {
        let [a, b] = [case.a, case.b].map(|values| Spread::of(&values).unwrap());
        assert_close(a.deviation.unwrap(), case.deviation, 1e-9);
        let p = stats::p_value(a.mean - b.mean, &[a.noise().unwrap(), b.noise().unwrap()]);
        assert_close(p.unwrap(), case.p, 1e-6);
    }
}

#[test]
fn holms_correction_agrees_with_statsmodels() {
    let (raw, corrected) = reference().holm;
    stats::holm(&raw)
        .into_iter()
        .zip(corrected)
        .for_each(|(ours, theirs)| assert_close(ours.unwrap(), theirs, 1e-12));
}

#[test]
fn row_noise_is_the_paired_bootstraps() {
    // 5,000 resamples leave SciPy's own figure uncertain by 1%.
    for (metric, error) in reference().bootstrap {
        assert_close(paired_error(metric, None, None), error, 0.04);
    }
}

#[test]
fn row_noise_of_auc_is_delongs() {
    assert_close(paired_error(Metric::Auc, None, None), reference().delong, 1e-9);
}

#[test]
fn scaling_every_weight_leaves_row_noise_as_it_is() {
    let groups: Vec<u32> = (0..300).map(|row| row % 15).collect();
    for metric in Metric::ALL {
        let error = |weights| paired_error(metric, weights, Some(&groups));
        assert!(error(None) > 0.0);
        assert_close(error(Some(&[3.0; 300])), error(None), 1e-9);
    }
}

#[test]
fn the_test_over_folds_is_nadeau_and_bengios() {
    // Mean 0.02 and s² = 0.00025, so t = 0.02 / √(s² (1/5 + 1/4)) = 1.8856 on 4 degrees of freedom.
    let noise = stats::Noise::of_folds(&[0.0, 0.01, 0.02, 0.03, 0.04], 0.25).unwrap();
    assert_close(stats::p_value(0.02, &[noise]).unwrap(), 0.13242, 1e-3);
}
