//! One trial's validation history: its best point, its learning rate, and when it stops.

use serde::{Deserialize, Serialize};

use super::{CurvePoint, Metric, Outcome, Scores, Status, TrainSettings};

/// Decay never takes the learning rate below this.
const LOWEST_RATE: f64 = 1e-6;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tracker {
    pub learning_rate: f64,
    curve: Vec<CurvePoint>,
    /// An index in `curve`; never the start's, so that a model that first gets worse has time to recover.
    best: Option<usize>,
    /// Whether the start is better still, and so is the point that is kept.
    #[serde(default)]
    keeps_start: bool,
    best_is_constant: bool,
    since_best: usize,
    /// The epoch at which its scores blew up.
    diverged: Option<f64>,
    stopped_early: bool,
}

impl Tracker {
    pub fn new(settings: &TrainSettings) -> Self {
        let learning_rate = settings.learning_rate.0;
        Self {
            learning_rate,
            curve: Vec::new(),
            best: None,
            keeps_start: true,
            best_is_constant: false,
            since_best: 0,
            diverged: None,
            stopped_early: false,
        }
    }

    pub fn has_stopped(&self) -> bool {
        self.stopped_early || self.diverged.is_some()
    }

    /// Ends a trial that takes no step, after its one validation.
    pub fn stop_at_start(&mut self) {
        self.best = (!self.curve.is_empty()).then_some(0);
        self.stopped_early = true;
    }

    pub fn diverge(&mut self, epoch: f64) {
        self.diverged = Some(epoch);
    }

    /// Takes in a validation, and says whether it is the point to keep. The start is kept until one is.
    pub fn observe(
        &mut self,
        point: CurvePoint,
        is_constant: bool,
        monitor: Metric,
        settings: &TrainSettings,
    ) -> bool {
        let cost = |point: &CurvePoint| {
            point.valid.get(&monitor).map_or(f64::INFINITY, |&value| monitor.cost(value))
        };
        let gain = self.best.map_or(f64::INFINITY, |best| cost(&self.curve[best]) - cost(&point));
        let trails_start = self.curve.first().is_some_and(|start| cost(&point) > cost(start));
        self.curve.push(point);
        if self.curve.len() == 1 {
            return false;
        }
        if gain > 0.0 && gain >= settings.min_improvement.0 {
            (self.best, self.best_is_constant, self.since_best) =
                (Some(self.curve.len() - 1), is_constant, 0);
            self.keeps_start &= trails_start;
            return !self.keeps_start;
        }
        self.since_best += 1;
        self.learning_rate =
            (self.learning_rate * settings.rate_decay.0).max(LOWEST_RATE.min(self.learning_rate));
        self.stopped_early = self.since_best == settings.patience;
        false
    }

    /// The outcome so far, without test scores.
    pub fn outcome(&self, parameters: u64) -> Outcome {
        let (status, cause) = match self.diverged {
            Some(epoch) => (
                Status::Diverged,
                Some(format!("its scores blew up by epoch {}; lower learning_rate", epoch.ceil())),
            ),
            None if self.best_is_constant => (
                Status::Constant,
                Some("it predicts the same for every row; lower learning_rate or l2".into()),
            ),
            None => (Status::Ok, None),
        };
        let (last, best) =
            (self.curve.last(), self.best.map(|best| &self.curve[if self.keeps_start { 0 } else { best }]));
        Outcome {
            status,
            cause,
            epochs: self.diverged.or(last.map(|point| point.epoch)).unwrap_or(0.0),
            best_epoch: best.map_or(0.0, |point| point.epoch),
            reached_limit: !self.has_stopped(),
            train_seconds: last.map_or(0.0, |point| point.seconds),
            parameters,
            valid: best.map(|point| point.valid.clone()).unwrap_or_default(),
            test: Scores::new(),
            curve: self.curve.clone(),
            attention: Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Protocol;
    use super::*;

    fn track(monitor: Metric, settings: &TrainSettings, points: &[(f64, f64)]) -> Tracker {
        let mut tracker = Tracker::new(settings);
        for (epoch, &(loss, auc)) in points.iter().enumerate() {
            let valid = Scores::from([(Metric::Logloss, loss), (Metric::Auc, auc)]);
            tracker.observe(
                CurvePoint { epoch: epoch as f64, seconds: 0.0, train: Scores::new(), valid },
                false,
                monitor,
                settings,
            );
        }
        tracker
    }

    #[test]
    fn the_monitored_metric_decides_when_loss_and_auc_peak_at_different_epochs() {
        let settings = TrainSettings::defaults(Protocol::Nfm, None);
        let points = [(0.7, 0.5), (0.4, 0.7), (0.3, 0.8), (0.5, 0.9), (0.6, 0.85)];
        assert_eq!(track(Metric::Logloss, &settings, &points).outcome(0).best_epoch, 2.0);
        assert_eq!(track(Metric::Auc, &settings, &points).outcome(0).best_epoch, 3.0);
    }

    #[test]
    fn the_start_is_kept_until_a_later_point_is_as_good() {
        let settings = TrainSettings::defaults(Protocol::Nfm, None);
        let points = [0.3, 0.5, 0.4, 0.2].map(|loss| (loss, 0.5));
        let outcome = |count| track(Metric::Logloss, &settings, &points[..count]).outcome(0);
        assert_eq!((outcome(3).best_epoch, outcome(3).valid[&Metric::Logloss]), (0.0, 0.3));
        assert_eq!(outcome(4).best_epoch, 3.0);
    }

    #[test]
    fn bars_cuts_the_rate_at_each_miss_and_stops_after_two_in_a_row() {
        let settings = TrainSettings::defaults(Protocol::Bars, None);
        let points = [0.5, 0.8, 0.8000005, 0.9, 0.85, 0.85].map(|auc| (0.0, auc));
        let before = track(Metric::Auc, &settings, &points[..5]);
        assert!(!before.has_stopped() && (before.learning_rate - 1e-5).abs() < 1e-12);
        assert!(track(Metric::Auc, &settings, &points).has_stopped());
    }
}
