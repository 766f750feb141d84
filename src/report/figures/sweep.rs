//! A measure against a setting or a cost: lines, dots, bars, scatter plots and heat maps.

use itertools::Itertools;
use serde_json::Value;

use super::panels::Plot;
use crate::experiment::outputs::{EPOCH, Measure, PanelKind, Selection, Series};
use crate::plot::Scale;
use crate::plot::{Datum, Heat, Look, Panel, Shape, Trace};
use crate::report::{reading, trials};
use crate::text;

/// The share of a category's width that its bars fill.
const GROUP_WIDTH: f64 = 0.76;

/// A grid with more values than this gets ordinary ticks.
const MOST_MARKS: usize = 12;

impl Plot<'_> {
    /// A series' trials at each value of the key.
    fn parts(&self, series: &Series) -> Vec<(Option<Value>, Selection)> {
        let (selection, plan) = (&series.selection, &self.results.run.trials);
        match self.spec.key.as_deref().filter(|key| selection.has_key(key, plan)) {
            None => vec![(None, selection.clone())],
            Some(EPOCH) => {
                self.spec.at.iter().map(|at| (Some(at.clone()), selection.at(EPOCH, at, plan))).collect()
            }
            Some(key) => selection.split(key, plan).into_iter().map(|(at, part)| (Some(at), part)).collect(),
        }
    }

    fn categories(&self) -> Vec<String> {
        let name = |at| if self.spec.labels.is_some() { self.spec.label(at) } else { trials::value(at) };
        self.spec.at.iter().map(name).collect()
    }

    fn note_choice(&self) {
        let points =
            |part: &Selection| part.plans(&self.results.run.trials).map(|trial| &trial.swept).all_equal();
        if !self.spec.series.iter().flat_map(|series| self.parts(series)).all(|(_, part)| points(&part)) {
            self.note("Settings that are not shown are chosen on validation.");
        }
    }
}

fn title(key: &Option<String>) -> String {
    key.as_deref().map(text::in_words).unwrap_or_default()
}

pub fn panel(plot: &Plot, measure: Measure) -> Panel {
    let (spec, heading) = (plot.spec, plot.heading(measure));
    let cost_title = spec.cost.map(|cost| text::capitalised(&cost.or(plot.results.run.monitor).title()));
    let mut panel = plot.panel(&cost_title.unwrap_or_else(|| title(&spec.key)), &heading);
    panel.y.higher_is_better = measure.cost(1.0) < 0.0;
    let numbers = spec.at.iter().map(Value::as_f64).collect::<Option<Vec<_>>>();
    let is_even = spec.kind == PanelKind::Bars || spec.x_scale == Some(Scale::Even) || spec.labels.is_some();
    // With nothing else on the axis, each series is a category.
    let by_series = spec.key.is_none() && spec.cost.is_none();
    match numbers.filter(|_| !is_even) {
        _ if spec.cost.is_some() => {}
        _ if by_series => {
            let baselines =
                spec.published.iter().filter(|entry| entry.ours.is_none()).map(|entry| &entry.label);
            let labels = baselines.chain(spec.series.iter().map(|series| &series.label));
            panel.x.categories = labels.unique().cloned().collect();
        }
        Some(numbers) if numbers.len() <= MOST_MARKS => {
            panel.x.marks = numbers.into_iter().sorted_by(f64::total_cmp).collect()
        }
        Some(_) => {}
        None => panel.x.categories = plot.categories(),
    }
    let categories = panel.x.categories.clone();
    let place = |label: &str, at: Option<&Value>| match spec.cost {
        Some(cost) => {
            let selection = &spec.series.iter().find(|series| series.label == label)?.selection;
            let narrowed =
                spec.key.as_ref().zip(at).map(|(key, at)| selection.at(key, at, &plot.results.run.trials));
            Some(
                reading::Reading::new(plot.results, narrowed.as_ref().unwrap_or(selection), cost)
                    .ok()?
                    .spread
                    .mean,
            )
        }
        None if by_series => categories.iter().position(|name| name == label).map(|place| place as f64),
        None if categories.is_empty() => at?.as_f64(),
        None => spec.index(at?).map(|place| place as f64),
    };

    let has_place = |series: &&Series| {
        spec.cost.is_some()
            || spec.key.as_ref().is_none_or(|key| series.selection.has_key(key, &plot.results.run.trials))
    };
    let (spread, flat): (Vec<&Series>, Vec<&Series>) = spec.series.iter().partition(has_place);
    let is_joined = matches!(spec.kind, PanelKind::Lines | PanelKind::Scatter) && !by_series;
    let slots = if by_series || is_joined || categories.is_empty() { 1 } else { spread.len() };
    let slot = GROUP_WIDTH / slots as f64;
    for (turn, series) in spread.into_iter().enumerate() {
        let datum = |(at, part): &(Option<Value>, Selection)| {
            plot.datum(place(&series.label, at.as_ref())?, part, measure)
        };
        let points =
            plot.parts(series).iter().filter_map(datum).sorted_by(|a, b| a.x.total_cmp(&b.x)).collect_vec();
        if let (true, Err(missing)) = (points.is_empty(), plot.read(&series.selection, measure)) {
            plot.note_missing(series, missing);
            continue;
        }
        let (shape, look) = match (spec.kind, plot.look(series)) {
            (PanelKind::Bars, look) => {
                (Shape::Bars(slot * 0.92), Look { marker: Some(Look::BAR), ..look.without_line() })
            }
            (_, look) if is_joined && spec.key.is_some() => (Shape::Line, look),
            (_, look) => (Shape::Points, look.without_line()),
        };
        panel.legend.extend((!by_series).then(|| (series.label.clone(), look)));
        let shift = slot * ((turn % slots) as f64 - (slots - 1) as f64 / 2.0);
        panel.traces.push(Trace { shift, ..Trace::new(&series.label, &heading, shape, look, points) });
    }
    flat.into_iter().chain(&spec.lines).for_each(|series| plot.add_level(&mut panel, series, measure));
    let has_failure = panel.traces.iter().flat_map(|trace| &trace.points).any(|datum| datum.y.is_none());
    plot.add_published(
        &mut panel,
        measure,
        if is_joined && spec.key.is_some() { Shape::Line } else { Shape::Points },
        false,
        place,
    );
    panel.legend.extend(has_failure.then(|| ("failed".to_owned(), Look::FAILED)));
    plot.note_choice();
    panel
}

/// A row for each series, and a column for each value of the key.
pub fn heat_map(plot: &Plot, measure: Measure) -> Panel {
    let spec = plot.spec;
    // Rows that are the values of one key are named by those alone.
    let prefix = spec.by.as_ref().map(|key| format!("{key}=")).unwrap_or_default();
    let mut panel = plot.panel(&title(&spec.key), &title(&spec.by));
    panel.x.categories = plot.categories();
    panel.y.categories =
        spec.series.iter().map(|series| series.label.trim_start_matches(&prefix).to_owned()).collect();
    let row = |series: &Series| {
        let datum = |(at, part): &(Option<Value>, Selection)| {
            plot.datum(spec.index(at.as_ref()?)? as f64, part, measure)
        };
        plot.parts(series).iter().filter_map(datum).collect_vec()
    };
    let rows = spec.series.iter().map(row).collect_vec();
    let data = || rows.iter().flatten();
    panel.legend.extend(data().any(|datum| datum.y.is_none()).then(|| ("failed".to_owned(), Look::FAILED)));
    let places = data().filter_map(|datum: &Datum| datum.y).map(|y| reading::places(measure, y)).max();
    panel.heat = places.map(|places| Heat { measure: plot.heading(measure), rows, places });
    plot.note_choice();
    panel
}
