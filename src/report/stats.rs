//! Means over seeds, the test of a difference against its noise, and Holm's correction.

use itertools::Itertools;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// A difference with a corrected p-value below this is not put down to noise.
pub const ALPHA: f64 = 0.05;

/// One value for each seed, summarised.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub mean: f64,
    /// The sample standard deviation; `None` for one value.
    pub deviation: Option<f64>,
    pub count: usize,
}

impl Spread {
    pub fn of(values: &[f64]) -> Option<Self> {
        let count = values.len();
        (count > 0).then(|| Self {
            mean: values.mean(),
            deviation: (count > 1).then(|| values.std_dev()),
            count,
        })
    }

    /// How far the mean may be from that of endless seeds.
    pub fn noise(self) -> Option<Noise> {
        let count = self.count as f64;
        self.deviation.map(|deviation| Noise { variance: deviation.powi(2) / count, freedom: count - 1.0 })
    }

    pub fn over(self, divisor: f64) -> Self {
        Self { mean: self.mean / divisor, deviation: self.deviation.map(|d| d / divisor.abs()), ..self }
    }
}

/// An estimated variance, and the degrees of freedom of that estimate.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    pub variance: f64,
    pub freedom: f64,
}

impl Noise {
    /// The variance of a mean over folds. They share most of their training rows, so it is s² (1/k + `held_out`),
    /// where that is the ratio of a fold's held-out rows to its training rows (Nadeau and Bengio 2003).
    pub fn of_folds(values: &[f64], held_out: f64) -> Option<Self> {
        let independent = Spread::of(values)?.noise()?;
        Some(Self { variance: independent.variance * (1.0 + values.len() as f64 * held_out), ..independent })
    }

    /// The variance of a sum of independent terms of mean 0. Where a few terms carry it, as a rare class's rows do,
    /// it has about as many degrees of freedom as there are such terms: 2 V² / Var(V), as Satterthwaite has it.
    pub fn of_terms(terms: impl Iterator<Item = f64>) -> Option<Self> {
        let (mut count, mut squares, mut fourths) = (0.0, 0.0, 0.0);
        for term in terms {
            count += 1.0;
            squares += term.powi(2);
            fourths += term.powi(4);
        }
        let wobble = (fourths - squares * squares / count).max(0.0);
        let freedom = (2.0 * squares * squares / wobble).min(count - 1.0);
        (count > 1.0 && squares.is_finite()).then_some(Self { variance: squares, freedom })
    }
}

/// The two-sided p-value of a difference under independent sources of noise; `None` with no source.
///
/// This is Welch's t-test with any number of terms: the variances add, and Satterthwaite's formula gives the
/// degrees of freedom.
pub fn p_value(difference: f64, noise: &[Noise]) -> Option<f64> {
    if noise.is_empty() {
        return None;
    }
    let variance: f64 = noise.iter().map(|term| term.variance).sum();
    if variance == 0.0 {
        return Some(f64::from(difference == 0.0));
    }
    let freedom =
        1.0 / noise.iter().map(|term| (term.variance / variance).powi(2) / term.freedom).sum::<f64>();
    let t = Some(difference.abs() / variance.sqrt()).filter(|t| t.is_finite())?;
    Some(2.0 * StudentsT::new(0.0, 1.0, freedom).ok()?.sf(t))
}

/// Holm's step-down correction of the p-values that are there.
pub fn holm(p_values: &[Option<f64>]) -> Vec<Option<f64>> {
    let tested = p_values.iter().enumerate().filter_map(|(at, p)| Some((at, (*p)?)));
    let rising = tested.sorted_by(|a, b| a.1.total_cmp(&b.1)).collect_vec();
    let (mut corrected, mut floor) = (vec![None; p_values.len()], 0.0);
    for (rank, &(at, p)) in rising.iter().enumerate() {
        floor = (p * (rising.len() - rank) as f64).clamp(floor, 1.0);
        corrected[at] = Some(floor);
    }
    corrected
}
