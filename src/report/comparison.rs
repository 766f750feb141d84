//! Whether two readings differ by more than their seeds and their sample of rows explain.

use itertools::Itertools;

use super::reading::Reading;
use super::stats::{self, ALPHA, Noise};

/// The noise in the difference of two readings, or in one.
pub struct Uncertainty {
    terms: Vec<Noise>,
    pub has_seeds: bool,
    pub has_rows: bool,
}

impl Uncertainty {
    pub fn of(readings: &[&Reading]) -> Self {
        let seeds = readings.iter().filter_map(|reading| reading.spread.noise()).collect_vec();
        let rows = row_noise(readings);
        Self {
            has_seeds: seeds.len() == readings.len() && !seeds.is_empty(),
            has_rows: rows.is_some(),
            terms: seeds.into_iter().chain(rows).collect(),
        }
    }

    /// `None` if nothing is known of the noise.
    pub fn p_value(&self, difference: f64) -> Option<f64> {
        stats::p_value(difference, &self.terms)
    }
}

/// Only test rows' scores are kept. Validation rows are taken to be as noisy, row for row.
fn row_noise(readings: &[&Reading]) -> Option<Noise> {
    let sample_size = readings.first()?.sample_size()?;
    let (squares, rows): (f64, usize) = match readings {
        [one] => (one.influences()?.iter().map(|a| a * a).sum(), one.influences()?.len()),
        [a, b] => {
            let (a, b) = (a.influences()?, b.influences()?);
            (a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum(), a.len())
        }
        _ => return None,
    };
    let noise = Noise { variance: squares * rows as f64 / sample_size as f64, freedom: rows as f64 - 1.0 };
    (rows > 1 && noise.variance.is_finite()).then_some(noise)
}

/// How a reading stands to the best one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Best,
    Tie(f64),
    Worse(f64),
    /// Possible where the best was chosen on validation rows, and is compared on test rows.
    Better(f64),
    Untested,
}

/// Readings of one measure on the same data, each tested against the best.
pub struct Contest {
    pub standings: Vec<Standing>,
    /// What was tested and how, for the foot of a table. Empty for one reading.
    pub notes: Vec<String>,
}

impl Contest {
    pub fn new(readings: &[&Reading], best: usize) -> Self {
        let noise = |(at, reading): (usize, &&Reading)| {
            (at != best).then(|| Uncertainty::of(&[reading, readings[best]]))
        };
        let noises = readings.iter().enumerate().map(noise).collect_vec();
        let gap = |at: usize| readings[at].cost() - readings[best].cost();
        let p_values =
            noises.iter().enumerate().map(|(at, noise)| noise.as_ref()?.p_value(gap(at))).collect_vec();
        let standing = |(at, p): (usize, Option<f64>)| match p {
            None if at == best => Standing::Best,
            None => Standing::Untested,
            Some(p) if p >= ALPHA => Standing::Tie(p),
            Some(p) if gap(at) > 0.0 => Standing::Worse(p),
            Some(p) => Standing::Better(p),
        };
        let standings = stats::holm(&p_values).into_iter().enumerate().map(standing).collect();
        let noises = noises.iter().flatten().collect_vec();
        let mut notes = Vec::new();
        if noises.iter().any(|noise| noise.has_rows) {
            notes.push(format!(
                "A tie is within the noise of seeds and rows (paired bootstrap, or DeLong for AUC): \
                 Holm-corrected p ≥ {ALPHA}."
            ));
        }
        if noises.iter().any(|noise| !noise.has_rows) {
            notes.push("Where test scores were not kept, the row-level test was not made.".to_owned());
        }
        if noises.iter().any(|noise| !noise.has_seeds) {
            notes.push("A result from one seed has no estimate of seed noise.".to_owned());
        }
        Self { standings, notes }
    }
}
