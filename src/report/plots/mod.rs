//! An experiment's figures, filled with the run's results.

mod curves;
mod diagnostics;
mod sweep;

use std::cell::RefCell;

use itertools::Itertools;
use serde_json::Value;

use super::figure::{Axis, Dash, Datum, Figure, Look, Palette, Panel, Shape, Trace};
use super::reading::{self, Missing, Reading};
use super::{published, tables};
use crate::experiment::outputs::{Kind, Measure, Output, Series, Subset, View};
use crate::sweep::{Results, Trial};

/// One of `figures`; `None` for a standard figure with nothing to show.
pub fn figure(results: &Results, output: &Output, figures: &[Output]) -> Option<Figure> {
    let plan = &results.run.trials;
    let models = plan.iter().sorted_by_key(|trial| trial.automatic).map(|trial| trial.model.as_str());
    let series = output.series().map(|series| identity(results, series, figures)).unique().collect_vec();
    let looks = Palette::new(models).looks(&series.iter().map(|(_, model)| *model).collect_vec());
    let entries = figures.iter().flat_map(|figure| &figure.views).flat_map(|view| &view.published);
    let baselines = entries.filter(|entry| entry.ours.is_none()).map(|entry| entry.label.as_str()).unique();
    let baselines =
        baselines.enumerate().map(|(at, label)| (label, Look::baseline(at, &looks))).collect_vec();
    let (looks, notes) = (series.into_iter().zip(looks).collect_vec(), RefCell::default());

    let mut panels = Vec::new();
    for view in &output.views {
        let plot = Plot { results, view, figures, looks: &looks, baselines: &baselines, notes: &notes };
        let measures = view.y.iter().map(|measure| measure.or(results.run.monitor)).unique();
        panels.extend(match view.kind {
            Kind::Lines | Kind::Dots | Kind::Bars | Kind::Scatter => {
                measures.map(|y| sweep::panel(&plot, y)).collect()
            }
            Kind::Heatmap => measures.map(|y| sweep::heat_map(&plot, y)).collect(),
            Kind::Curves => curves::panels(&plot, &measures.collect_vec()),
            Kind::Roc => vec![diagnostics::roc(&plot)],
            Kind::Calibration => vec![diagnostics::calibration(&plot)],
            Kind::Attention => diagnostics::attention(&plot),
        });
    }
    if !output.declared && panels.iter().all(Panel::is_empty) {
        return None;
    }
    let mut data = panels.iter().flat_map(|panel| &panel.traces).flat_map(|trace| &trace.points);
    let spread = data.any(|datum| datum.deviation.is_some()).then(|| reading::spread_note(&results.run));
    let notes = output.note.iter().cloned().chain(spread).chain(notes.take()).chain(published::notes(output));
    let (name, title) = (output.name.clone(), output.title.clone());
    Some(Figure { name, title, panels, notes: notes.unique().collect() }.with_shared_ranges())
}

/// A series' label, and the model whose colour it takes: that of the first series to be given this label.
fn identity<'a>(results: &'a Results, series: &'a Series, figures: &[Output]) -> (&'a str, &'a str) {
    let is_namesake = |other: &&Series| series.is_named && other.is_named && other.label == series.label;
    let first = figures.iter().flat_map(Output::series).find(is_namesake).unwrap_or(series);
    (&series.label, first.subset.trials.first().map_or("", |&trial| &results.run.trials[trial].model))
}

/// One view of a figure, with what its panels share.
struct Plot<'a> {
    results: &'a Results,
    view: &'a View,
    figures: &'a [Output],
    /// By label and model.
    looks: &'a [((&'a str, &'a str), Look)],
    baselines: &'a [(&'a str, Look)],
    notes: &'a RefCell<Vec<String>>,
}

impl<'a> Plot<'a> {
    fn look(&self, series: &Series) -> Look {
        let key = identity(self.results, series, self.figures);
        self.looks.iter().find(|(own, _)| *own == key).map_or(Look::NEUTRAL, |(_, look)| *look)
    }

    fn note(&self, note: impl Into<String>) {
        self.notes.borrow_mut().push(note.into());
    }

    fn note_missing(&self, series: &Series, missing: Missing) {
        self.note(format!("No result for {} ({}).", series.label, missing.name()));
    }

    fn heading(&self, measure: Measure) -> String {
        tables::heading(self.results, self.view, measure)
    }

    fn read(&self, subset: &Subset, measure: Measure) -> Result<Reading<'a>, Missing> {
        Reading::in_view(self.results, self.view, subset, measure)
    }

    /// A point at `x`: one with no height if its trials failed, and none if they have not run.
    fn datum(&self, x: f64, subset: &Subset, measure: Measure) -> Option<Datum> {
        match self.read(subset, measure) {
            Ok(Reading { spread, .. }) => {
                Some(Datum { x, y: Some(spread.mean), deviation: spread.deviation })
            }
            Err(missing @ Missing::Failed(_)) if missing.is_failure() => {
                Some(Datum { x, y: None, deviation: None })
            }
            Err(Missing::Failed(_)) => {
                self.note("Settings that successive halving pruned are not drawn.");
                None
            }
            Err(_) => None,
        }
    }

    /// An empty panel with the view's titles, scales and range.
    fn panel(&self, x_title: &str, y_title: &str) -> Panel {
        let view = self.view;
        let title = |given: &Option<String>, standard: &str| given.as_deref().unwrap_or(standard).to_owned();
        Panel {
            title: view.title.clone(),
            x: Axis { title: title(&view.x_label, x_title), scale: view.x_scale, ..Axis::default() },
            y: Axis {
                title: title(&view.y_label, y_title),
                scale: view.y_scale,
                range: view.y_range,
                ..Axis::default()
            },
            ..Panel::default()
        }
    }

    /// Adds a series as a flat line.
    fn add_level(&self, panel: &mut Panel, series: &Series, measure: Measure) {
        match self.read(&series.subset, measure) {
            Ok(reading) => {
                let look = self.look(series).without_marker().dashed(Dash::Long);
                let datum = Datum { x: 0.0, y: Some(reading.spread.mean), deviation: None };
                panel.traces.push(Trace::new(
                    &series.label,
                    &self.heading(measure),
                    Shape::Level,
                    look,
                    vec![datum],
                ));
                panel.legend.push((series.label.clone(), look));
            }
            Err(missing) => self.note_missing(series, missing),
        }
    }

    /// Overlays the published values of a measure. `place` gives the x of a label's value of the key.
    fn add_published(
        &self,
        panel: &mut Panel,
        measure: Measure,
        shape: Shape,
        place: impl Fn(&str, Option<&Value>) -> Option<f64>,
    ) {
        let monitor = self.results.run.monitor;
        for entry in self.view.published.iter().filter(|entry| entry.measure.or(monitor) == measure) {
            let series =
                self.view.series.iter().chain(&self.view.lines).find(|series| series.label == entry.label);
            let series = series.filter(|_| entry.ours.is_some());
            let baseline =
                self.baselines.iter().find(|(label, _)| *label == entry.label).map(|(_, look)| *look);
            let look =
                series.map(|series| self.look(series).published()).or(baseline).unwrap_or(Look::NEUTRAL);
            let placed = entry
                .values
                .iter()
                .filter_map(|(at, y)| Some(Datum::at(place(&entry.label, at.as_ref())?, *y)));
            let points = placed.sorted_by(|a, b| a.x.total_cmp(&b.x)).collect_vec();
            let (shape, look, points) = match entry.values.as_slice() {
                &[(None, y)] if points.is_empty() => {
                    (Shape::Level, look.without_marker(), vec![Datum::at(0.0, y)])
                }
                _ if points.is_empty() => continue,
                _ if shape == Shape::Points => (shape, look.without_line(), points),
                _ => (shape, look, points),
            };
            let own = panel.traces.iter().find(|trace| trace.label == entry.label);
            let shift = own.map_or(0.0, |trace| trace.shift);
            let is_named = series.is_some() || panel.x.categories.contains(&entry.label);
            panel.legend.push(match shape {
                Shape::Level => (format!("{} (published)", entry.label), look),
                _ if is_named => ("published".to_owned(), Look { dash: look.dash, ..Look::any_published() }),
                _ => (format!("{} (published)", entry.label), look),
            });
            let trace = Trace::new(&entry.label, &self.heading(measure), shape, look, points);
            panel.traces.push(Trace { published: true, shift, ..trace });
        }
    }

    /// The seed that is best on validation, of a series' best settings.
    fn best_trial(&self, series: &Series) -> Option<&'a Trial> {
        reading::choose(self.results, &series.subset).ok()?.best_trial(self.results.run.monitor)
    }
}
