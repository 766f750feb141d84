//! The metrics' names.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::data::Task;
use crate::suggest::suggestion;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Metric {
    Rmse,
    Mae,
    Auc,
    /// AUC within each group, averaged by the groups' weights.
    Gauc,
    Logloss,
    /// Relative information gain: 1 − log loss / entropy of the base rate.
    Rig,
    /// Of the first K items of a ranking.
    Top(ListMetric, u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ListMetric {
    Ndcg,
    /// Hit rate.
    Hr,
    Recall,
    /// Mean reciprocal rank.
    Mrr,
}

impl ListMetric {
    pub const ALL: [Self; 4] = [Self::Ndcg, Self::Hr, Self::Recall, Self::Mrr];

    fn title(self) -> &'static str {
        ["NDCG", "HR", "recall", "MRR"][self as usize]
    }
}

/// The metrics that apply to some rows.
pub type Scores = BTreeMap<Metric, f64>;

impl Metric {
    /// Those that are no ranking's.
    pub const ALL: [Self; 6] = [Self::Rmse, Self::Mae, Self::Auc, Self::Gauc, Self::Logloss, Self::Rig];
    /// What a ranking task monitors by default.
    pub const RANKING: Self = Self::Top(ListMetric::Ndcg, 10);
    /// Matches the key of a ranking's metric.
    pub const TOP_PATTERN: &str = "(ndcg|hr|recall|mrr)@[1-9][0-9]*";

    /// The task's own loss.
    pub fn loss(task: Task) -> Self {
        if task == Task::Binary { Self::Logloss } else { Self::Rmse }
    }

    /// Every metric, with a ranking's at K = 10.
    pub fn examples() -> impl Iterator<Item = Self> + Clone {
        Self::ALL.into_iter().chain(ListMetric::ALL.map(|own| Self::Top(own, 10)))
    }

    /// As experiment files and trials.csv spell it.
    pub fn key(self) -> String {
        self.title().to_lowercase().replace(' ', "")
    }

    /// As prose spells it.
    pub fn title(self) -> String {
        let title = match self {
            Self::Rmse => "RMSE",
            Self::Mae => "MAE",
            Self::Auc => "AUC",
            Self::Gauc => "gAUC",
            Self::Logloss => "log loss",
            Self::Rig => "RIG",
            Self::Top(own, cutoff) => return format!("{}@{cutoff}", own.title()),
        };
        title.to_owned()
    }

    /// The K of a ranking's metric.
    pub fn cutoff(self) -> Option<u32> {
        if let Self::Top(_, cutoff) = self { Some(cutoff) } else { None }
    }

    pub fn higher_is_better(self) -> bool {
        matches!(self, Self::Auc | Self::Gauc | Self::Rig | Self::Top(..))
    }

    /// The value with its sign chosen so that lower is better.
    pub fn cost(self, value: f64) -> f64 {
        if self.higher_is_better() { -value } else { value }
    }

    pub fn from_key(key: &str) -> Option<Self> {
        let Some((name, cutoff)) = key.split_once('@') else {
            return Self::ALL.into_iter().find(|metric| metric.key() == key);
        };
        let own = ListMetric::ALL.into_iter().find(|own| own.title().eq_ignore_ascii_case(name))?;
        Some(Self::Top(own, cutoff.parse().ok().filter(|&cutoff| cutoff > 0)?))
    }
}

impl TryFrom<String> for Metric {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        Self::from_key(&key).ok_or_else(|| {
            let known: Vec<String> = Self::examples().map(Self::key).collect();
            format!("unknown value `{key}`; {}", suggestion(&key, known.iter().map(String::as_str)))
        })
    }
}

impl From<Metric> for String {
    fn from(metric: Metric) -> Self {
        metric.key()
    }
}

impl JsonSchema for Metric {
    fn schema_name() -> Cow<'static, str> {
        "Metric".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let (known, pattern) =
            (Vec::from_iter(Self::examples().map(Self::key)), format!("^{}$", Self::TOP_PATTERN));
        json_schema!({ "anyOf": [{ "enum": known }, { "type": "string", "pattern": pattern }] })
    }
}
