//! Bi-Interaction over all pairs, O(n²k), against the O(nk) identity. It checks that all forms agree, times
//! them, and draws the times with their fitted slopes into results/benchmarks/.

mod forms;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use criterion::{Criterion, SamplingMode};
use forms::{Case, Form};
use itertools::{Itertools, iproduct};
use repro::plot::Scale;
use repro::plot::{self, Axis, Datum, Figure, Palette, Panel, Shape, Trace};

const COUNTS: [usize; 8] = [2, 4, 8, 16, 32, 64, 128, 256];
const SIZES: [usize; 3] = [16, 64, 256];
const PASSES: [(&str, bool); 2] = [("forward", false), ("forward and backward", true)];
/// Below this n, the costs per row hide the growth.
const FIT_FROM: f64 = 16.0;

fn name(form: Form, with_backward: bool, k: usize, n: usize) -> String {
    format!("{form:?}_{}_k{k}_n{n}", if with_backward { "backward" } else { "forward" })
}

fn check_agreement(n: usize, k: usize) {
    let expected = Case::new(n, k).results(Form::LoopPairs);
    for form in Form::ALL {
        for (actual, expected) in Case::new(n, k).results(form).iter().zip(&expected) {
            let limit = 1e-3 * expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
            assert!(
                actual.iter().zip_eq(expected).all(|(a, b)| (a - b).abs() <= limit),
                "{form:?} differs at n {n}, k {k}"
            );
        }
    }
}

/// The least-squares slope of log y against log x.
fn slope(points: &[Datum]) -> f64 {
    let logs = points
        .iter()
        .filter(|point| point.x >= FIT_FROM)
        .filter_map(|point| Some((point.x.ln(), point.y?.ln())))
        .collect_vec();
    let mean = logs.iter().map(|(x, _)| x).sum::<f64>() / logs.len() as f64;
    logs.iter().map(|(x, y)| (x - mean) * y).sum::<f64>()
        / logs.iter().map(|(x, _)| (x - mean).powi(2)).sum::<f64>()
}

fn panel(estimates: &Path, (pass, with_backward): (&str, bool), k: usize) -> Result<Panel> {
    let axis = |title: &str| Axis { title: title.into(), scale: Some(Scale::Log), ..Axis::default() };
    let x = Axis { marks: COUNTS.map(|n| n as f64).into(), ..axis("features in a row, n") };
    let mut panel = Panel {
        title: Some(format!("k = {k}, {pass}")),
        x,
        y: axis("microseconds per row"),
        ..Panel::default()
    };
    let titles = Form::ALL.map(Form::title);
    for (form, look) in
        Form::ALL.into_iter().zip(Palette::new(titles.map(|title| (title, None))).looks(&titles))
    {
        let point = |n: usize| {
            let path = estimates
                .join("bi_interaction")
                .join(name(form, with_backward, k, n))
                .join("new/estimates.json");
            let estimate: serde_json::Value = serde_json::from_slice(&std::fs::read(path)?)?;
            Ok((
                n as f64,
                estimate["median"]["point_estimate"].as_f64().context("no median")?
                    / 1e3
                    / Case::new(n, k).rows as f64,
            ))
        };
        let points = COUNTS.into_iter().map(point).collect::<Result<Vec<_>>>()?;
        let points = points.iter().map(|&(x, y)| Datum::at(x, y)).collect_vec();
        println!("k {k}, {pass}, {}: slope {:.2}", form.title(), slope(&points));
        panel.traces.push(Trace::new(form.title(), "microseconds per row", Shape::Line, look, points));
    }
    Ok(panel)
}

fn main() -> Result<()> {
    let estimates = Path::new(env!("CARGO_TARGET_TMPDIR")).join("criterion");
    let quick = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(30))
        .measurement_time(Duration::from_millis(150));
    let mut criterion = quick.output_directory(&estimates).configure_from_args();
    let (mut group, mut timed) =
        (criterion.benchmark_group("bi_interaction"), std::collections::HashSet::new());
    group.sampling_mode(SamplingMode::Flat);
    for (k, n) in iproduct!(SIZES, COUNTS) {
        check_agreement(n, k);
        let mut case = Case::new(n, k);
        for ((_, with_backward), form) in iproduct!(PASSES, Form::ALL) {
            group.bench_function(name(form, with_backward, k, n), |bencher| {
                timed.insert(name(form, with_backward, k, n));
                bencher.iter(|| case.run(form, with_backward));
            });
        }
    }
    group.finish();
    // A filtered run would mix its times with older ones.
    if timed.len() < SIZES.len() * COUNTS.len() * PASSES.len() * Form::ALL.len() {
        return Ok(());
    }
    let mut panels: Vec<Panel> =
        iproduct!(PASSES, SIZES).map(|(pass, k)| panel(&estimates, pass, k)).try_collect()?;
    let entry = |(place, trace): (usize, &Trace)| {
        let slopes = panels.iter().map(|panel| slope(&panel.traces[place].points));
        let (low, high) = slopes.minmax().into_option().unwrap_or_default();
        (format!("{}: slope {low:.2} to {high:.2}", trace.label), trace.look)
    };
    panels[0].legend = panels[0].traces.iter().enumerate().map(entry).collect();
    let figure = Figure {
        name: "bi_interaction".into(),
        title: "Bi-Interaction pooling".into(),
        panels,
        notes: Vec::new(),
    }
    .with_shared_ranges();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("results/benchmarks/bi_interaction.svg");
    repro::files::write(&path, plot::svg(&figure.title, &figure.panels)?.as_bytes())?;
    repro::files::write(&path.with_extension("csv"), &repro::report::points::to_csv(&figure)?)?;
    println!("Figure: {}", path.display());
    Ok(())
}
