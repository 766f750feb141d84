//! What every kind of panel is drawn with.

use std::cell::RefCell;

use itertools::Itertools;
use serde_json::Value;

use crate::experiment::outputs::{Measure, Output, PanelKind, PanelSpec, Selection, Series};
use crate::plot::{Axis, Dash, Datum, Look, Panel, Shape, Trace};
use crate::report::reading::{self, Missing, Reading};
use crate::sweep::{Results, Trial};

/// A series' label, and the model whose colour it takes: that of the first series to be given this label.
pub fn identity<'a>(results: &'a Results, series: &'a Series, figures: &[Output]) -> (&'a str, &'a str) {
    let is_namesake = |other: &&Series| series.is_named && other.is_named && other.label == series.label;
    let first = figures.iter().flat_map(Output::series).find(is_namesake).unwrap_or(series);
    (&series.label, first.selection.trials.first().map_or("", |&trial| &results.run.trials[trial].model))
}

/// One declared panel, with what its figure's panels share.
pub struct Plot<'a> {
    pub results: &'a Results,
    pub spec: &'a PanelSpec,
    pub figures: &'a [Output],
    /// By label and model.
    pub looks: &'a [((&'a str, &'a str), Look)],
    pub baselines: &'a [(&'a str, Look)],
    pub notes: &'a RefCell<Vec<String>>,
}

impl<'a> Plot<'a> {
    pub fn look(&self, series: &Series) -> Look {
        let key = identity(self.results, series, self.figures);
        self.looks.iter().find(|(own, _)| *own == key).map_or(Look::NEUTRAL, |(_, look)| *look)
    }

    pub fn note(&self, note: impl Into<String>) {
        self.notes.borrow_mut().push(note.into());
    }

    pub fn note_missing(&self, series: &Series, missing: Missing) {
        self.note(format!("No result for {} ({}).", series.label, missing.name()));
    }

    pub fn heading(&self, measure: Measure) -> String {
        reading::heading(self.results, self.spec, measure)
    }

    pub fn read(&self, selection: &Selection, measure: Measure) -> Result<Reading<'a>, Missing> {
        Reading::in_panel(self.results, self.spec, selection, measure)
    }

    /// A point at `x`: one with no height if its trials failed, and none if they have not run.
    pub fn datum(&self, x: f64, selection: &Selection, measure: Measure) -> Option<Datum> {
        match self.read(selection, measure) {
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

    /// An empty panel with the declared titles, scales and range.
    pub fn panel(&self, x_title: &str, y_title: &str) -> Panel {
        let spec = self.spec;
        let title = |given: &Option<String>, standard: &str| given.as_deref().unwrap_or(standard).to_owned();
        Panel {
            title: spec.title.clone(),
            x: Axis { title: title(&spec.x_label, x_title), scale: spec.x_scale, ..Axis::default() },
            y: Axis {
                title: title(&spec.y_label, y_title),
                scale: spec.y_scale,
                range: spec.y_range,
                ..Axis::default()
            },
            ..Panel::default()
        }
    }

    /// Adds a series as a flat line.
    pub fn add_level(&self, panel: &mut Panel, series: &Series, measure: Measure) {
        match self.read(&series.selection, measure) {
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

    /// Overlays the published values of a measure. Training scores `beside_validation` get other markers.
    /// `place` gives the x of a label's value of the key.
    pub fn add_published(
        &self,
        panel: &mut Panel,
        measure: Measure,
        shape: Shape,
        beside_validation: bool,
        place: impl Fn(&str, Option<&Value>) -> Option<f64>,
    ) {
        let monitor = self.results.run.monitor;
        for entry in self.spec.published.iter().filter(|entry| entry.measure.or(monitor) == measure) {
            let series =
                self.spec.series.iter().chain(&self.spec.lines).find(|series| series.label == entry.label);
            let series = series.filter(|_| entry.ours.is_some());
            let baseline =
                self.baselines.iter().find(|(label, _)| *label == entry.label).map(|(_, look)| *look);
            let look =
                series.map(|series| self.look(series).published()).or(baseline).unwrap_or(Look::NEUTRAL);
            let (key, sample) = match beside_validation {
                true => ("published, training", Look::any_published().remarked()),
                false => ("published", Look::any_published()),
            };
            // Among curves, the marker tells training from validation, and the colour tells the series.
            let is_curve = self.spec.kind == PanelKind::Curves && series.is_some();
            let look =
                if is_curve || beside_validation { Look { marker: sample.marker, ..look } } else { look };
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
                _ if is_named => (key.to_owned(), Look { dash: look.dash, ..sample }),
                _ => (format!("{} ({key})", entry.label), look),
            });
            let trace = Trace::new(&entry.label, &self.heading(measure), shape, look, points);
            panel.traces.push(Trace { published: true, shift, ..trace });
        }
    }

    /// The seed that is best on validation, of a series' best settings.
    pub fn best_trial(&self, series: &Series) -> Option<&'a Trial> {
        reading::choose(self.results, &series.selection).ok()?.best_trial(self.results.run.monitor)
    }
}
