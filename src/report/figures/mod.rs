//! An experiment's figures, filled with the run's results.

mod curves;
mod diagnostics;
mod panels;
mod sweep;

use std::cell::RefCell;

use itertools::Itertools;

use super::{names, published, reading};
use crate::experiment::outputs::{Output, PanelKind};
use crate::plot::{Figure, Look, Panel};
use crate::sweep::Results;
use panels::{Plot, identity};

/// One of `figures`; `None` for a standard figure with nothing to show.
pub fn figure(results: &Results, output: &Output, figures: &[Output]) -> Option<Figure> {
    let plan = &results.run.trials;
    let series = output.series().map(|series| identity(results, series, figures)).unique().collect_vec();
    let looks = names::palette(plan.iter()).looks(&series.iter().map(|(_, model)| *model).collect_vec());
    let entries = figures.iter().flat_map(|figure| &figure.specs).flat_map(|spec| &spec.published);
    let baselines = entries.filter(|entry| entry.ours.is_none()).map(|entry| entry.label.as_str()).unique();
    let baselines =
        baselines.enumerate().map(|(at, label)| (label, Look::baseline(at, &looks))).collect_vec();
    let (looks, notes) = (series.into_iter().zip(looks).collect_vec(), RefCell::default());

    let mut panels = Vec::new();
    for spec in &output.specs {
        let plot = Plot { results, spec, figures, looks: &looks, baselines: &baselines, notes: &notes };
        let measures = spec.y.iter().map(|measure| measure.or(results.run.monitor)).unique();
        panels.extend(match spec.kind {
            PanelKind::Lines | PanelKind::Dots | PanelKind::Bars | PanelKind::Scatter => {
                measures.map(|y| sweep::panel(&plot, y)).collect()
            }
            PanelKind::Heatmap => measures.map(|y| sweep::heat_map(&plot, y)).collect(),
            PanelKind::Curves => curves::panels(&plot, &measures.collect_vec()),
            PanelKind::Roc => vec![diagnostics::roc(&plot)],
            PanelKind::Calibration => vec![diagnostics::calibration(&plot)],
            PanelKind::Attention => diagnostics::attention(&plot),
        });
    }
    if !output.declared && panels.iter().all(Panel::is_empty) {
        return None;
    }
    panels.iter_mut().for_each(|panel| name_models(results, output, panel));
    let mut data = panels.iter().flat_map(|panel| &panel.traces).flat_map(|trace| &trace.points);
    let spread = data.any(|datum| datum.deviation.is_some()).then(|| reading::spread_note(&results.run));
    let notes = output.note.iter().cloned().chain(spread).chain(notes.take()).chain(published::notes(output));
    let (name, title) = (output.name.clone(), output.title.clone());
    Some(Figure { name, title, panels, notes: notes.unique().collect() }.with_shared_ranges())
}

/// Spells models as their papers do, where the file gave no label.
fn name_models(results: &Results, output: &Output, panel: &mut Panel) {
    let legend = panel.legend.iter_mut().map(|(label, _)| label);
    for label in legend.chain(&mut panel.x.categories).chain(&mut panel.y.categories).chain(&mut panel.title)
    {
        let begins =
            |own: &str| label.strip_prefix(own).is_some_and(|rest| rest.is_empty() || rest.starts_with(" ("));
        if output.series().any(|series| !series.is_named && begins(&series.label)) {
            *label = names::shown(&results.run.trials, label);
        }
    }
}
