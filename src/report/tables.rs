//! The tables that an experiment file declares.

use itertools::Itertools;
use serde_json::Value;

use super::cells::{mark_best, series_cell};
use super::published;
use super::reading::{Reading, heading, spread_note};
use super::segments;
use super::table::{Cell, Column, Table};
use crate::experiment::outputs::{EPOCH, Measure, Output, PanelSpec, Split};
use crate::sweep::Results;
use crate::text;

/// A row for each series and a column for each value of `x`; a lone series runs down the page instead.
pub fn table(results: &Results, output: &Output) -> Table {
    if let Some(key) = &output.segments {
        return segments::table(results, output, key);
    }
    let spec = &output.specs[0];
    let baselines =
        spec.published.iter().filter(|entry| entry.ours.is_none()).map(|entry| entry.label.as_str());
    let labels =
        baselines.chain(spec.series.iter().map(|series| series.label.as_str())).unique().collect_vec();
    let mut notes = output.note.iter().cloned().collect_vec();
    let (mut columns, mut cells) = (Vec::new(), Vec::new());
    let mut add =
        |group: Option<&str>, places: &[(&str, Option<&Value>)], measure: Measure, is_contest: bool| {
            let Block { ours, published, notes: more } =
                Block::new(results, spec, places, measure, is_contest);
            columns.push(Column::numeric(heading(results, spec, measure)).under(group));
            columns.push(Column::numeric("Published").under(group));
            cells.extend([ours, published]);
            notes.extend(more);
        };

    let name_of = |label: &str| {
        let series = spec.series.iter().find(|series| series.label == label);
        series.map_or_else(|| Cell::text(label), |series| series_cell(results, series))
    };
    let (corner, names) = match (&spec.key, labels.as_slice()) {
        (Some(key), &[label]) => {
            let places = spec.at.iter().map(|at| (label, Some(at))).collect_vec();
            let is_contest = key != EPOCH;
            spec.y.iter().for_each(|&measure| add(None, &places, measure, is_contest));
            (text::in_words(key), spec.at.iter().map(|at| Cell::text(spec.label(at))).collect_vec())
        }
        (key, _) => {
            let spread = if key.is_some() { spec.at.iter().map(Some).collect() } else { vec![None] };
            for at in spread {
                let group = key.as_ref().zip(at).map(|(key, at)| match spec.labels {
                    Some(_) => spec.label(at),
                    None => format!("{} {}", text::in_words(key), spec.label(at)),
                });
                let places = labels.iter().map(|&label| (label, at)).collect_vec();
                spec.y.iter().for_each(|&measure| add(group.as_deref(), &places, measure, true));
            }
            ("Model".to_owned(), labels.iter().map(|&label| name_of(label)).collect())
        }
    };
    columns.insert(0, Column::text(corner));
    let row = |(row, name): (usize, &Cell)| {
        [name.clone()].into_iter().chain(cells.iter().map(|column| column[row].clone())).collect()
    };
    let rows = names.iter().enumerate().map(row).collect();
    let mut table = Table::new(&output.name, &output.title, columns, rows).without_empty_columns();
    if table.rows.iter().flatten().any(|cell| cell.deviation.is_some()) {
        notes.insert(usize::from(output.note.is_some()), spread_note(&results.run));
    }
    table.notes = notes.into_iter().chain(published::notes(output)).unique().collect();
    table
}

/// A column of one measure, and the published values beside it.
struct Block {
    ours: Vec<Cell>,
    published: Vec<Cell>,
    notes: Vec<String>,
}

impl Block {
    /// Each place is a series' label and a value of `x`.
    fn new(
        results: &Results,
        spec: &PanelSpec,
        places: &[(&str, Option<&Value>)],
        measure: Measure,
        is_contest: bool,
    ) -> Self {
        let read = |&(label, at): &(&str, Option<&Value>)| {
            let selection = &spec.series.iter().find(|series| series.label == label)?.selection;
            let place = spec.key.as_ref().zip(at);
            let part = place
                .map_or_else(|| selection.clone(), |(key, at)| selection.at(key, at, &results.run.trials));
            (!part.trials.is_empty()).then(|| Reading::in_panel(results, spec, &part, measure))
        };
        let readings = places.iter().map(read).collect_vec();
        let mut ours =
            readings.iter().map(|one| one.as_ref().map(Cell::reading).unwrap_or_default()).collect_vec();

        let is_contest = is_contest && measure.split().is_some_and(|split| split != Split::Train);
        let notes = if is_contest { mark_best(&mut ours, &readings) } else { Vec::new() };

        let beside = |&(label, at): &(&str, Option<&Value>)| {
            let mut entries =
                spec.published.iter().filter(|entry| entry.label == label && entry.measure == measure);
            entries.find_map(|entry| {
                let is_here = |own: &Option<Value>| {
                    own.as_ref().is_none_or(|own| spec.index(own) == at.and_then(|at| spec.index(at)))
                };
                let index = entry.values.iter().position(|(own, _)| is_here(own))?;
                let cell = published::cell(entry, entry.values[index].1);
                Some(match published::checks(results, spec, entry).get(index) {
                    Some(check) => cell.tagged(check.verdict.beside_published(), check.verdict.tone()),
                    None => cell,
                })
            })
        };
        Self {
            ours,
            published: places.iter().map(|place| beside(place).unwrap_or_default()).collect(),
            notes,
        }
    }
}
