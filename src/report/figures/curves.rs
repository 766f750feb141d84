//! Learning curves.

use itertools::Itertools;

use super::panels::Plot;
use crate::experiment::outputs::{Measure, Split};
use crate::plot::Scale;
use crate::plot::{Dash, Datum, Look, Panel, Shape, Trace};
use crate::report::reading;
use crate::report::stats::Spread;
use crate::sweep::choice::Point;
use crate::text;

/// A panel for each metric. Its training and validation curves share it.
pub fn panels(plot: &Plot, measures: &[Measure]) -> Vec<Panel> {
    let of_metric =
        |metric| measures.iter().copied().filter(|measure| measure.metric() == metric).collect_vec();
    measures
        .iter()
        .map(|measure| measure.metric())
        .unique()
        .map(|metric| panel(plot, &of_metric(metric)))
        .collect()
}

fn panel(plot: &Plot, measures: &[Measure]) -> Panel {
    let (spec, has_both) = (plot.spec, measures.len() > 1);
    let y_title = match measures[0].metric().filter(|_| has_both) {
        Some(metric) => text::capitalised(&metric.title()),
        None => plot.heading(measures[0]),
    };
    let x_title = spec.cost.map_or("Epoch".to_owned(), |cost| text::capitalised(&cost.title()));
    let mut panel = plot.panel(&x_title, &y_title);
    panel.x.scale.get_or_insert(Scale::Linear);
    // The untrained model's score would squeeze the rest into a corner, so it is drawn only on request.
    let mut published =
        spec.published.iter().flat_map(|entry| &entry.values).filter_map(|(at, _)| at.as_ref());
    let from_start = spec.at.iter().chain(&mut published).any(|epoch| epoch.as_f64() == Some(0.0));

    for series in &spec.series {
        let point = match reading::choose(plot.results, &series.selection) {
            Ok(point) => point,
            Err(missing) => {
                plot.note_missing(series, missing);
                continue;
            }
        };
        let look = if has_both { plot.look(series).dashed(Dash::Solid) } else { plot.look(series) };
        for &measure in measures {
            let is_dashed = has_both && measure.split() == Some(Split::Train);
            let look = if is_dashed { look.dashed(Dash::Dashed) } else { look };
            let points = mean_curve(plot, &point, measure, from_start);
            panel.traces.push(Trace::new(&series.label, &plot.heading(measure), Shape::Curve, look, points));
        }
        panel.legend.push((series.label.clone(), look));
        if series.selection.trials.len() > point.trials.len() {
            plot.note("Each curve is at the settings that are best on validation.");
        }
    }
    let valid = measures.iter().find(|measure| measure.split() == Some(Split::Valid)).unwrap_or(&measures[0]);
    spec.lines.iter().for_each(|series| plot.add_level(&mut panel, series, *valid));
    if has_both {
        let keys = [(Split::Valid, Dash::Solid), (Split::Train, Dash::Dashed)];
        panel.legend.extend(keys.map(|(split, dash)| (split.title().to_owned(), Look::NEUTRAL.dashed(dash))));
    }
    for &measure in measures {
        let is_second = has_both && measure.split() == Some(Split::Train);
        plot.add_published(&mut panel, measure, Shape::Points, is_second, |_, at| {
            at?.as_f64().filter(|_| spec.cost.is_none())
        });
    }
    panel
}

/// The mean over seeds. One that has stopped keeps its last value, since a mean over the others would jump.
fn mean_curve(plot: &Plot, point: &Point, measure: Measure, from_start: bool) -> Vec<Datum> {
    let curves = point.trials.iter().filter_map(|trial| Some(&trial.ok()?.curve)).collect_vec();
    if !curves.iter().map(|curve| curve.len()).all_equal() {
        plot.note("A seed that stopped early keeps its last value in the mean.");
    }
    let Some(longest) = curves.iter().max_by_key(|curve| curve.len()) else { return Vec::new() };
    let datum = |step: usize| {
        let over_seeds = |measure| {
            let values =
                curves.iter().map(|curve| reading::on_curve(curve.get(step).or(curve.last())?, measure));
            Spread::of(&values.collect::<Option<Vec<_>>>()?)
        };
        let x = plot.spec.cost.map_or(Some(longest[step].epoch), |cost| Some(over_seeds(cost)?.mean))?;
        over_seeds(measure).map(|spread| Datum { x, y: Some(spread.mean), deviation: spread.deviation })
    };
    let steps = longest.len();
    (usize::from(!from_start && steps > 2)..steps).filter_map(datum).collect()
}
