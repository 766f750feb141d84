//! The run's values beside the published ones, each with a verdict.

use itertools::Itertools;
use serde_json::Value;

use super::reading::{self, Missing, Reading};
use super::table::{Cell, Column, Form, Table, Tone};
use crate::experiment::outputs::{Origin, Output, Outputs, PanelSpec, Published, Split};
use crate::sweep::Results;
use crate::text;

/// From the best news to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Verdict {
    Matches,
    /// A held-out score.
    Better,
    /// A lower training score, time or size. That is another run, and no better one.
    Differs,
    /// One of the run's settings was inferred from it, so it tests nothing.
    NotCounted,
    /// Its trials have not all run, or did not reach the epoch.
    NotChecked,
    Worse,
    /// Every trial that could give the value failed.
    NoResult,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["matches", "better", "differs", "not counted", "not checked", "worse", "no result"][self as usize]
    }

    /// Next to the published number, where a bare "worse" would seem to be said of that number.
    pub fn beside_published(self) -> &'static str {
        match self {
            Self::Better => "ours better",
            Self::Worse => "ours worse",
            _ => self.name(),
        }
    }

    pub fn tone(self) -> Tone {
        match self {
            Self::Matches => Tone::Good,
            Self::Worse | Self::NoResult => Tone::Bad,
            _ => Tone::Neutral,
        }
    }
}

/// One published value against the run's.
pub struct Check<'a> {
    pub at: Option<&'a Value>,
    pub published: f64,
    pub ours: Result<Reading<'a>, Missing>,
    pub verdict: Verdict,
}

/// Empty for a baseline that was not run.
pub fn checks<'a>(results: &'a Results, spec: &PanelSpec, entry: &'a Published) -> Vec<Check<'a>> {
    let Some((selection, tolerance)) = &entry.ours else { return Vec::new() };
    let check = |(at, published): &'a (Option<Value>, f64)| {
        let place = spec.key.as_ref().zip(at.as_ref());
        let selection =
            place.map_or_else(|| selection.clone(), |(key, at)| selection.at(key, at, &results.run.trials));
        let ours = Reading::in_panel(results, spec, &selection, entry.measure);
        let is_final = selection.trials.iter().all(|&trial| results.trials[trial].record.is_some());
        let verdict = match &ours {
            Err(missing) if missing.is_failure() && is_final => Verdict::NoResult,
            Ok(ours) if ours.is_final && entry.inferred.is_some() => Verdict::NotCounted,
            Ok(ours) if ours.is_final => {
                let excess = ours.cost() - ours.measure.cost(*published);
                // A gap of exactly the tolerance matches, whatever binary fractions make of it.
                let is_held_out = matches!(entry.measure.split(), Some(Split::Valid | Split::Test));
                match excess.abs() <= tolerance.around(*published) * (1.0 + 1e-9) {
                    true => Verdict::Matches,
                    false if excess > 0.0 => Verdict::Worse,
                    false if is_held_out => Verdict::Better,
                    false => Verdict::Differs,
                }
            }
            _ => Verdict::NotChecked,
        };
        Check { at: at.as_ref(), published: *published, ours, verdict }
    };
    entry.values.iter().map(check).collect()
}

/// A published value, to the decimal places that its series was written with.
pub fn cell(entry: &Published, value: f64) -> Cell {
    let places =
        |(_, value): &(_, f64)| value.to_string().split_once('.').map_or(0, |(_, digits)| digits.len());
    Cell::number(value, entry.values.iter().map(places).max().unwrap_or(0))
}

fn source(entry: &Published) -> String {
    let origin = if entry.origin == Origin::Plot { "read from a plot" } else { "from a table" };
    format!("{} ({origin})", entry.source)
}

/// Says where a table's or figure's published values come from.
pub fn notes(output: &Output) -> Vec<String> {
    let entries = output.specs.iter().flat_map(|spec| &spec.published).collect_vec();
    let note = |from: String| {
        let tolerances =
            entries.iter().filter(|entry| source(entry) == from).filter_map(|entry| entry.ours.as_ref());
        let tolerances = tolerances.map(|(_, tolerance)| tolerance.to_string()).unique().join(" or ");
        let rule =
            if tolerances.is_empty() { tolerances } else { format!("; a value within {tolerances} matches") };
        format!("Published: {from}{rule}.")
    };
    entries.iter().map(|entry| source(entry)).unique().map(note).collect()
}

/// Every published value of a report, judged.
pub struct Verdicts {
    pub verdicts: Vec<Verdict>,
    /// A row for each series.
    pub summary: Table,
    /// A row for each value.
    pub all: Table,
}

pub fn judge(results: &Results, outputs: &Outputs) -> Verdicts {
    let (mut verdicts, mut summary, mut all) = (Vec::new(), Vec::new(), Vec::new());
    let specs =
        outputs.tables.iter().chain(&outputs.figures).flat_map(|o| o.specs.iter().map(move |spec| (o, spec)));
    for (output, spec) in specs {
        for entry in &spec.published {
            let checks = checks(results, spec, entry);
            let row = |check: &Check, verdict: Cell| {
                let place =
                    spec.key.as_ref().zip(check.at).map(|(key, at)| format!("{key}={}", spec.label(at)));
                let measure = reading::quantity(results, spec, entry.measure);
                let what = [entry.label.clone(), measure].into_iter().chain(place).join(", ");

                let cause = match (&entry.inferred, check.verdict) {
                    (Some(setting), _) => Some(format!("Inferred from these values: {setting}.")),
                    (None, Verdict::Matches | Verdict::NotChecked) => None,
                    (None, _) => entry.cause.clone(),
                };
                vec![
                    Cell::text(what),
                    verdict,
                    Cell::reading(&check.ours),
                    cell(entry, check.published),
                    Cell::text(entry.ours.iter().map(|(_, tolerance)| format!("±{tolerance}")).join("")),
                    Cell::text(&output.name),
                    Cell::text(source(entry)),
                    Cell::text(cause.unwrap_or_default()),
                ]
            };
            let tag = |text: &str, verdict: Verdict| Cell::default().tagged(text, verdict.tone());
            all.extend(checks.iter().map(|check| row(check, tag(check.verdict.name(), check.verdict))));
            let gap = |check: &Check| {
                check.ours.as_ref().map_or(0.0, |ours| (ours.spread.mean - check.published).abs())
            };
            // A value that was not checked says less than any that was.
            let rank = |check: &Check| (check.verdict != Verdict::NotChecked).then_some(check.verdict);
            let own = checks.iter().map(|check| check.verdict).collect_vec();
            if let Some(widest) =
                checks.iter().max_by(|a, b| rank(a).cmp(&rank(b)).then(gap(a).total_cmp(&gap(b))))
            {
                let text = if own.len() == 1 { widest.verdict.name().to_owned() } else { tally(&own) };
                summary.push(row(widest, tag(&text, widest.verdict)));
            }
            verdicts.extend(own);
        }
    }
    let table = |name, title, rows| {
        let mut columns = ["Value", "Verdict"].map(Column::text).to_vec();
        columns.extend(["Ours", "Published"].map(Column::numeric));
        columns.extend([
            Column::text("Tolerance").omitted_from(Form::NarrowTerminal),
            Column::text("Shown in").omitted_from(Form::Latex),
            Column::text("Source").omitted_from(Form::Terminal),
            Column::text("Likely cause").omitted_from(Form::Latex),
        ]);
        Table::new(name, title, columns, rows).without_empty_columns()
    };
    let is_condensed = summary.len() < all.len();
    let mut summary = table("verdicts", "Published values", summary);
    summary.notes.extend(is_condensed.then(|| {
        "A row that counts several values shows the widest gap under its worst verdict; tables/published.csv has them all."
            .to_owned()
    }));
    Verdicts { verdicts, summary, all: table("published", "Every published value", all) }
}

/// As in "8 of 10 published values reproduce (80%). The others: 2 better."
pub fn headline(verdicts: &[Verdict]) -> String {
    let count = |wanted: &[Verdict]| verdicts.iter().filter(|verdict| wanted.contains(verdict)).count();
    let matching = count(&[Verdict::Matches]);
    let judged = verdicts.len() - count(&[Verdict::NotCounted, Verdict::NotChecked]);
    if judged == 0 {
        return format!("{}: {}.", text::counted(verdicts.len(), "published value"), tally(verdicts));
    }
    let verb = if matching == 1 { "reproduces" } else { "reproduce" };
    let lead = format!(
        "{matching} of {} {verb} ({}%).",
        text::counted(judged, "published value"),
        100 * matching / judged
    );
    let others = verdicts.iter().copied().filter(|verdict| *verdict != Verdict::Matches).collect_vec();
    if others.is_empty() { lead } else { format!("{lead} The others: {}.", tally(&others)) }
}

/// As in "8 match, 2 better".
fn tally(verdicts: &[Verdict]) -> String {
    let counted = |(verdict, count): (&Verdict, usize)| match verdict {
        Verdict::Matches if count > 1 => format!("{count} match"),
        Verdict::Differs if count > 1 => format!("{count} differ"),
        _ => format!("{count} {}", verdict.name()),
    };
    verdicts.iter().counts().into_iter().sorted().map(counted).join(", ")
}
