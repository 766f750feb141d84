//! A sweep's progress: bars with the time left on a terminal, and plain lines in a log.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::messages::{are_json, note, tell_program};
use crate::sweep::Event;
use crate::text::plain;
use crate::train::{Metric, Outcome, Status};

/// The length of every bar.
const STEPS: f64 = 1000.0;
/// How long a log may stay silent.
const SILENCE: Duration = Duration::from_secs(15);
/// How often a program hears of the progress, at most.
const PROGRAM_INTERVAL: Duration = Duration::from_millis(200);

struct Running {
    bar: ProgressBar,
    label: String,
    work: f64,
    limit: usize,
    epochs: f64,
}

pub struct Progress {
    bars: MultiProgress,
    overall: ProgressBar,
    running: BTreeMap<usize, Running>,
    monitor: Metric,
    /// Trials with a record, and all of them.
    counts: Option<(usize, usize)>,
    /// The work of the trials without a record: at the start, and now.
    work_left: [f64; 2],
    began: Instant,
    spoke: Instant,
}

fn bar() -> ProgressBar {
    // Short of the line's end, where an echoed ^C would wrap and leave a stale bar.
    let style = ProgressStyle::with_template("[{bar:14}] {msg:60!}").expect("a valid template");
    ProgressBar::new(STEPS as u64).with_style(style.progress_chars("=> "))
}

impl Progress {
    pub fn new(monitor: Metric) -> Self {
        let target = if are_json() { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let bars = MultiProgress::with_draw_target(target);
        let overall = bars.add(bar());
        Self {
            bars,
            overall,
            running: BTreeMap::new(),
            monitor,
            counts: None,
            work_left: [0.0; 2],
            began: Instant::now(),
            spoke: Instant::now(),
        }
    }

    pub fn take(&mut self, event: Event) {
        match event {
            Event::Settled { done, total, work_left } => {
                if self.counts.is_none() && done > 0 {
                    self.say(&format!("{done} of {total} trials are stored already"));
                }
                (self.counts, self.work_left) =
                    (Some((done, total)), [self.work_left[0].max(work_left), work_left]);
            }
            Event::Started { seat, trials, work } => {
                let others =
                    if trials.len() > 1 { format!(" and {} more", trials.len() - 1) } else { String::new() };
                let bar = self.bars.add(bar());
                self.running.insert(
                    seat,
                    Running {
                        bar,
                        label: plain(&trials[0].label()) + &others,
                        work,
                        limit: trials[0].epochs(),
                        epochs: 0.0,
                    },
                );
            }
            Event::Progress { seat, epochs } => {
                self.running.get_mut(&seat).into_iter().for_each(|running| running.epochs = epochs)
            }
            Event::Ended { seat, trial, outcome } => {
                self.running.remove(&seat).inspect(|running| self.bars.remove(&running.bar));
                if self.is_logged() || !matches!(outcome.status, Status::Ok | Status::Pruned) {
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
        let (Some((done, total)), [all, mut left]) = (self.counts, self.work_left) else { return };
        for running in self.running.values() {
            let share = running.epochs / running.limit as f64;
            running.bar.set_position((share * STEPS) as u64);
            running
                .bar
                .set_message(format!("epoch {:.1}/{}  {}", running.epochs, running.limit, running.label));
            left -= share * running.work;
        }
        let mut line = format!("{done}/{total} trials");
        let pace = self.began.elapsed().as_secs_f64() / (all - left);
        if let Ok(left) = Duration::try_from_secs_f64(pace * left) {
            line += &format!(", about {} left", HumanDuration(left));
        }
        if are_json() && self.spoke.elapsed() > PROGRAM_INTERVAL {
            self.spoke = Instant::now();
            tell_program("progress", &line);
        }
        if self.is_logged() && self.spoke.elapsed() > SILENCE {
            self.say(
                &self
                    .running
                    .values()
                    .fold(line.clone(), |line, running| format!("{line}; {}", running.bar.message())),
            );
        }
        self.overall.set_position(((1.0 - left / all) * STEPS) as u64);
        self.overall.set_message(line);
    }

    /// Whether plain lines take the place of the bars.
    fn is_logged(&self) -> bool {
        self.bars.is_hidden() && !are_json()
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
