//! Each model at its best settings, ranked on validation and tested against the first on test rows.

use itertools::Itertools;

use super::comparison::{Contest, Standing};
use super::reading::{Missing, Reading};
use super::table::{BOLD_MARKS, Cell, Column, Form, Table, Tone};
use super::{names, trials};
use crate::data::Task;
use crate::experiment::outputs::{Measure, Selection, Split};
use crate::sweep::{Results, Trial, choice};
use crate::text;
use crate::train::{ListMetric, Metric};

/// One model of one run.
pub struct Entry<'a> {
    pub results: &'a Results,
    /// Names the run, where there are several.
    pub run: &'a str,
    pub model: &'a str,
    pub selection: Selection,
}

/// A run's models, without the FM starts that repro added.
pub fn entries<'a>(results: &'a Results, run: &'a str) -> Vec<Entry<'a>> {
    let plan = &results.run.trials;
    // `--only` leaves the other models out on purpose.
    let is_shown =
        |trial: &&Trial| !trial.plan.automatic && (results.run.only.is_none() || trial.record.is_some());
    let models = results
        .trials
        .iter()
        .filter(is_shown)
        .map(|trial| &trial.plan)
        .map(|trial| trial.model.as_str())
        .unique();
    models.map(|model| Entry { results, run, model, selection: Selection::of_model(model, plan) }).collect()
}

/// An entry's place on the leaderboard.
pub struct Placing<'a> {
    pub entry: &'a Entry<'a>,
    pub test: Result<Reading<'a>, Missing>,
    /// Against the first.
    pub standing: Standing,
}

pub struct Ranking<'a> {
    /// The best on validation first.
    pub placings: Vec<Placing<'a>>,
    monitor: Metric,
    contest: Contest,
}

impl<'a> Ranking<'a> {
    /// The entries must share their data.
    pub fn new(entries: &'a [Entry<'a>], monitor: Metric) -> Self {
        let read = |entry: &'a Entry, split| {
            Reading::new(entry.results, &entry.selection, Measure::Score(split, Some(monitor)))
        };
        let costs = entries
            .iter()
            .map(|entry| (read(entry, Split::Valid).map_or(f64::MAX, |valid| valid.cost()), entry));
        let ranked = costs.sorted_by(|a, b| a.0.total_cmp(&b.0));
        let placing =
            |(_, entry)| Placing { entry, test: read(entry, Split::Test), standing: Standing::Untested };
        let mut placings = ranked.map(placing).collect_vec();
        let contest =
            Contest::against_first(&placings.iter().flat_map(|placing| &placing.test).collect_vec());
        for (placing, standing) in
            placings.iter_mut().filter(|placing| placing.test.is_ok()).zip(&contest.standings)
        {
            placing.standing = *standing;
        }
        Self { placings, monitor, contest }
    }

    pub fn table(&self) -> Table {
        let runs = || self.placings.iter().map(|placing| &placing.entry.results.run);
        let [valid, test] =
            [Split::Valid, Split::Test].map(|split| Measure::Score(split, Some(self.monitor)));
        let is_binary = runs().any(|run| run.schema.task == Task::Binary);
        let usual = [if is_binary { Metric::Logloss } else { Metric::Rmse }, Metric::Auc, Metric::Gauc];
        let usual = match self.monitor.cutoff() {
            // With one held-out item for each user, recall is the hit rate.
            Some(cutoff) => {
                let has_one_item = runs().all(|run| {
                    run.experiment.get("data").is_some_and(|data| data.get("split_last").is_some())
                });
                let shown =
                    ListMetric::ALL.into_iter().filter(|&own| own != ListMetric::Recall || !has_one_item);
                shown.map(|own| Metric::Top(own, cutoff)).collect()
            }
            None => usual.to_vec(),
        };
        let others = usual.into_iter().filter(|&metric| metric != self.monitor);
        let others = others.map(|metric| Measure::Score(Split::Test, Some(metric))).collect_vec();

        let heading = |measure: &Measure| Column::numeric(text::capitalised(&measure.title()));
        let mut columns = vec![Column::text("Run"), Column::text("Model"), heading(&valid), heading(&test)];
        columns.push(Column::text("Against the best").omitted_from(Form::Latex));
        columns.extend(others.iter().map(heading));
        let minor = ["Seeds", "Parameters", "Training (s)"].map(Column::numeric);
        columns.extend(minor.map(|column| column.omitted_from(Form::NarrowTerminal)));
        columns.push(Column::text("Chosen settings").omitted_from(Form::Latex));

        let mut rows = self.placings.iter().map(|placing| self.row(placing, valid, &others)).collect_vec();
        rows.iter_mut().for_each(|row| row.resize(columns.len(), Cell::default()));
        let mut table = Table::new("leaderboard", "Leaderboard", columns, rows).without_empty_columns();
        let has_spread = table.rows.iter().flatten().any(|cell| cell.deviation.is_some());
        table.notes.push(format!("Settings are chosen, and models ranked, by mean {}.", valid.title()));
        table.notes.extend(runs().next().filter(|_| has_spread).map(super::reading::spread_note));
        table
            .notes
            .push(format!("{BOLD_MARKS} the best model, and those that are no worse on the test rows."));
        let is_averaged = runs().any(|run| run.fold_count() > run.test_folds());
        table.notes.extend(
            is_averaged
                .then(|| "A test score is that of the mean over folds, which `predict` gives.".to_owned()),
        );
        table.notes.extend(self.contest.notes.clone());
        table
    }

    fn row(
        &self,
        Placing { entry, test, standing }: &Placing,
        valid: Measure,
        others: &[Measure],
    ) -> Vec<Cell> {
        let read = |measure| Cell::reading(&Reading::new(entry.results, &entry.selection, measure));
        let mut row =
            vec![Cell::text(entry.run), Cell::model(&entry.results.run.trials, entry.model), read(valid)];
        let Ok(Reading { point, .. }) = test else { return row };
        let bold = matches!(standing, Standing::Best | Standing::Tie(_) | Standing::Better(_));
        row.extend([
            Cell { bold, ..Cell::reading(test) },
            verdict(*standing, "better on test", self.contest.too_few.as_deref()),
        ]);
        let if_there = |cell: Cell| if cell.number.is_some() { cell } else { Cell::default() };
        row.extend(others.iter().map(|&measure| if_there(read(measure))));
        let seeds =
            point.trials.iter().filter(|trial| trial.record.is_some()).unique_by(|trial| trial.plan.seed);
        row.push(Cell::number(seeds.count() as f64, 0));
        row.extend(
            [Measure::Parameters, Measure::TotalSeconds].map(|cost| if_there(read(cost)).without_deviation()),
        );
        let plan = &point.trials[0].plan;
        row.push(Cell::text(match entry.results.parts(point) {
            Ok(parts) if plan.is_ensemble() => {
                choice::formula(&parts, |model| names::shown(&entry.results.run.trials, model))
            }
            _ => trials::point(plan),
        }));
        row
    }
}

/// `better` is what to call a reading that beats the first.
pub fn verdict(standing: Standing, better: &str, too_few: Option<&str>) -> Cell {
    let tested =
        |word: &str, p: f64, tone| Cell::default().tagged(&format!("{word}, {}", text::p_value(p)), tone);
    match standing {
        Standing::Best => Cell::default().tagged("best", Tone::Good),
        Standing::Tie(p) => tested("tie", p, Tone::Good),
        Standing::Worse(p) => tested("worse", p, Tone::Neutral),
        Standing::Better(p) => tested(better, p, Tone::Good),
        Standing::Untested => Cell::default().tagged(too_few.unwrap_or("not tested"), Tone::Neutral),
    }
}
