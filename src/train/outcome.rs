//! What a trial leaves behind, apart from its weights.

use serde::{Deserialize, Serialize};

use super::{Metric, Scores};

/// How a trial ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// The loss or the scores stopped being finite.
    Diverged,
    /// It gives every validation row the same score.
    Constant,
    /// Successive halving stopped it.
    Pruned,
    /// Its process died, or ran out of memory.
    Crashed,
    /// No trial that it could start from finished well.
    Skipped,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Diverged => "diverged",
            Self::Constant => "constant",
            Self::Pruned => "pruned",
            Self::Crashed => "crashed",
            Self::Skipped => "skipped",
        }
    }
}

/// The scores at one validation. The first point, at epoch 0, is the untrained model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    /// Fractional when validation runs within an epoch.
    pub epoch: f64,
    /// Training time so far.
    pub seconds: f64,
    /// On a fixed sample of the training rows, without dropout.
    pub train: Scores,
    pub valid: Scores,
}

/// The mean attention that a model pays to a pair of fields, over validation rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PairAttention {
    pub fields: (String, String),
    pub weight: f64,
}

/// The result of one trial. Every number in it is finite.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    /// Why the status is not `ok`.
    pub cause: Option<String>,
    /// How many epochs ran.
    pub epochs: f64,
    pub best_epoch: f64,
    /// Whether the epoch limit ended it, and not early stopping.
    pub reached_limit: bool,
    /// Training alone, without evaluation.
    pub train_seconds: f64,
    pub parameters: u64,
    /// At the best validation point.
    pub valid: Scores,
    /// At the best validation point; empty unless the status is `ok`.
    pub test: Scores,
    pub curve: Vec<CurvePoint>,
    /// Empty for a model without attention, and for data without fields.
    pub attention: Vec<PairAttention>,
}

impl Outcome {
    /// Whether it finished well, at a point that is worse on validation than where it began.
    pub fn is_worse_than_start(&self, monitor: Metric) -> bool {
        let cost = |point: Option<&CurvePoint>| Some(monitor.cost(*point?.valid.get(&monitor)?));
        let kept = self.curve.iter().find(|point| point.epoch == self.best_epoch);
        let is_worse = cost(kept).zip(cost(self.curve.first())).is_some_and(|(own, start)| own > start);
        self.status == Status::Ok && is_worse
    }

    /// A trial that left no scores.
    pub fn failed(status: Status, cause: String) -> Self {
        Self { cause: Some(cause), ..Self::untrained(status) }
    }

    /// With no epochs and no scores.
    pub fn untrained(status: Status) -> Self {
        Self {
            status,
            cause: None,
            epochs: 0.0,
            best_epoch: 0.0,
            reached_limit: false,
            train_seconds: 0.0,
            parameters: 0,
            valid: Scores::new(),
            test: Scores::new(),
            curve: Vec::new(),
            attention: Vec::new(),
        }
    }
}
