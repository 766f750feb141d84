//! A sweep's progress: bars with the time left on a terminal, and plain lines in a log.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressStyle};

use super::note;
use crate::sweep::Event;
use crate::train::{Metric, Outcome, Status};

/// Bars count thousandths of a trial.
const STEPS: f64 = 1000.0;
/// How long a log may stay silent.
const SILENCE: Duration = Duration::from_secs(15);

struct Running {
    bar: ProgressBar,
    label: String,
    trials: usize,
    limit: usize,
    epochs: f64,
}

pub struct Progress {
    bars: MultiProgress,
    overall: ProgressBar,
    running: BTreeMap<usize, Running>,
    monitor: Metric,
    /// Trials with a record: at the start, now, and when all is done.
    counts: Option<[usize; 3]>,
    began: Instant,
    spoke: Instant,
}

fn bar(template: &str, length: u64) -> ProgressBar {
    ProgressBar::new(length)
        .with_style(ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> "))
}

impl Progress {
    pub fn new(monitor: Metric) -> Self {
        let bars = MultiProgress::new();
        let overall = bars.add(bar("[{bar:30}] {wide_msg}", 0));
        Self {
            bars,
            overall,
            running: BTreeMap::new(),
            monitor,
            counts: None,
            began: Instant::now(),
            spoke: Instant::now(),
        }
    }

    pub fn take(&mut self, event: Event) {
        match event {
            Event::Settled { done, total } => {
                if self.counts.is_none() && done > 0 {
                    self.say(&format!("{done} of them are stored already"));
                }
                self.counts = Some([self.counts.map_or(done, |[first, ..]| first), done, total]);
            }
            Event::Started { seat, trials, epochs } => {
                let others =
                    if trials.len() > 1 { format!(" and {} more", trials.len() - 1) } else { String::new() };
                let bar = self.bars.add(bar("[{bar:30}] {wide_msg}", STEPS as u64));
                self.running.insert(
                    seat,
                    Running {
                        bar,
                        label: trials[0].label() + &others,
                        trials: trials.len(),
                        limit: epochs,
                        epochs: 0.0,
                    },
                );
            }
            Event::Progress { seat, epochs } => {
                self.running.get_mut(&seat).into_iter().for_each(|running| running.epochs = epochs)
            }
            Event::Ended { seat, trial, outcome } => {
                self.running.remove(&seat).inspect(|running| self.bars.remove(&running.bar));
                if self.bars.is_hidden() || !matches!(outcome.status, Status::Ok | Status::Pruned) {
                    self.say(&format!("{}: {}", trial.label(), self.describe(outcome)));
                }
            }
        }
        self.draw();
    }

    fn describe(&self, outcome: &Outcome) -> String {
        let score = outcome
            .valid
            .get(&self.monitor)
            .map(|score| format!("valid {} {score:.4}", self.monitor.title()))
            .unwrap_or_default();
        match (&outcome.cause, outcome.status) {
            (Some(cause), status) => format!("{}: {cause}", status.name()),
            (None, Status::Pruned) => format!("{score} by epoch {}", outcome.epochs),
            (None, _) => format!(
                "{score} at epoch {} ({:.1} s)",
                (outcome.best_epoch * 100.0).round() / 100.0,
                outcome.train_seconds
            ),
        }
    }

    fn draw(&mut self) {
        let Some([first, done, total]) = self.counts else { return };
        let mut reached = done as f64;
        for running in self.running.values() {
            let share = running.epochs / running.limit as f64;
            running.bar.set_position((share * STEPS) as u64);
            running
                .bar
                .set_message(format!("epoch {:.1}/{}  {}", running.epochs, running.limit, running.label));
            reached += share * running.trials as f64;
        }
        let mut line = format!("{done}/{total} trials");
        let pace = self.began.elapsed().as_secs_f64() / (reached - first as f64);
        if let Ok(left) = Duration::try_from_secs_f64(pace * (total as f64 - reached)) {
            line += &format!(", about {} left", HumanDuration(left));
        }
        if self.bars.is_hidden() && self.spoke.elapsed() > SILENCE {
            self.say(
                &self
                    .running
                    .values()
                    .fold(line.clone(), |line, running| format!("{line}; {}", running.bar.message())),
            );
        }
        self.overall.set_length((total as f64 * STEPS) as u64);
        self.overall.set_position((reached * STEPS) as u64);
        self.overall.set_message(line);
    }

    fn say(&mut self, line: &str) {
        self.spoke = Instant::now();
        self.bars.suspend(|| note(line));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.running
            .values()
            .map(|running| &running.bar)
            .chain([&self.overall])
            .for_each(ProgressBar::finish_and_clear);
    }
}
