//! What a model loses without a column, or with fewer training rows.

use itertools::Itertools;

use super::comparison::{Contest, Standing};
use super::reading::{self, Reading};
use super::table::{Cell, Column, Table};
use super::{leaderboard, trials};
use crate::experiment::outputs::{Measure, Selection, Split};
use crate::experiment::{DATA_KEYS, PlannedTrial};
use crate::sweep::Results;
use crate::text;

pub const NAME: &str = "differences";

/// Each model's test score at each value of the data keys that it sweeps, against that on the most data.
pub fn table(results: &Results) -> Option<Table> {
    let run = &results.run;
    let is_swept = |key: &&str| run.trials.iter().any(|plan| plan.swept.contains_key(*key));
    let keys = DATA_KEYS.into_iter().filter(is_swept).collect_vec();
    let measure = Measure::Score(Split::Test, Some(run.monitor));
    let mut table =
        Table::new(NAME, "Against the model with all the data", vec![Column::text("Model")], Vec::new());
    table.columns.extend(keys.iter().map(|key| Column::text(text::in_words(key))));
    table.columns.extend([text::capitalised(&measure.title()), "Difference".into()].map(Column::numeric));
    table.columns.push(Column::text("Verdict"));

    for entry in leaderboard::entries(results, "") {
        let values = |plan: &PlannedTrial| {
            keys.iter().map(|key| plan.settings.get(*key).map(trials::value)).collect_vec()
        };
        let parts =
            entry.selection.trials.iter().copied().into_group_map_by(|&index| values(&run.trials[index]));
        let order = |trials: &[usize]| (run.trials[trials[0]].data_left_out(), trials[0]);
        let parts = parts.into_iter().sorted_by_key(|(_, trials)| order(trials)).collect_vec();
        let read = |trials: &Vec<usize>| Reading::new(results, &Selection::of(trials.clone()), measure);
        let readings = parts.iter().map(|(_, trials)| read(trials)).collect_vec();
        let [Ok(whole), _, ..] = &readings[..] else { continue };
        let contest = Contest::against_first(&readings.iter().flatten().collect_vec());
        let mut standings = contest.standings.iter();
        for ((values, _), reading) in parts.iter().zip(&readings) {
            let mut row = vec![Cell::model(&run.trials, entry.model)];
            row.extend(values.iter().map(|value| Cell::text(value.as_deref().unwrap_or_default())));
            row.push(Cell::reading(reading));
            if let Ok(own) = reading
                && let Some(&standing) = standings.next().filter(|standing| **standing != Standing::Best)
            {
                let difference = Cell::number(own.spread.mean - whole.spread.mean, whole.places());
                let sign = if difference.text.starts_with('-') { "" } else { "+" };
                row.push(Cell { text: format!("{sign}{}", difference.text), ..difference });
                row.push(leaderboard::verdict(standing, "better", contest.too_few.as_deref()));
            }
            row.resize(table.columns.len(), Cell::default());
            table.rows.push(row);
        }
        table.notes.extend(contest.notes);
    }
    let has_spread = table.rows.iter().flatten().any(|cell| cell.deviation.is_some());
    let first = ["Each row is paired with its model's first on the same test rows. Other settings are chosen on validation.".to_owned()];
    table.notes = first
        .into_iter()
        .chain(has_spread.then(|| reading::spread_note(run)))
        .chain(table.notes)
        .unique()
        .collect();
    (!table.rows.is_empty()).then_some(table)
}
