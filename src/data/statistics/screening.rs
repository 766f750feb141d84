//! Finding the statistics that are worth having, by forward selection.
//!
//! A candidate is a column or a combination, with each training row's label mean from the other folds. Its gain is
//! the squared error that it removes from a linear fit of the labels to those already chosen.

use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;

use super::keys::{KeyColumn, combined};
use super::totals::{Evidence, Totals};

/// A column with fewer values than this has rows enough for each to be learned as it is.
const MANY_VALUES: usize = 30;
const MANY_KEYS: usize = 1000;
const MOST_SINGLES: usize = 10;
const MOST_COMBINATIONS: usize = 12;
const LARGEST_COMBINATION: usize = 4;
/// Pairs are made of this many of the strongest columns,
const PAIRED_COLUMNS: usize = 40;
/// and a chosen combination grows by each of this many.
const ADDED_COLUMNS: usize = 14;
/// How many candidates stay in the running.
const SHORTLIST: usize = 60;
/// The least gain, in units of one row's squared error. Under chance it is χ² with one degree of freedom.
const LEAST_GAIN: f32 = 15.0;

struct Candidate {
    columns: Vec<usize>,
    /// Of unit length at first. What the chosen ones explain is then taken out.
    values: Vec<f32>,
    gain: f32,
    /// Whether it has so many keys that a mean which points the wrong way is no artefact of the folds.
    may_oppose: bool,
}

/// The least-squares fit so far.
struct Fit {
    /// Orthonormal.
    basis: Vec<Vec<f32>>,
    residuals: Vec<f32>,
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Separate sums, which the compiler can keep in one vector.
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        (0..16).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

fn project_out(values: &mut [f32], axis: &[f32]) {
    let along = dot(values, axis);
    values.iter_mut().zip(axis).for_each(|(value, axis)| *value -= along * axis);
}

fn normalise(values: &mut [f32]) {
    let length = values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
    let factor = if length > 0.0 { length.recip() } else { 0.0 };
    values.iter_mut().for_each(|value| *value = (f64::from(*value) * factor) as f32);
}

/// Less than this share of a candidate is rounding error.
const NEGLIGIBLE: f32 = 1e-3;

impl Fit {
    fn new(evidence: &Evidence) -> Self {
        let mut residuals = evidence.labels.iter().map(|label| label - evidence.prior.mean).collect_vec();
        normalise(&mut residuals);
        let mut fit = Self { basis: Vec::new(), residuals };
        fit.add(vec![1.0; evidence.labels.len()]);
        fit
    }

    fn add(&mut self, mut values: Vec<f32>) {
        normalise(&mut values);
        self.basis.iter().for_each(|axis| project_out(&mut values, axis));
        if dot(&values, &values) > NEGLIGIBLE {
            normalise(&mut values);
            project_out(&mut self.residuals, &values);
            self.basis.push(values);
        }
    }

    /// Takes the axes from `first` on out of a candidate, and measures it.
    fn assess(&self, candidate: &mut Candidate, first: usize) {
        self.basis[first..].iter().for_each(|axis| project_out(&mut candidate.values, axis));
        let left = dot(&candidate.values, &candidate.values);
        let agreement = dot(&candidate.values, &self.residuals);
        let counts = left > NEGLIGIBLE && (agreement > 0.0 || candidate.may_oppose);
        let row_error = dot(&self.residuals, &self.residuals).max(NEGLIGIBLE) / self.residuals.len() as f32;
        candidate.gain = if counts { agreement * agreement / left / row_error } else { 0.0 };
    }
}

struct Screen<'a> {
    keys: &'a [KeyColumn],
    evidence: &'a Evidence<'a>,
    fit: Fit,
    tried: HashSet<Vec<usize>>,
    /// The greatest gain first.
    shortlist: Vec<Candidate>,
}

impl Screen<'_> {
    fn candidate(&self, columns: &[usize]) -> Result<Candidate> {
        let Totals { of_rows, of_keys } = self.evidence.totals(combined(self.keys, columns))?;
        let mut values = of_rows.into_iter().map(|total| self.evidence.prior.shift(total)).collect_vec();
        normalise(&mut values);
        let may_oppose = columns.len() > 1 && of_keys.len() > MANY_KEYS;
        let mut candidate = Candidate { columns: columns.to_vec(), values, gain: 0.0, may_oppose };
        self.fit.assess(&mut candidate, 0);
        Ok(candidate)
    }

    fn consider(&mut self, combinations: impl Iterator<Item = Vec<usize>>) -> Result<()> {
        let sorted = combinations.map(|columns| columns.into_iter().sorted().dedup().collect_vec());
        let untried = sorted.filter(|columns| self.tried.insert(columns.clone())).collect_vec();
        for batch in untried.chunks(SHORTLIST) {
            let assessed: Vec<_> =
                batch.par_iter().map(|columns| self.candidate(columns)).collect::<Result<_>>()?;
            self.shortlist.extend(assessed);
            self.rank();
        }
        Ok(())
    }

    fn rank(&mut self) {
        self.shortlist.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        self.shortlist.truncate(SHORTLIST);
    }

    fn take_best(&mut self) -> Option<Vec<usize>> {
        self.shortlist.first().filter(|best| best.gain >= LEAST_GAIN)?;
        let best = self.shortlist.remove(0);
        let known = self.fit.basis.len();
        self.fit.add(best.values);
        self.shortlist.par_iter_mut().for_each(|candidate| self.fit.assess(candidate, known));
        self.rank();
        Some(best.columns)
    }
}

/// Columns of many values, and then combinations, as indices in `keys`. `is_category` is for each of those.
pub fn screen(keys: &[KeyColumn], is_category: &[bool], evidence: &Evidence) -> Result<Vec<Vec<usize>>> {
    let fit = Fit::new(evidence);
    let mut screen = Screen { keys, evidence, fit, tried: HashSet::new(), shortlist: Vec::new() };
    screen.consider((0..keys.len()).map(|column| vec![column]))?;
    let singles = std::mem::take(&mut screen.shortlist).into_iter().take(PAIRED_COLUMNS).collect_vec();
    let strongest = singles.iter().map(|single| single.columns[0]).collect_vec();
    singles.into_iter().for_each(|single| screen.fit.add(single.values));

    let has_many_values = |&column: &usize| keys[column].codes.iter().unique().nth(MANY_VALUES).is_some();
    let ids = strongest.iter().copied().filter(|&column| is_category[column]).filter(has_many_values);
    let mut chosen = ids.take(MOST_SINGLES).map(|column| vec![column]).collect_vec();

    screen.consider(strongest.iter().copied().combinations(2))?;
    if (3..=ADDED_COLUMNS).contains(&strongest.len()) {
        // Rows that differ in one column alone, such as the items of one session.
        screen.consider(strongest.iter().copied().combinations(strongest.len() - 1))?;
    }
    for _ in 0..MOST_COMBINATIONS {
        let Some(best) = screen.take_best() else { break };
        if best.len() < LARGEST_COMBINATION {
            screen.consider(
                strongest.iter().take(ADDED_COLUMNS).map(|&added| [&best[..], &[added]].concat()),
            )?;
        }
        chosen.push(best);
    }
    Ok(chosen)
}
