//! Whether two readings differ by more than their seeds and their sample of rows explain.

use itertools::Itertools;

use super::reading::Reading;
use super::stats::{self, ALPHA, Noise};
use crate::text;

/// With fewer rows of a class than this, their spread says too little about the noise.
const FEWEST_ROWS: usize = 10;
/// Scores have 32 bits, so a difference below this share is none.
const ROUNDING: f64 = 1e-6;

/// The noise in the difference of two readings, or in one.
pub struct Uncertainty {
    terms: Vec<Noise>,
    pub has_seeds: bool,
    pub has_rows: bool,
    pub has_folds: bool,
    /// As in "too few to test (2 positives)".
    pub too_few: Option<String>,
}

impl Uncertainty {
    pub fn of(readings: &[&Reading]) -> Self {
        let seeds = readings.iter().filter_map(|reading| reading.spread.noise()).collect_vec();
        let rows = row_noise(readings);
        let scarce =
            readings.first().and_then(|reading| reading.support()).filter(|(count, _)| *count < FEWEST_ROWS);
        let too_few = scarce.map(|(count, noun)| format!("too few to test ({})", text::counted(count, noun)));
        if let Some(folds) = fold_noise(readings) {
            return Self { terms: vec![folds], has_seeds: true, has_rows: true, has_folds: true, too_few };
        }
        Self {
            too_few,
            has_seeds: seeds.len() == readings.len() && !seeds.is_empty(),
            has_rows: rows.is_some(),
            has_folds: false,
            terms: seeds.into_iter().chain(rows).collect(),
        }
    }

    /// `None` if the noise is unknown.
    pub fn p_value(&self, difference: f64) -> Option<f64> {
        let is_known = (self.has_seeds || self.has_rows) && self.too_few.is_none();
        stats::p_value(difference, &self.terms).filter(|_| is_known)
    }
}

/// The spread of the folds' differences has that of seeds and rows in it.
fn fold_noise(readings: &[&Reading]) -> Option<Noise> {
    let mut differences = readings.first()?.by_fold()?;
    for other in &readings[1..] {
        let other = other.by_fold().filter(|other| other.len() == differences.len())?;
        differences.iter_mut().zip(other).for_each(|(own, other)| *own -= other);
    }
    let (trained, folds) = (readings[0].results.run.data.rows[0], differences.len());
    Noise::of_folds(&differences, readings[0].sample_size()? as f64 / (folds * trained) as f64)
}

/// The row term is measured on test rows. Validation rows are taken to be as noisy, row for row.
fn row_noise(readings: &[&Reading]) -> Option<Noise> {
    let sample_size = readings.first()?.sample_size()?;
    let first = readings[0].influences()?;
    let noise = match readings {
        [_] => Noise::of_terms(first.iter().copied())?,
        [_, second] => Noise::of_terms(first.iter().zip(second.influences()?).map(|(a, b)| a - b))?,
        _ => return None,
    };
    Some(Noise { variance: noise.variance * first.len() as f64 / sample_size as f64, ..noise })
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
    /// Those of the notes that do not speak of ties.
    pub caveats: Vec<String>,
    /// See [`Uncertainty::too_few`].
    pub too_few: Option<String>,
}

impl Contest {
    /// Against the first, which was chosen on other rows.
    pub fn against_first(readings: &[&Reading]) -> Self {
        Self::new(readings, 0, 1.0)
    }

    /// Against the best of these very readings. Any pair might have been the one tested, so Holm's correction for
    /// m − 1 tests is widened to m (m − 1) / 2.
    pub fn against_best(readings: &[&Reading]) -> Self {
        let best = readings.iter().position_min_by(|a, b| a.cost().total_cmp(&b.cost())).unwrap_or(0);
        Self::new(readings, best, readings.len() as f64 / 2.0)
    }

    fn new(readings: &[&Reading], best: usize, correction: f64) -> Self {
        let noise = |(at, reading): (usize, &&Reading)| {
            (at != best).then(|| Uncertainty::of(&[reading, readings[best]]))
        };
        let noises = readings.iter().enumerate().map(noise).collect_vec();
        let gap = |at: usize| {
            let gap = readings[at].cost() - readings[best].cost();
            if gap.abs() > ROUNDING * readings[best].cost().abs() { gap } else { 0.0 }
        };
        let p_values = noises
            .iter()
            .enumerate()
            .map(|(at, noise)| Some(correction * noise.as_ref()?.p_value(gap(at))?))
            .collect_vec();
        let standing = |(at, p): (usize, Option<f64>)| match p {
            None if at == best => Standing::Best,
            None => Standing::Untested,
            Some(p) if p >= ALPHA => Standing::Tie(p),
            Some(p) if gap(at) > 0.0 => Standing::Worse(p),
            Some(p) => Standing::Better(p),
        };
        let standings = stats::holm(&p_values).into_iter().enumerate().map(standing).collect();
        let noises = noises.iter().flatten().collect_vec();
        let too_few = noises.iter().find_map(|noise| noise.too_few.clone());
        let mut notes = Vec::from_iter(too_few.iter().map(|count| format!("The held-out rows are {count}.")));
        let has_folds = noises.iter().any(|noise| noise.has_folds);
        let has_users = readings.iter().any(|reading| reading.results.run.schema.is_ranking());
        let method = if has_folds {
            "folds"
        } else if has_users {
            "seeds and users (paired)"
        } else {
            "seeds and rows (paired bootstrap, or DeLong for AUC)"
        };
        let is_tested = too_few.is_none() && noises.iter().any(|noise| noise.has_rows);
        let on_ties =
            is_tested.then(|| format!("A tie is within the noise of {method}: Holm-corrected p ≥ {ALPHA}."));
        notes.extend(has_folds.then(|| {
            "The test over folds allows for their shared training rows (Nadeau and Bengio).".to_owned()
        }));
        if noises.iter().any(|noise| !noise.has_rows) {
            notes.push("Where the rows' scores were not kept, the row-level test was not made.".to_owned());
        }
        if noises.iter().any(|noise| !noise.has_seeds) {
            notes.push("A result from one seed has no estimate of seed noise.".to_owned());
        }
        Self { standings, notes: on_ties.into_iter().chain(notes.clone()).collect(), caveats: notes, too_few }
    }
}
