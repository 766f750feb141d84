//! What the cells of declared tables have in common.

use super::comparison::{Contest, Standing};
use super::reading::{Missing, Reading};
use super::table::{BOLD_MARKS, Cell};
use crate::experiment::outputs::Series;
use crate::sweep::Results;

pub fn series_cell(results: &Results, series: &Series) -> Cell {
    if series.is_named { Cell::text(&series.label) } else { Cell::model(&results.run.trials, &series.label) }
}

/// Makes the best of a column bold, and those tied with it. Returns notes on how they were tested.
pub fn mark_best(cells: &mut [Cell], readings: &[Option<Result<Reading, Missing>>]) -> Vec<String> {
    let found =
        readings.iter().enumerate().filter_map(|(row, one)| Some((row, one.as_ref()?.as_ref().ok()?)));
    let (rows, rivals): (Vec<usize>, Vec<&Reading>) = found.unzip();
    if rivals.len() < 2 {
        return Vec::new();
    }
    let contest = Contest::against_best(&rivals);
    for (row, standing) in rows.into_iter().zip(contest.standings) {
        cells[row].bold = matches!(standing, Standing::Best | Standing::Tie(_));
    }
    let key = format!("{BOLD_MARKS} our best result in a column, and those tied with it.");
    [key].into_iter().chain(contest.notes).collect()
}
