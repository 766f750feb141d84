//! Several runs in one report.

use anyhow::Result;
use itertools::Itertools;

use super::figure::{Axis, Datum, Figure, Palette, Panel, Shape, Trace};
use super::leaderboard::{self, Entry};
use super::page::Page;
use super::reading::Reading;
use super::table::{Cell, Column, Table};
use super::{Report, provenance, text, trials};
use crate::experiment::outputs::{Measure, Split};
use crate::sweep::{Folder, Results};

/// Writes a comparison of named runs into `folder`. With `is_declared`, each run's declared outputs follow it.
pub fn write(
    runs: &[(String, Results)],
    title: Option<&str>,
    is_declared: bool,
    folder: &Folder,
) -> Result<Report> {
    runs.iter().try_for_each(|(_, results)| super::require_scores(results))?;
    let mut page = Page { title: text::plain(title.unwrap_or("Runs side by side")), ..compare(runs) };
    for (number, (name, results)) in runs.iter().enumerate().filter(|_| is_declared) {
        page.take_in(super::page(results)?, number + 1, name);
    }
    page.write(folder)?;
    Ok(Report { terminal: page.to_terminal(), advice: Vec::new(), check_failed: page.has_failed() })
}

fn compare(runs: &[(String, Results)]) -> Page {
    let entries = runs.iter().flat_map(|(name, results)| leaderboard::entries(results, name)).collect_vec();
    let models = entries.iter().map(|entry| entry.model).unique().collect_vec();
    let mut page = Page {
        summary: format!(
            "{}: {}",
            text::counted(runs.len(), "run"),
            runs.iter().map(|(name, _)| name).join(", ")
        ),
        tables: vec![table(runs, &entries, &models)],
        figures: vec![figure(runs, &entries, &models)],
        ..Page::default()
    };
    if !runs.iter().map(|(_, results)| &results.run.data_fingerprint).all_equal() {
        let data = runs.iter().map(|(name, Results { run, .. })| {
            format!(
                "{name} used {} ({}, {})",
                run.data.name,
                provenance::task(run),
                provenance::abridged(&run.data_fingerprint)
            )
        });
        page.warnings.push(format!(
            "The runs' data differ, so their scores are not comparable: {}.",
            data.format("; ")
        ));
    } else if let Ok(monitor) = runs.iter().map(|(_, results)| results.run.monitor).all_equal_value() {
        page.tables.push(leaderboard::Ranking::new(&entries, monitor).table());
    } else {
        page.warnings.push(
            "The runs chose their settings by different metrics, so they are not ranked together.".to_owned(),
        );
    }
    for (name, results) in runs {
        let own = trials::warnings(results).into_iter().chain(results.run.data.notes.clone());
        page.warnings.extend(own.map(|warning| format!("{name}: {warning}")));
        page.commands.push(provenance::command(&results.run));
        page.environment.push(format!("{name}: {}", provenance::environment(&results.run)));
    }
    let distinct = runs.iter().map(|(_, results)| &results.run).unique_by(|run| &run.data_fingerprint);
    page.data = distinct.map(provenance::data).collect();
    page
}

fn find<'a>(entries: &'a [Entry<'a>], run: &str, model: &str) -> Option<&'a Entry<'a>> {
    entries.iter().find(|entry| entry.run == run && entry.model == model)
}

fn table(runs: &[(String, Results)], entries: &[Entry], models: &[&str]) -> Table {
    let of_run = |(name, results): &'_ (String, Results)| {
        [Split::Valid, Split::Test]
            .map(|split| (name.clone(), Measure::Score(split, Some(results.run.monitor))))
    };
    let measures = runs.iter().flat_map(of_run).collect_vec();
    let headings = measures
        .iter()
        .map(|(run, measure)| Column::numeric(text::capitalised(&measure.title())).under(Some(run)));
    let row = |model: &&str| {
        let cell = |(run, measure): &(String, Measure)| {
            let entry = find(entries, run, model)?;
            Some(Cell::reading(&Reading::new(entry.results, &entry.subset, *measure)))
        };
        [Cell::text(model)]
            .into_iter()
            .chain(measures.iter().map(|column| cell(column).unwrap_or_default()))
            .collect()
    };
    let columns = [Column::text("Model")].into_iter().chain(headings).collect();
    Table::new("runs", "Each model at its best settings, by run", columns, models.iter().map(row).collect())
}

/// A panel for each metric that some run monitors.
fn figure(runs: &[(String, Results)], entries: &[Entry], models: &[&str]) -> Figure {
    let looks = Palette::new(models.iter().copied()).looks(models);
    let panel = |metric| {
        let measure = Measure::Score(Split::Test, Some(metric));
        let title = text::capitalised(&measure.title());
        let names =
            runs.iter().filter(|(_, results)| results.run.monitor == metric).map(|(name, _)| name.clone());
        let mut panel = Panel { y: Axis { title: title.clone(), ..Axis::default() }, ..Panel::default() };
        panel.x.categories = names.collect();
        for (turn, (model, look)) in models.iter().zip(&looks).enumerate() {
            let datum = |(x, run): (usize, &String)| {
                let entry = find(entries, run, model)?;
                let spread = Reading::new(entry.results, &entry.subset, measure).ok()?.spread;
                Some(Datum { x: x as f64, y: Some(spread.mean), deviation: spread.deviation })
            };
            let points = panel.x.categories.iter().enumerate().filter_map(datum).collect_vec();
            if !points.is_empty() {
                let shift = 0.6 * ((turn as f64 + 0.5) / models.len() as f64 - 0.5);
                panel.traces.push(Trace {
                    shift,
                    ..Trace::new(model, &title, Shape::Points, look.without_line(), points)
                });
                panel.legend.push(((*model).to_owned(), look.without_line()));
            }
        }
        panel
    };
    let panels = runs.iter().map(|(_, results)| results.run.monitor).unique().map(panel).collect();
    Figure { name: "runs".to_owned(), title: "Test scores by run".to_owned(), panels, notes: Vec::new() }
}
