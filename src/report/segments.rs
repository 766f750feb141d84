//! A declared table of test scores by segment.

use itertools::Itertools;

use super::cells::{mark_best, series_cell};
use super::reading::{self, Missing, Reading};
use super::table::{Cell, Column, Table};
use crate::experiment::outputs::{Output, Series};
use crate::sweep::{Results, Segment};
use crate::text;

/// A row for each series, and a column for each segment and measure. `key` is the table's `segments`.
pub fn table(results: &Results, output: &Output, key: &str) -> Table {
    let (run, spec) = (&results.run, &output.specs[0]);
    let rows = spec.series.iter().map(|series| vec![series_cell(results, series)]).collect();
    let mut table = Table::new(&output.name, &output.title, vec![Column::text("Model")], rows);
    let mut notes = output.note.iter().cloned().collect_vec();
    let names = run.segments.get(key).map_or(&[][..], Vec::as_slice);
    if names.is_empty() {
        notes.push(
            "These segments were not stored; run the experiment again, which trains nothing twice.".into(),
        );
    }
    for (name, code) in names.iter().zip(0..) {
        let segment = Segment { key, code };
        let folds = (0..run.test_folds()).filter_map(|fold| results.test_rows_in(fold, Some(segment)).ok());
        let size: usize = folds.map(|rows| rows.count()).sum();
        let group = format!("{name} ({})", text::counted(size, "row"));
        for &measure in spec.y.iter().filter(|_| size > 0) {
            let read =
                |series: &Series| Reading::in_segment(results, &series.selection, measure, Some(segment));
            let readings = spec.series.iter().map(|series| Some(read(series))).collect_vec();
            let cell = |reading: &Result<Reading, Missing>| match reading {
                Err(Missing::NoSuchMetric) => Cell::text("–"),
                other => Cell::reading(other),
            };
            let mut cells = readings.iter().flatten().map(cell).collect_vec();
            notes.extend(mark_best(&mut cells, &readings));
            table.columns.push(Column::numeric(reading::heading(results, spec, measure)).under(Some(&group)));
            table.rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
        }
    }
    let has_spread = table.rows.iter().flatten().any(|cell| cell.deviation.is_some());
    let first = format!("Test rows by {key}. Settings are chosen on all validation rows.");
    table.notes = [first]
        .into_iter()
        .chain(has_spread.then(|| reading::spread_note(run)))
        .chain(notes)
        .unique()
        .collect();
    table
}
