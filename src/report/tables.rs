//! The tables that an experiment file declares.

use itertools::Itertools;
use serde_json::Value;

use super::comparison::{Contest, Standing};
use super::reading::Reading;
use super::table::{BOLD_MARKS, Cell, Column, Table};
use super::{published, text};
use crate::experiment::outputs::{EPOCH, Measure, Output, Split, View};
use crate::sweep::Results;

/// A row for each series and a column for each value of `x`; a lone series runs down the page instead.
pub fn table(results: &Results, output: &Output) -> Table {
    let view = &output.views[0];
    let baselines =
        view.published.iter().filter(|entry| entry.ours.is_none()).map(|entry| entry.label.as_str());
    let labels =
        baselines.chain(view.series.iter().map(|series| series.label.as_str())).unique().collect_vec();
    let mut notes = output.note.iter().cloned().collect_vec();
    let (mut columns, mut cells) = (Vec::new(), Vec::new());
    let mut add =
        |group: Option<&str>, places: &[(&str, Option<&Value>)], measure: Measure, is_contest: bool| {
            let Block { ours, published, notes: more } =
                Block::new(results, view, places, measure, is_contest);
            columns.push(Column::numeric(heading(results, view, measure)).under(group));
            columns.push(Column::numeric("Published").under(group));
            cells.extend([ours, published]);
            notes.extend(more);
        };

    let (corner, names) = match (&view.key, labels.as_slice()) {
        (Some(key), &[label]) => {
            let places = view.at.iter().map(|at| (label, Some(at))).collect_vec();
            let is_contest = key != EPOCH;
            view.y.iter().for_each(|&measure| add(None, &places, measure, is_contest));
            (text::in_words(key), view.at.iter().map(|at| view.label(at)).collect_vec())
        }
        (key, _) => {
            let spread = if key.is_some() { view.at.iter().map(Some).collect() } else { vec![None] };
            for at in spread {
                let group = key.as_ref().zip(at).map(|(key, at)| match view.labels {
                    Some(_) => view.label(at),
                    None => format!("{} {}", text::in_words(key), view.label(at)),
                });
                let places = labels.iter().map(|&label| (label, at)).collect_vec();
                view.y.iter().for_each(|&measure| add(group.as_deref(), &places, measure, true));
            }
            ("Model".to_owned(), labels.iter().map(|&label| label.to_owned()).collect())
        }
    };
    columns.insert(0, Column::text(corner));
    let row = |(row, name): (usize, &String)| {
        [Cell::text(name)].into_iter().chain(cells.iter().map(|column| column[row].clone())).collect()
    };
    let rows = names.iter().enumerate().map(row).collect();
    let mut table = Table::new(&output.name, &output.title, columns, rows).without_empty_columns();
    if table.rows.iter().flatten().any(|cell| cell.deviation.is_some()) {
        notes.insert(usize::from(output.note.is_some()), "Mean ± standard deviation over seeds.".to_owned());
    }
    table.notes = notes.into_iter().chain(published::notes(output)).unique().collect();
    table
}

/// What a view shows of a measure.
pub fn quantity(results: &Results, view: &View, measure: Measure) -> String {
    let title = measure.or(results.run.monitor).title();
    match &view.relative_to {
        Some(base) => format!("{} (× {})", title.trim_end_matches(" (s)"), base.label),
        None => title,
    }
}

/// The same, at the head of a column or on an axis.
pub fn heading(results: &Results, view: &View, measure: Measure) -> String {
    text::capitalised(&quantity(results, view, measure))
}

/// A column of one measure, and the published values beside it.
struct Block {
    ours: Vec<Cell>,
    published: Vec<Cell>,
    notes: Vec<String>,
}

impl Block {
    /// Each place is a series' label and a value of the view's key.
    fn new(
        results: &Results,
        view: &View,
        places: &[(&str, Option<&Value>)],
        measure: Measure,
        is_contest: bool,
    ) -> Self {
        let read = |&(label, at): &(&str, Option<&Value>)| {
            let subset = &view.series.iter().find(|series| series.label == label)?.subset;
            let place = view.key.as_ref().zip(at);
            let part =
                place.map_or_else(|| subset.clone(), |(key, at)| subset.at(key, at, &results.run.trials));
            (!part.trials.is_empty()).then(|| Reading::in_view(results, view, &part, measure))
        };
        let readings = places.iter().map(read).collect_vec();
        let mut ours =
            readings.iter().map(|one| one.as_ref().map(Cell::reading).unwrap_or_default()).collect_vec();

        let mut notes = Vec::new();
        let (rows, rivals): (Vec<usize>, Vec<&Reading>) = readings
            .iter()
            .enumerate()
            .filter_map(|(row, one)| Some((row, one.as_ref()?.as_ref().ok()?)))
            .unzip();
        let is_contest =
            is_contest && rivals.len() > 1 && measure.split().is_some_and(|split| split != Split::Train);
        if is_contest {
            let contest = Contest::against_best(&rivals);
            for (row, standing) in rows.into_iter().zip(contest.standings) {
                ours[row].bold = matches!(standing, Standing::Best | Standing::Tie(_));
            }
            notes.push(format!("{BOLD_MARKS} our best result in a column, and those tied with it."));
            notes.extend(contest.notes);
        }

        let beside = |&(label, at): &(&str, Option<&Value>)| {
            let mut entries =
                view.published.iter().filter(|entry| entry.label == label && entry.measure == measure);
            entries.find_map(|entry| {
                let is_here = |own: &Option<Value>| {
                    own.as_ref().is_none_or(|own| view.place(own) == at.and_then(|at| view.place(at)))
                };
                let index = entry.values.iter().position(|(own, _)| is_here(own))?;
                let cell = published::cell(entry, entry.values[index].1);
                Some(match published::checks(results, view, entry).get(index) {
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
