//! What can be read off a trial, and how far apart two readings may lie.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

use crate::data::Task;
use crate::experiment::PlannedTrial;
use crate::experiment::source::suggestion;
use crate::train::Metric;
use crate::train::ranking::CUTOFFS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Split {
    Train,
    Valid,
    Test,
}

impl Split {
    const ALL: [Self; 3] = [Self::Train, Self::Valid, Self::Test];

    fn key(self) -> &'static str {
        ["train", "valid", "test"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["training", "validation", "test"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub enum Measure {
    /// With no metric, the one that the run monitors.
    Score(Split, Option<Metric>),
    Parameters,
    TrainSeconds,
    /// Training, and that of the trial it started from.
    TotalSeconds,
    EpochSeconds,
    Epochs,
    BestEpoch,
}

impl JsonSchema for Measure {
    fn schema_name() -> Cow<'static, str> {
        "Measure".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let names = Vec::from_iter(Self::all().map(|(_, name)| name));
        let pattern = format!("^(train|valid|test)_{}$", Metric::TOP_PATTERN);
        json_schema!({ "anyOf": [{ "enum": names }, { "type": "string", "pattern": pattern }] })
    }
}

impl Measure {
    pub(super) const NOT_ON_CURVE: &str = "only training and validation scores are kept for each epoch, and a \
        ranking's at K = 1, 5, 10, 20, 50, 100 and that of `monitor`";

    const COSTS: [(Self, &str, &str); 6] = [
        (Self::Parameters, "parameters", "parameters"),
        (Self::TrainSeconds, "train_seconds", "training time (s)"),
        (Self::TotalSeconds, "total_seconds", "time with pre-training (s)"),
        (Self::EpochSeconds, "epoch_seconds", "time per epoch (s)"),
        (Self::Epochs, "epochs", "epochs"),
        (Self::BestEpoch, "best_epoch", "best epoch"),
    ];

    /// Every measure, with its name in a file.
    fn all() -> impl Iterator<Item = (Self, String)> {
        let scores = Split::ALL.into_iter().flat_map(|split| {
            let named = move |metric: Metric| {
                (Self::Score(split, Some(metric)), format!("{}_{}", split.key(), metric.key()))
            };
            Metric::examples().map(named).chain([(Self::Score(split, None), split.key().to_owned())])
        });
        scores.chain(Self::COSTS.map(|(measure, key, _)| (measure, key.to_owned())))
    }

    /// As prose spells it.
    pub fn title(self) -> String {
        if let Self::Score(split, metric) = self {
            return format!("{} {}", split.title(), metric.map_or("score".into(), Metric::title));
        }
        Self::COSTS.iter().filter(|(measure, ..)| *measure == self).map(|(.., title)| *title).collect()
    }

    /// With its metric filled in.
    pub fn or(self, monitor: Metric) -> Self {
        match self {
            Self::Score(split, None) => Self::Score(split, Some(monitor)),
            named => named,
        }
    }

    pub fn metric(self) -> Option<Metric> {
        if let Self::Score(_, metric) = self { metric } else { None }
    }

    pub fn split(self) -> Option<Split> {
        if let Self::Score(split, _) = self { Some(split) } else { None }
    }

    /// The value with its sign chosen so that lower is better. Less time and fewer parameters are better.
    pub fn cost(self, value: f64) -> f64 {
        self.metric().map_or(value, |metric| metric.cost(value))
    }

    /// Whether learning curves hold it.
    pub(super) fn is_on_curve(self, plan: &[PlannedTrial]) -> bool {
        let is_kept = |cutoff| {
            CUTOFFS.contains(&cutoff)
                || plan.iter().any(|trial| trial.monitor(Task::Binary).cutoff() == Some(cutoff))
        };
        matches!(self, Self::Score(Split::Train | Split::Valid, _) | Self::TrainSeconds)
            && self.metric().and_then(Metric::cutoff).is_none_or(is_kept)
    }

    /// A `task` that is not known yet may be either.
    pub fn applies_to(self, task: Option<Task>, is_ranking: bool) -> bool {
        match self.metric() {
            Some(metric) if is_ranking || metric.cutoff().is_some() => {
                is_ranking && metric.cutoff().is_some()
            }
            Some(Metric::Rmse | Metric::Mae) => task != Some(Task::Binary),
            Some(Metric::Logloss | Metric::Rig) => task != Some(Task::Regression),
            _ => true,
        }
    }
}

impl TryFrom<String> for Measure {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let all: Vec<_> = Self::all().collect();
        let found = all.iter().find(|(_, key)| *key == name).map(|(measure, _)| *measure);
        let of_split = |split: Split| {
            let metric = Metric::from_key(name.strip_prefix(split.key())?.strip_prefix('_')?)?;
            Some(Self::Score(split, Some(metric)))
        };
        found.or_else(|| Split::ALL.into_iter().find_map(of_split)).ok_or_else(|| {
            match Metric::from_key(&name).is_some() {
                true => format!("say which split: valid_{name}, test_{name} or train_{name}"),
                false => {
                    format!(
                        "unknown metric `{name}`; {}",
                        suggestion(&name, all.iter().map(|(_, key)| &**key))
                    )
                }
            }
        })
    }
}

/// A distance: `0.005`, or `"5%"` of what it is measured from.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub enum Margin {
    Absolute(f64),
    Percent(f64),
}

impl Margin {
    pub fn around(self, base: f64) -> f64 {
        match self {
            Self::Absolute(distance) => distance,
            Self::Percent(percent) => base.abs() * percent / 100.0,
        }
    }
}

impl TryFrom<Value> for Margin {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let percent = value.as_str().and_then(|text| text.strip_suffix('%')?.trim().parse().ok());
        let margin = value.as_f64().map(Self::Absolute).or(percent.map(Self::Percent));
        let is_distance = |margin: &Self| (0.0..f64::INFINITY).contains(&margin.around(1.0));
        margin.filter(is_distance).ok_or("expected a number, 0 or more, or a share such as \"5%\"")
    }
}

impl fmt::Display for Margin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absolute(distance) => write!(out, "{distance}"),
            Self::Percent(percent) => write!(out, "{percent}%"),
        }
    }
}
