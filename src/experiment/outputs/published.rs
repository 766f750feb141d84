//! Values from a paper, which a table or figure shows beside the run's own.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::scope::Scope;
use super::subset::Unmatched;
use super::{EPOCH, Margin, Measure, Subset, View};
use crate::experiment::source::suggestion;
use crate::experiment::{keys, show_value};

/// What `[paper]` says of all published values.
pub struct Paper {
    pub cite: Option<String>,
    pub tolerance: Option<Margin>,
}

/// Where a value was read. One from a plot is approximate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Table,
    Plot,
}

/// The published values of one series and measure.
#[derive(Clone, Debug)]
pub struct Published {
    pub label: String,
    /// The trials that reproduce it, and how closely they must; `None` for a baseline that was not run.
    pub ours: Option<(Subset, Margin)>,
    pub measure: Measure,
    /// Each with its value of the view's key, if it depends on that.
    pub values: Vec<(Option<Value>, f64)>,
    pub source: String,
    pub origin: Origin,
    /// The likely cause of a miss.
    pub cause: Option<String>,
}

impl Published {
    pub(super) fn read_all(scope: &Scope, view: &View, paper: &Paper) -> Vec<Self> {
        let blocks = scope.items("published").into_iter().map(|(list, key)| list.table(&key));
        // The grid's own values will not do: an edit of the grid would shift published values in silence.
        let at = if scope.has("at") { view.at.as_slice() } else { &[] };
        blocks.flat_map(|block| Self::read(&block, view, at, paper)).collect()
    }

    fn read(block: &Scope, view: &View, at: &[Value], paper: &Paper) -> Vec<Self> {
        block.allow::<keys::Published>();
        let require = |is_there: bool, key: &str, remedy: &str| {
            if !is_there && !block.has(key) {
                block.mistake(key, format!("missing; {remedy}"));
            }
        };
        let cite = block.get("cite").or(paper.cite.clone());
        let source = [cite, block.get::<String>("source")].into_iter().flatten().join(", ");
        require(!source.is_empty(), "source", "say where the values were published");
        require(false, "from", "say whether they were read from a \"table\" or a \"plot\"");
        require(block.has("others"), "values", "list them by series, as in values.nfm = [0.3127, 0.3095]");
        let tolerance = block.get("tolerance").or(paper.tolerance);
        require(tolerance.is_some() || !block.has("values"), "tolerance", "state one here or under [paper]");
        require(view.y.len() == 1, "y", "say which of the measures these values are");
        let origin = block.get("from").unwrap_or(Origin::Table);
        let measure = block.get("y").unwrap_or(view.y[0]);
        if !view.y.contains(&measure) {
            block.mistake("y", "list this under the `y` of the table or figure too");
        }
        let at: Vec<Value> = block.get("at").unwrap_or_else(|| at.to_vec());
        if view.key.as_deref() == Some(EPOCH) && !at.iter().all(Value::is_number) {
            block.mistake("at", "expected epochs, as numbers");
        }

        let (own, others) = (block.table("values"), block.table("others"));
        let cause = Causes::read(block, &own.keys());
        let entry = |table: &Scope, label: String, ours| Self {
            values: read_values(table, &label, view, &at),
            cause: cause.of(&label),
            label,
            ours,
            measure,
            source: source.clone(),
            origin,
        };
        let series = || view.series.iter().chain(&view.lines);
        let reproduced = own.keys().into_iter().filter_map(|label| {
            let Some(series) = series().find(|series| series.label == label) else {
                let hint = suggestion(&label, series().map(|series| series.label.as_str()));
                let message =
                    format!("no series is labelled `{label}`; {hint} (baselines go under `others`)");
                own.unmatched(&label, Unmatched { message, key: view.by.clone() });
                return None;
            };
            let entry = entry(&own, label, Some((series.subset.clone(), tolerance?)));
            entry.check_trials(&own, view, &series.subset);
            Some(entry)
        });
        reproduced.chain(others.keys().into_iter().map(|label| entry(&others, label, None))).collect()
    }

    /// Records each value that no trial would reproduce.
    fn check_trials(&self, table: &Scope, view: &View, subset: &Subset) {
        let Some(key) = view.key.as_deref().filter(|_| !subset.trials.is_empty()) else { return };
        for value in self.values.iter().filter_map(|(value, _)| value.as_ref()) {
            if subset.at(key, value, table.plan).trials.is_empty() {
                let wanted = format!("{key}={}", show_value(value));
                table.unmatched(&self.label, subset.unknown_value(key, &wanted, table.plan));
            }
        }
    }
}

/// One number, or one for each of `at`, where "-" marks a gap.
fn read_values(table: &Scope, label: &str, view: &View, at: &[Value]) -> Vec<(Option<Value>, f64)> {
    let Some(Value::Array(numbers)) = table.raw(label) else {
        return table.get(label).map(|number| (None, number)).into_iter().collect();
    };
    let problem = match &view.key {
        None if numbers.len() == 1 => {
            return table.list(label).into_iter().flatten().map(|n| (None, n)).collect();
        }
        None => "with no `x`, give one number".to_owned(),
        Some(_) if numbers.iter().any(|number| !number.is_number() && number != "-") => {
            "expected numbers, with \"-\" for a gap".to_owned()
        }
        Some(key) if at.is_empty() => format!("list the values of {key} that these belong to, under `at`"),
        Some(_) if numbers.len() != at.len() => {
            format!("{} values, but `at` has {}", numbers.len(), at.len())
        }
        Some(_) => {
            let given =
                at.iter().zip(numbers).filter_map(|(at, number)| Some((Some(at.clone()), number.as_f64()?)));
            return given.collect();
        }
    };
    table.mistake(label, problem);
    Vec::new()
}

/// `cause = "…"` for a whole block, or `cause.LABEL = "…"`.
enum Causes<'a> {
    Shared(Option<String>),
    ByLabel(Scope<'a>),
}

impl<'a> Causes<'a> {
    fn read(block: &Scope<'a>, labels: &[String]) -> Self {
        if !block.raw("cause").is_some_and(Value::is_object) {
            return Self::Shared(block.get("cause"));
        }
        let table = block.table("cause");
        table.allow_only(labels);
        Self::ByLabel(table)
    }

    fn of(&self, label: &str) -> Option<String> {
        match self {
            Self::Shared(cause) => cause.clone(),
            Self::ByLabel(table) => table.get(label),
        }
    }
}
