//! One table and one figure over several runs: a paper's main result.

use itertools::Itertools;

use super::comparison::{Contest, Standing};
use super::leaderboard::Entry;
use super::names;
use super::reading::{self, Missing, Reading};
use super::stats::ALPHA;
use super::table::{BOLD_MARKS, Cell, Column, Mark, Table, UNDERLINE_MARKS};
use crate::experiment::outputs::{Measure, Split};
use crate::plot::{Axis, Datum, Figure, Panel, Shape, Trace};
use crate::sweep::Results;
use crate::text;

const NAME: &str = "runs";

pub struct Across<'a> {
    pub runs: &'a [(String, Results)],
    pub entries: &'a [Entry<'a>],
    /// Empty for each run's validation and test score.
    pub measures: &'a [Measure],
    /// The model that the others are tested against.
    pub against: Option<&'a str>,
}

type Readings<'a> = Vec<Option<Result<Reading<'a>, Missing>>>;

impl<'a> Across<'a> {
    /// Each model's entry in the first run that has it.
    fn models(&self) -> Vec<&'a Entry<'a>> {
        self.entries.iter().unique_by(|entry| entry.model).collect()
    }

    fn measures_of(&self, results: &Results) -> Vec<Measure> {
        let usual = [Split::Valid, Split::Test].map(|split| Measure::Score(split, None));
        let asked = if self.measures.is_empty() { &usual } else { self.measures };
        let own = asked.iter().map(|measure| measure.or(results.run.monitor));
        own.filter(|measure| {
            measure.applies_to(Some(results.run.schema.task), results.run.schema.is_ranking())
        })
        .unique()
        .collect()
    }

    /// For each model, unless the run lacks it or the measure.
    fn read(&self, run: &str, measure: Measure) -> Readings<'a> {
        let read = |model: &Entry| {
            let entry = self.entries.iter().find(|entry| entry.run == run && entry.model == model.model)?;
            let reading = Reading::new(entry.results, &entry.selection, measure);
            Some(reading).filter(|reading| !matches!(reading, Err(Missing::NoSuchMetric)))
        };
        self.models().into_iter().map(read).collect()
    }

    pub fn table(&self) -> Table {
        let models = self.models();
        let rows =
            models.iter().map(|entry| vec![Cell::model(&entry.results.run.trials, entry.model)]).collect();
        let mut table =
            Table::new(NAME, "Each model at its best settings", vec![Column::text("Model")], rows);
        let (mut ranked, mut notes) = (Vec::new(), Vec::new());
        for (name, results) in self.runs {
            for measure in self.measures_of(results) {
                let readings = self.read(name, measure);
                let ranks = ranks(&readings);
                let mut cells = readings
                    .iter()
                    .map(|own| own.as_ref().map(Cell::reading).unwrap_or_default())
                    .collect_vec();
                highlight(&mut cells, &ranks);
                notes.extend(
                    cells
                        .iter()
                        .any(|cell| cell.deviation.is_some())
                        .then(|| reading::spread_note(&results.run)),
                );
                notes.extend(self.mark(&mut cells, &readings, measure));
                table.columns.push(Column::numeric(text::capitalised(&measure.title())).under(Some(name)));
                table.rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
                ranked.extend(
                    (measure.split() == Some(Split::Test) && ranks.iter().any(Option::is_some))
                        .then_some(ranks),
                );
            }
        }
        table.columns.push(Column::numeric("Mean rank"));
        for (index, row) in table.rows.iter_mut().enumerate() {
            let total =
                ranked.iter().map(|ranks| ranks[index]).sum::<Option<f64>>().filter(|_| !ranked.is_empty());
            row.push(total.map(|total| Cell::number(total / ranked.len() as f64, 2)).unwrap_or_default());
        }
        table.notes.push(format!("{BOLD_MARKS} the best of a column. {UNDERLINE_MARKS} the runner-up."));
        table.notes.extend((!ranked.is_empty()).then(|| "The mean rank is over the test scores.".to_owned()));
        table.notes.extend(notes.into_iter().unique());
        table.without_empty_columns()
    }

    /// Marks the cells that differ from the named model's beyond noise, and returns notes on that.
    fn mark(&self, cells: &mut [Cell], readings: &Readings, measure: Measure) -> Vec<String> {
        let models = self.models();
        let named = models.iter().position(|entry| Some(entry.model) == self.against);
        let Some(named) = named.filter(|_| matches!(measure.split(), Some(Split::Valid | Split::Test)))
        else {
            return Vec::new();
        };
        let order = (0..cells.len()).sorted_by_key(|&row| row != named);
        let (rows, rivals): (Vec<usize>, Vec<&Reading>) =
            order.filter_map(|row| Some((row, readings[row].as_ref()?.as_ref().ok()?))).unzip();
        let title = names::shown(&models[named].results.run.trials, models[named].model);
        if rows.first() != Some(&named) {
            return vec![format!("A column without {title} has no marks.")];
        }
        let contest = Contest::against_first(&rivals);
        for (row, standing) in rows.into_iter().zip(contest.standings) {
            cells[row].mark = match standing {
                Standing::Better(_) => Some(Mark::Better),
                Standing::Worse(_) => Some(Mark::Worse),
                _ => None,
            };
        }
        let key = format!("↑ is better than {title}, and ↓ worse, at a Holm-corrected p < {ALPHA}.");
        [key].into_iter().chain(contest.caveats).collect()
    }

    /// A panel for each data set and measure. Runs with the same test rows are one data set.
    pub fn figure(&self) -> Figure {
        let mut data_sets: Vec<Vec<&(String, Results)>> = Vec::new();
        for run in self.runs {
            match data_sets.iter_mut().find(|known| known[0].1.run.shares_test_rows(&run.1.run)) {
                Some(known) => known.push(run),
                None => data_sets.push(vec![run]),
            }
        }
        let mut panels = Vec::new();
        for runs in data_sets {
            let measures = runs.iter().flat_map(|(_, results)| self.measures_of(results)).unique();
            let drawn =
                measures.filter(|measure| !self.measures.is_empty() || measure.split() == Some(Split::Test));
            let names = runs.iter().map(|(name, _)| name.as_str()).collect_vec();
            panels.extend(drawn.map(|measure| self.panel(&names, measure)).filter(|panel| !panel.is_empty()));
        }
        Figure { name: NAME.to_owned(), title: "Scores by data set".to_owned(), panels, notes: Vec::new() }
    }

    /// One run's models stand side by side. Several runs do, each with all its models.
    fn panel(&self, runs: &[&str], measure: Measure) -> Panel {
        let models = self.models();
        let plans = self.runs.iter().flat_map(|(_, results)| &results.run.trials);
        let looks = names::palette(plans).looks(&models.iter().map(|entry| entry.model).collect_vec());
        let titles =
            models.iter().map(|entry| names::shown(&entry.results.run.trials, entry.model)).collect_vec();
        let heading = text::capitalised(&measure.title());
        let mut panel = Panel { y: Axis { title: heading.clone(), ..Axis::default() }, ..Panel::default() };
        panel.title = Some(runs.join(", "));
        let is_one_run = runs.len() == 1;
        panel.x.categories =
            if is_one_run { titles.clone() } else { runs.iter().map(|&run| run.to_owned()).collect() };
        let readings = runs.iter().map(|run| self.read(run, measure)).collect_vec();
        for (turn, (entry, look)) in models.iter().zip(looks).enumerate() {
            let datum = |(x, readings): (usize, &Readings)| {
                let spread = readings[turn].as_ref()?.as_ref().ok()?.spread;
                Some(Datum {
                    x: if is_one_run { turn } else { x } as f64,
                    y: Some(spread.mean),
                    deviation: spread.deviation,
                })
            };
            let points = readings.iter().enumerate().filter_map(datum).collect_vec();
            let shift =
                if is_one_run { 0.0 } else { 0.6 * ((turn as f64 + 0.5) / models.len() as f64 - 0.5) };
            panel.legend.extend(
                (!is_one_run && !points.is_empty()).then(|| (titles[turn].clone(), look.without_line())),
            );
            panel.traces.push(Trace {
                shift,
                ..Trace::new(entry.model, &heading, Shape::Points, look.without_line(), points)
            });
        }
        panel
    }
}

/// From 1 for the best. Readings that look equal in the table share the mean of their ranks.
fn ranks(readings: &Readings) -> Vec<Option<f64>> {
    let cost = |reading: &Reading| {
        let unit = 10f64.powi(reading.places() as i32);
        (reading.cost() * unit).round() / unit
    };
    let costs = readings.iter().map(|own| own.as_ref()?.as_ref().ok().map(cost)).collect_vec();
    let rank = |own: f64| {
        let ahead = costs.iter().flatten().filter(|&&other| other < own).count();
        let level = costs.iter().flatten().filter(|&&other| other == own).count();
        ahead as f64 + (1 + level) as f64 / 2.0
    };
    costs.iter().map(|cost| cost.map(rank)).collect()
}

fn highlight(cells: &mut [Cell], ranks: &[Option<f64>]) {
    let distinct = ranks.iter().flatten().copied().sorted_by(f64::total_cmp).dedup().collect_vec();
    for (cell, rank) in cells.iter_mut().zip(ranks).filter(|(_, rank)| rank.is_some()) {
        cell.bold = *rank == distinct.first().copied();
        cell.underlined = *rank == distinct.get(1).copied();
    }
}
