//! Each model at its best settings, ranked on validation and tested against the first on test rows.

use itertools::Itertools;

use super::comparison::{Contest, Standing};
use super::reading::Reading;
use super::table::{BOLD_MARKS, Cell, Column, Form, Table, Tone};
use super::{text, trials};
use crate::data::Task;
use crate::experiment::outputs::{Measure, Split, Subset};
use crate::sweep::Results;
use crate::train::Metric;

/// One model of one run.
pub struct Entry<'a> {
    pub results: &'a Results,
    /// Names the run, where there are several.
    pub run: &'a str,
    pub model: &'a str,
    pub subset: Subset,
}

/// A run's models, without the FM starts that repro added.
pub fn entries<'a>(results: &'a Results, run: &'a str) -> Vec<Entry<'a>> {
    let plan = &results.run.trials;
    let models = plan.iter().filter(|trial| !trial.automatic).map(|trial| trial.model.as_str()).unique();
    models.map(|model| Entry { results, run, model, subset: Subset::of_model(model, plan) }).collect()
}

/// The entries must share their data.
pub fn table(entries: &[Entry], monitor: Metric) -> Table {
    let read =
        |entry: &'_ Entry<'_>, measure| Cell::reading(&Reading::new(entry.results, &entry.subset, measure));
    let [valid, test] = [Split::Valid, Split::Test].map(|split| Measure::Score(split, Some(monitor)));
    let cost =
        |entry: &&Entry| Reading::new(entry.results, &entry.subset, valid).map_or(f64::MAX, |r| r.cost());
    let ranked = entries.iter().map(|entry| (cost(&entry), entry)).sorted_by(|a, b| a.0.total_cmp(&b.0));
    let ranked =
        ranked.map(|(_, entry)| (entry, Reading::new(entry.results, &entry.subset, test))).collect_vec();
    let contest =
        Contest::against_first(&ranked.iter().filter_map(|(_, test)| test.as_ref().ok()).collect_vec());
    let mut standings = contest.standings.into_iter();

    let is_binary = entries.iter().any(|entry| entry.results.run.schema.task == Task::Binary);
    let usual = [if is_binary { Metric::Logloss } else { Metric::Rmse }, Metric::Auc, Metric::Gauc];
    let others =
        usual.into_iter().filter(|&metric| metric != monitor).map(|m| Measure::Score(Split::Test, Some(m)));
    let others = others.collect_vec();

    let heading = |measure: &Measure| Column::numeric(text::capitalised(&measure.title()));
    let mut columns = vec![Column::text("Run"), Column::text("Model"), heading(&valid), heading(&test)];
    columns.push(Column::text("Against the best").omitted_from(Form::Latex));
    let minor =
        others.iter().map(heading).chain(["Seeds", "Parameters", "Training (s)"].map(Column::numeric));
    columns.extend(minor.map(|column| column.omitted_from(Form::NarrowTerminal)));
    columns.push(Column::text("Chosen settings").omitted_from(Form::Latex));

    let mut rows = Vec::new();
    for (entry, test) in &ranked {
        let mut row = vec![Cell::text(entry.run), Cell::text(entry.model), read(entry, valid)];
        if let Ok(reading) = test {
            let standing = standings.next().unwrap_or(Standing::Untested);
            let bold = matches!(standing, Standing::Best | Standing::Tie(_) | Standing::Better(_));
            row.extend([
                Cell { bold, ..Cell::reading(test) },
                describe(standing, contest.too_few.as_deref()),
            ]);
            let if_there = |cell: Cell| if cell.number.is_some() { cell } else { Cell::default() };
            row.extend(others.iter().map(|&measure| if_there(read(entry, measure))));
            row.push(Cell::number(reading.spread.count as f64, 0));
            row.extend(
                [Measure::Parameters, Measure::TotalSeconds]
                    .map(|cost| read(entry, cost).without_deviation()),
            );
            row.push(Cell::text(trials::point(&reading.point.trials[0].plan)));
        }
        row.resize(columns.len(), Cell::default());
        rows.push(row);
    }
    let mut table = Table::new("leaderboard", "Leaderboard", columns, rows).without_empty_columns();
    let has_seeds = table.rows.iter().flatten().any(|cell| cell.deviation.is_some());
    table.notes.push(format!("Settings are chosen, and models ranked, by mean {}.", valid.title()));
    table.notes.extend(has_seeds.then(|| "Mean ± standard deviation over seeds.".to_owned()));
    table.notes.push(format!("{BOLD_MARKS} the best model, and those that are no worse on the test rows."));
    table.notes.extend(contest.notes);
    table
}

fn describe(standing: Standing, too_few: Option<&str>) -> Cell {
    let tested =
        |word: &str, p: f64, tone| Cell::default().tagged(&format!("{word}, {}", text::p_value(p)), tone);
    match standing {
        Standing::Best => Cell::default().tagged("best", Tone::Good),
        Standing::Tie(p) => tested("tie", p, Tone::Good),
        Standing::Worse(p) => tested("worse", p, Tone::Neutral),
        Standing::Better(p) => tested("better on test", p, Tone::Good),
        Standing::Untested => Cell::default().tagged(too_few.unwrap_or("not tested"), Tone::Neutral),
    }
}
