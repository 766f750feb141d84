//! Pacing work that goes over the whole plan.

use std::time::{Duration, Instant};

/// It rests for a multiple of the time that it took, so it stays a small share of a sweep of any size.
pub struct Chore {
    due: Instant,
    least_rest: Duration,
}

impl Chore {
    const REST_FACTOR: u32 = 30;

    pub fn every(least_rest: Duration) -> Self {
        Self { due: Instant::now() + least_rest, least_rest }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.due
    }

    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let result = work();
        self.due = Instant::now() + self.least_rest.max(Self::REST_FACTOR * began.elapsed());
        result
    }
}
