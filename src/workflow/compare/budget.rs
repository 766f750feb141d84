//! How much training `compare` may do.

use std::time::{Duration, Instant};

use super::rounds::Rounds;
use crate::data::{DataSpec, Survey};

/// A row of a log costs about this many of a table: it has negatives, and trains for more epochs.
const RANKING_PASSES: usize = 28;
/// A small log is sparse, and its models need more tuning than a small table's.
const LEAST_RANKING_SECONDS: f64 = 120.0;

pub struct Budget {
    /// In estimated seconds of one core.
    pub seconds: f64,
    /// With `--minutes`, when the search must end.
    deadline: Option<Instant>,
    cores: usize,
}

impl Budget {
    /// By default it grows with the cells of the training rows, and more slowly once they are many.
    pub fn new(survey: &Survey, data: &DataSpec, minutes: Option<f64>, began: Instant, cores: usize) -> Self {
        let passes = if data.is_ranking() { RANKING_PASSES } else { 1 };
        let cells = (passes * survey.rows[0] * survey.width) as f64;
        let usual = ((cells / 500.0).clamp(1.0, 8.0) + 2.3e-5 * cells).min(f64::max(500.0, 6e-6 * cells));
        let usual = if data.is_ranking() { usual.max(LEAST_RANKING_SECONDS) } else { usual };
        // The rest is for the ensemble and the report.
        let allowed = minutes.map(|minutes| 0.9 * 60.0 * minutes.min(1e6));
        Self {
            seconds: allowed.map_or(usual, |seconds| seconds * cores as f64),
            deadline: allowed.map(|seconds| began + Duration::from_secs_f64(seconds)),
            cores,
        }
    }

    /// Whether trials of these estimated seconds would end in time, at the pace of the rounds so far.
    pub fn has_time_for(&self, seconds: f64, rounds: &Rounds) -> bool {
        let pace =
            if rounds.estimated > 0.0 { rounds.elapsed / rounds.estimated } else { 1.0 / self.cores as f64 };
        let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now()).as_secs_f64();
        self.deadline.is_none_or(|deadline| seconds * pace < left(deadline))
    }
}
