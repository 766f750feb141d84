//! What a model does beyond its score: its ROC curve, its calibration, and its attention.

use itertools::Itertools;
use rayon::prelude::*;

use super::panels::Plot;
use crate::data::Task;
use crate::experiment::outputs::Series;
use crate::plot::Scale;
use crate::plot::{Dash, Datum, Heat, Look, Panel, Shape, Trace};
use crate::report::reading;
use crate::report::stats::Spread;
use crate::sweep::Trial;
use crate::text;
use crate::train::Metric;
use crate::train::metrics::{Targets, ascending, prediction};

/// An ROC curve keeps a point whenever it has moved this far.
const ROC_STEP: f64 = 0.005;
const CALIBRATION_BINS: f64 = 10.0;

pub fn roc(plot: &Plot) -> Panel {
    let mut panel = plot.panel("False positive rate", "True positive rate");
    add_test_curves(plot, &mut panel, Shape::Curve, roc_curve);
    panel
}

pub fn calibration(plot: &Plot) -> Panel {
    let mut panel = plot.panel("Predicted probability", "Observed rate");
    add_test_curves(plot, &mut panel, Shape::Line, calibration_curve);
    plot.note(format!("Each point is one of {CALIBRATION_BINS} equal shares of the rows."));
    panel
}

/// Adds each series' curve over the test rows, and the diagonal.
fn add_test_curves(
    plot: &Plot,
    panel: &mut Panel,
    shape: Shape,
    curve: fn(Targets, &[f32]) -> Option<Vec<Datum>>,
) {
    let results = plot.results;
    if results.test_rows(0).is_err() {
        return plot.note("The test rows were not kept.");
    }
    let of_trial = |trial: Option<&Trial>| {
        curve(results.test_rows(trial?.plan.fold).ok()?.targets(), &results.test_scores(trial?).ok()?)
    };
    let trials = plot.spec.series.iter().map(|series| plot.best_trial(series)).collect_vec();
    let curves: Vec<_> = trials.into_par_iter().map(of_trial).collect();
    for (series, points) in plot.spec.series.iter().zip(curves) {
        let Some(points) = points else {
            plot.note(format!("No curve for {}, which needs two classes and its test scores.", series.label));
            continue;
        };
        panel.traces.push(Trace::new(&series.label, &panel.y.title, shape, plot.look(series), points));
        let auc = plot.best_trial(series).and_then(|trial| trial.ok()?.test.get(&Metric::Auc));
        let auc =
            auc.filter(|_| shape == Shape::Curve).map(|auc| format!(" (AUC {auc:.4})")).unwrap_or_default();
        panel.legend.push((format!("{}{auc}", series.label), plot.look(series)));
    }
    let data = panel.traces.iter().flat_map(|trace| &trace.points);
    if let Some((low, high)) = data.flat_map(|datum| [datum.x, datum.y.unwrap_or(0.0)]).minmax().into_option()
    {
        let (look, ends) =
            (Look { hollow: true, ..Look::NEUTRAL }, vec![Datum::at(low, low), Datum::at(high, high)]);
        panel.traces.insert(0, Trace::new("", "", Shape::Guide, look.dashed(Dash::Dashed), ends));
    }
    panel.x.scale.get_or_insert(Scale::Linear);
    panel.y.scale.get_or_insert(Scale::Linear);
    plot.note("On the test rows, for each model's best seed on validation.");
}

fn roc_curve(targets: Targets, scores: &[f32]) -> Option<Vec<Datum>> {
    let positive = targets.positive_label()?;
    let class = |row: usize| usize::from(targets.labels[row] == positive);
    let mut total = [0.0; 2];
    (0..scores.len()).for_each(|row| total[class(row)] += targets.weight(row));
    let (mut points, mut rates, mut last) = (vec![Datum::at(0.0, 0.0)], [0.0; 2], 0.0);
    for tied in ascending(scores).chunk_by(|&a, &b| scores[a as usize] == scores[b as usize]).rev() {
        for row in tied.iter().map(|&row| row as usize) {
            rates[class(row)] += targets.weight(row) / total[class(row)];
        }
        if rates[0] + rates[1] - last >= ROC_STEP {
            last = rates[0] + rates[1];
            points.push(Datum::at(rates[0].min(1.0), rates[1].min(1.0)));
        }
    }
    points.push(Datum::at(1.0, 1.0));
    Some(points)
}

fn calibration_curve(targets: Targets, scores: &[f32]) -> Option<Vec<Datum>> {
    if targets.task != Task::Binary {
        return None;
    }
    let total: f64 = (0..scores.len()).map(|row| targets.weight(row)).sum();
    let (mut bins, mut before) = ([[0.0; 3]; CALIBRATION_BINS as usize], 0.0);
    // Equal scores share a bin, or the rows' order would decide its rate.
    for tied in ascending(scores).chunk_by(|&a, &b| scores[a as usize] == scores[b as usize]) {
        let bin = &mut bins[(CALIBRATION_BINS * before / total).min(CALIBRATION_BINS - 1.0) as usize];
        for row in tied.iter().map(|&row| row as usize) {
            let terms = [1.0, prediction(Task::Binary, scores[row], None), targets.labels[row]];
            bin.iter_mut().zip(terms).for_each(|(sum, term)| *sum += targets.weight(row) * f64::from(term));
            before += targets.weight(row);
        }
    }
    let filled = bins.into_iter().filter(|[weight, ..]| *weight > 0.0);
    Some(
        filled
            .map(|[weight, predicted, observed]| Datum::at(predicted / weight, observed / weight))
            .collect(),
    )
}

/// A triangle of field pairs for each series that has attention.
pub fn attention(plot: &Plot) -> Vec<Panel> {
    let of_series = |series: &Series| {
        let point = reading::choose(plot.results, &series.selection).ok()?;
        let pairs = point
            .trials
            .iter()
            .filter_map(|trial| trial.ok())
            .flat_map(|outcome| &outcome.attention)
            .collect_vec();
        let columns = pairs.iter().map(|pair| &pair.fields.0).unique().collect_vec();
        let rows = pairs.iter().map(|pair| &pair.fields.1).unique().collect_vec();
        let weights =
            pairs.iter().map(|pair| ((&pair.fields.0, &pair.fields.1), pair.weight)).into_group_map();
        let row = |second: &&String| {
            let datum = |(x, first): (usize, &&String)| {
                let spread = Spread::of(weights.get(&(*first, *second))?)?;
                Some(Datum { x: x as f64, y: Some(spread.mean), deviation: spread.deviation })
            };
            columns.iter().enumerate().filter_map(datum).collect_vec()
        };
        let places = text::places(pairs.iter().map(|pair| pair.weight).reduce(f64::max)?, 2).max(3);
        let mut panel = plot.panel("", "");
        panel.title = Some(plot.spec.title.iter().chain([&series.label]).join(", "));
        panel.heat =
            Some(Heat { measure: "Mean attention".to_owned(), rows: rows.iter().map(row).collect(), places });
        panel.x.categories = columns.into_iter().cloned().collect();
        panel.y.categories = rows.into_iter().cloned().collect();
        Some(panel)
    };
    let panels = plot.spec.series.iter().filter_map(of_series).collect_vec();
    plot.note(match panels.is_empty() {
        true => "No finished model has attention over named fields.",
        false => "The mean over validation rows and seeds.",
    });
    if panels.is_empty() { vec![plot.panel("", "")] } else { panels }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LABELS: [f32; 6] = [0.0, 1.0, 0.0, 1.0, 1.0, 0.0];

    fn targets(weights: Option<&[f32]>) -> Targets<'_> {
        Targets { task: Task::Binary, labels: &LABELS, weights, groups: None }
    }

    #[test]
    fn the_area_under_the_roc_curve_is_the_auc() {
        let (scores, targets) =
            ([-1.0, 0.5, 0.5, 2.0, -0.5, 0.0], targets(Some(&[1.0, 2.0, 1.0, 1.0, 3.0, 2.0])));
        let points = roc_curve(targets, &scores).unwrap();
        let area: f64 =
            points.array_windows().map(|[a, b]| (b.x - a.x) * (a.y.unwrap() + b.y.unwrap()) / 2.0).sum();
        assert!((area - targets.auc(&scores, &ascending(&scores), 1.0)).abs() < 1e-12);
    }

    #[test]
    fn a_constant_at_the_base_rate_is_one_point_on_the_diagonal() {
        assert_eq!(calibration_curve(targets(None), &[0.0; 6]).unwrap(), [Datum::at(0.5, 0.5)]);
    }
}
