//! Reading `[paper]`, and the published values of a table or figure.

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde_json::Value;

use super::section::Section;
use super::selection::Unmatched;
use super::{EPOCH, Margin, Measure, Origin, PanelSpec, Published, Selection};
use crate::experiment::forms::{Distance, Either, OneOrMore};
use crate::experiment::show_value;
use crate::experiment::source::suggestion;

/// The paper that is reproduced.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code)]
pub(in crate::experiment) struct PaperKeys {
    cite: Option<String>,
    /// How far from a published value a result still matches.
    tolerance: Option<Distance>,
    /// Where the experiment differs from the paper.
    departures: Option<OneOrMore<String>>,
}

/// Values from a paper.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code)]
pub(in crate::experiment) struct PublishedKeys {
    /// The table or figure that they are from.
    source: Option<String>,
    cite: Option<String>,
    from: Origin,
    y: Option<Measure>,
    at: Option<Vec<Value>>,
    tolerance: Option<Distance>,
    /// By the label of a series: a number, or a list with "-" for a gap.
    values: Option<Numbers>,
    /// Baselines that are not run here.
    others: Option<Numbers>,
    /// The likely cause of a difference, for all or by label.
    cause: Option<Either<String, IndexMap<String, String>>>,
    /// A setting that was inferred from the values, for all or by label. Those values are not counted.
    inferred: Option<Either<String, IndexMap<String, String>>>,
}

type Numbers = IndexMap<String, OneOrMore<Either<f64, String>>>;

/// What `[paper]` says of all published values.
pub struct Paper {
    pub cite: Option<String>,
    pub tolerance: Option<Margin>,
}

pub(super) fn read_all(section: &Section, spec: &PanelSpec, paper: &Paper) -> Vec<Published> {
    let blocks = section.items("published").into_iter().map(|(list, key)| list.table(&key));
    // The grid's own values will not do: an edit of the grid would shift published values in silence.
    let at = if section.has("at") { spec.at.as_slice() } else { &[] };
    blocks.flat_map(|block| Published::read(&block, spec, at, paper)).collect()
}

impl Published {
    fn read(block: &Section, spec: &PanelSpec, at: &[Value], paper: &Paper) -> Vec<Self> {
        block.allow::<PublishedKeys>();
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
        require(spec.y.len() == 1, "y", "say which of the measures these values are");
        let origin = block.get("from").unwrap_or(Origin::Table);
        let measure = block.get("y").unwrap_or(spec.y[0]);
        if !spec.y.contains(&measure) {
            block.mistake("y", "list this under the `y` of the table or figure too");
        }
        let at: Vec<Value> = block.get("at").unwrap_or_else(|| at.to_vec());
        if spec.key.as_deref() == Some(EPOCH) && !at.iter().all(Value::is_number) {
            block.mistake("at", "expected epochs, as numbers");
        }

        let (own, others) = (block.table("values"), block.table("others"));
        let [cause, inferred] = ["cause", "inferred"].map(|key| Remarks::read(block, key, &own.keys()));
        let entry = |table: &Section, label: String, ours| Self {
            values: read_values(table, &label, spec, &at),
            cause: cause.of(&label),
            inferred: inferred.of(&label),
            label,
            ours,
            measure,
            source: source.clone(),
            origin,
        };
        let series = || spec.series.iter().chain(&spec.lines);
        let reproduced = own.keys().into_iter().filter_map(|label| {
            let Some(series) = series().find(|series| series.label == label) else {
                let hint = suggestion(&label, series().map(|series| series.label.as_str()));
                let message =
                    format!("no series is labelled `{label}`; {hint} (baselines go under `others`)");
                own.unmatched(&label, Unmatched { message, key: spec.by.clone() });
                return None;
            };
            let entry = entry(&own, label, Some((series.selection.clone(), tolerance?)));
            entry.check_trials(&own, spec, &series.selection);
            Some(entry)
        });
        reproduced.chain(others.keys().into_iter().map(|label| entry(&others, label, None))).collect()
    }

    /// Records each value that no trial would reproduce.
    fn check_trials(&self, table: &Section, spec: &PanelSpec, selection: &Selection) {
        let Some(key) = spec.key.as_deref().filter(|_| !selection.trials.is_empty()) else { return };
        for value in self.values.iter().filter_map(|(value, _)| value.as_ref()) {
            if selection.at(key, value, table.plan).trials.is_empty() {
                let wanted = format!("{key}={}", show_value(value));
                table.unmatched(&self.label, selection.unknown_value(key, &wanted, table.plan));
            }
        }
    }
}

/// One number, or one for each of `at`, where "-" marks a gap.
fn read_values(table: &Section, label: &str, spec: &PanelSpec, at: &[Value]) -> Vec<(Option<Value>, f64)> {
    let Some(Value::Array(numbers)) = table.raw(label) else {
        return table.get(label).map(|number| (None, number)).into_iter().collect();
    };
    let problem = match &spec.key {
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

/// A text for a whole block, as in `cause = "…"`, or for each label, as in `cause.LABEL = "…"`.
enum Remarks<'a> {
    Shared(Option<String>),
    ByLabel(Section<'a>),
}

impl<'a> Remarks<'a> {
    fn read(block: &Section<'a>, key: &str, labels: &[String]) -> Self {
        if !block.raw(key).is_some_and(Value::is_object) {
            return Self::Shared(block.get(key));
        }
        let table = block.table(key);
        table.allow_only(labels);
        Self::ByLabel(table)
    }

    fn of(&self, label: &str) -> Option<String> {
        match self {
            Self::Shared(text) => text.clone(),
            Self::ByLabel(table) => table.get(label),
        }
    }
}
