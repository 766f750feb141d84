//! Selectors: a model's name and conditions on its settings, as in `nfm dropout>0 hidden=[64] epoch=20`.

use std::borrow::Cow;
use std::cmp::Ordering;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::Value;

use crate::experiment::source::{suggestion, to_json};
use crate::experiment::{PlannedTrial, show_value};

/// Stands where a setting can, and picks a point of the learning curve.
pub const EPOCH: &str = "epoch";

/// Settings that are worked out from `hidden`.
const SHAPE_KEYS: [&str; 3] = ["depth", "width", "units"];

/// The point of a trial's curve that is read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Epoch {
    #[default]
    Best,
    Last,
    At(f64),
}

/// Some trials, of which the report shows the point that is best on validation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    /// Places in the plan.
    pub trials: Vec<usize>,
    pub epoch: Epoch,
    /// The keys that a condition fixes to one value.
    pub pinned: Vec<String>,
}

/// Why a selector names no trial.
pub struct Unmatched {
    pub message: String,
    /// The key, if the selector is well formed and only that key's value is missing.
    pub key: Option<String>,
}

impl From<String> for Unmatched {
    fn from(message: String) -> Self {
        Self { message, key: None }
    }
}

/// A trial's value for `key`, if it has a use for the key.
pub fn setting<'a>(trial: &'a PlannedTrial, key: &str) -> Option<Cow<'a, Value>> {
    if let Some(value) = trial.swept.get(key).or_else(|| trial.settings.get(key)) {
        return Some(Cow::Borrowed(value));
    }
    let widths = trial.settings.get("hidden")?.as_array()?.iter().filter_map(Value::as_u64);
    let derived = match key {
        "depth" => widths.count() as u64,
        "width" => widths.max().unwrap_or(0),
        "units" => widths.sum(),
        _ => return None,
    };
    Some(Cow::Owned(derived.into()))
}

/// The key of the file that decides `key`.
pub fn underlying(key: &str) -> &str {
    if SHAPE_KEYS.contains(&key) { "hidden" } else { key }
}

/// Numbers compare by value, whatever their type; anything else is only equal or not.
fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    match (a.as_f64(), b.as_f64()) {
        (Some(a), Some(b)) => a.partial_cmp(&b),
        _ => (a == b).then_some(Ordering::Equal),
    }
}

pub fn same(a: &Value, b: &Value) -> bool {
    compare(a, b) == Some(Ordering::Equal)
}

/// The distinct values: numbers in rising order, and others as they come.
pub fn distinct(values: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut values = values.into_iter().unique_by(Value::to_string).collect_vec();
    if values.iter().all(Value::is_number) {
        values.sort_by(|a, b| compare(a, b).unwrap_or(Ordering::Equal));
        values.dedup_by(|a, b| same(a, b));
    }
    values
}

impl Selection {
    pub fn of(trials: impl IntoIterator<Item = usize>) -> Self {
        Self { trials: trials.into_iter().collect(), ..Self::default() }
    }

    pub fn of_model(model: &str, plan: &[PlannedTrial]) -> Self {
        Self::of(plan.iter().positions(|trial| trial.model == model))
    }

    pub(super) fn parse(text: &str, plan: &[PlannedTrial]) -> Result<Self, Unmatched> {
        // A model's name may hold spaces, so it is recognised and not split off.
        let models = || plan.iter().map(|trial| trial.model.as_str()).dedup();
        let begins = |model: &&str| {
            text.strip_prefix(model).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        let Some(model) = models().filter(begins).max_by_key(|model| model.len()) else {
            let name = text.split_whitespace().next().unwrap_or_default();
            return Err(format!("unknown model `{name}`; {}", suggestion(name, models().unique())).into());
        };
        let conditions = Condition::parse_all(&text[model.len()..])?;
        conditions.iter().try_fold(Self::of_model(model, plan), |selection, next| next.apply(selection, plan))
    }

    pub fn plans<'a>(&'a self, plan: &'a [PlannedTrial]) -> impl Iterator<Item = &'a PlannedTrial> {
        self.trials.iter().map(|&trial| &plan[trial])
    }

    pub fn has_key(&self, key: &str, plan: &[PlannedTrial]) -> bool {
        key == EPOCH || self.plans(plan).any(|trial| setting(trial, key).is_some())
    }

    pub fn values(&self, key: &str, plan: &[PlannedTrial]) -> Vec<Value> {
        distinct(self.plans(plan).filter_map(|trial| Some(setting(trial, key)?.into_owned())))
    }

    /// The trials that have one of `values` for `key`, or no use for the key.
    pub fn within(&self, key: &str, values: &[Value], plan: &[PlannedTrial]) -> Self {
        let fits = |trial: &usize| {
            setting(&plan[*trial], key).is_none_or(|own| values.iter().any(|value| same(&own, value)))
        };
        self.with(self.trials.iter().copied().filter(fits).collect())
    }

    /// The part with this value of a setting, or of the epoch.
    pub fn at(&self, key: &str, value: &Value, plan: &[PlannedTrial]) -> Self {
        if key == EPOCH {
            return Self { epoch: value.as_f64().map_or(Epoch::Last, Epoch::At), ..self.clone() };
        }
        self.within(key, std::slice::from_ref(value), plan)
    }

    /// The part at each value of `key`.
    pub fn split(&self, key: &str, plan: &[PlannedTrial]) -> Vec<(Value, Self)> {
        let mut parts: IndexMap<String, Vec<usize>> = IndexMap::new();
        for &trial in &self.trials {
            if let Some(value) = setting(&plan[trial], key) {
                parts.entry(value.to_string()).or_default().push(trial);
            }
        }
        let part = |value: Value| {
            let trials = parts.swap_remove(&value.to_string()).unwrap_or_default();
            (value, self.with(trials))
        };
        self.values(key, plan).into_iter().map(part).collect()
    }

    fn with(&self, trials: Vec<usize>) -> Self {
        Self { trials, epoch: self.epoch, pinned: self.pinned.clone() }
    }

    fn models(&self, plan: &[PlannedTrial]) -> String {
        self.plans(plan).map(|trial| format!("`{}`", trial.model)).unique().join(" or ")
    }

    pub(super) fn unknown_key(&self, key: &str, plan: &[PlannedTrial]) -> String {
        let keys = self.plans(plan).flat_map(|trial| trial.settings.keys()).map(String::as_str);
        let shapes = SHAPE_KEYS.into_iter().filter(|key| self.has_key(key, plan));
        let hint = suggestion(key, keys.chain(shapes).chain([EPOCH]).unique());
        format!("`{key}` is not a setting of {}; {hint}", self.models(plan))
    }

    pub(super) fn unknown_value(&self, key: &str, wanted: &str, plan: &[PlannedTrial]) -> Unmatched {
        let values = self.values(key, plan).iter().take(20).map(show_value).join(", ");
        let message = format!("no trial of {} has {wanted}; {key} takes {values}", self.models(plan));
        Unmatched { message, key: Some(key.to_owned()) }
    }
}

/// `key=a|b`, `key!=a|b`, or a comparison with a number.
pub(super) struct Condition {
    text: String,
    pub key: String,
    operator: &'static str,
    values: Vec<Value>,
}

impl Condition {
    pub fn parse_all(text: &str) -> Result<Vec<Self>, Unmatched> {
        let mut depth = 0;
        let ends_word = |c: char| {
            depth += i32::from(c == '[') - i32::from(c == ']');
            depth == 0 && c.is_whitespace()
        };
        text.split(ends_word).filter(|word| !word.is_empty()).map(Self::parse).collect()
    }

    fn parse(text: &str) -> Result<Self, Unmatched> {
        let parts = ["!=", ">=", "<=", "=", ">", "<"].into_iter().find_map(|operator| {
            let (key, values) = text.split_once(operator)?;
            (!key.is_empty() && !values.is_empty()).then_some((key, operator, values))
        });
        let (key, operator, values) = parts.ok_or_else(|| {
            format!("`{text}` is not a condition; write it without spaces, as in dropout=0.3 or depth>0")
        })?;
        let value = |word: &str| word.parse::<toml::Value>().map_or_else(|_| word.into(), to_json);
        let values = values.split('|').map(value).collect();
        Ok(Self { text: text.to_owned(), key: key.to_owned(), operator, values })
    }

    fn admits(&self, value: &Value) -> bool {
        let mut orders = self.values.iter().filter_map(|wanted| compare(value, wanted));
        match self.operator {
            "=" => orders.any(Ordering::is_eq),
            "!=" => orders.all(Ordering::is_ne),
            ">=" => orders.any(Ordering::is_ge),
            "<=" => orders.any(Ordering::is_le),
            ">" => orders.any(Ordering::is_gt),
            _ => orders.any(Ordering::is_lt),
        }
    }

    pub fn apply(&self, selection: Selection, plan: &[PlannedTrial]) -> Result<Selection, Unmatched> {
        let key = self.key.as_str();
        let single = self.values.iter().exactly_one().ok().filter(|_| self.operator == "=");
        if key == EPOCH {
            let epoch = single.filter(|epoch| epoch.is_number() || *epoch == "last");
            let epoch = epoch.ok_or_else(|| format!("`{}`: write epoch=20 or epoch=last", self.text))?;
            return Ok(selection.at(EPOCH, epoch, plan));
        }
        if !selection.has_key(key, plan) {
            return Err(selection.unknown_key(key, plan).into());
        }
        let fits = |trial: &usize| setting(&plan[*trial], key).is_some_and(|value| self.admits(&value));
        let mut narrowed = selection.with(selection.trials.iter().copied().filter(fits).collect());
        if narrowed.trials.is_empty() {
            return Err(selection.unknown_value(key, &self.text, plan));
        }
        narrowed.pinned.extend(single.map(|_| self.key.clone()));
        Ok(narrowed)
    }
}
