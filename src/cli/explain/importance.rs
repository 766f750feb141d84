//! Permutation importance: what a model loses when one column's values are shuffled among the rows.

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;

use crate::cli::output::Output;
use crate::data::{DataSpec, Task};
use crate::models::Registry;
use crate::report::table::{Cell, Column, Table};
use crate::text::{counted, places};
use crate::train::Metric;
use crate::train::blend::add_scores;
use crate::train::metrics::{Targets, prediction};
use crate::workflow::Chosen;

/// The most rows that are looked at, times the columns that are shuffled.
const MOST_CELLS: usize = 1_000_000;
const FEWEST_ROWS: usize = 200;

/// A model's scores for some rows, and what shuffling each column adds to them.
#[derive(Default)]
struct Shuffles {
    scores: Vec<f32>,
    changes: IndexMap<String, Vec<f32>>,
    labels: Option<Vec<f32>>,
    weights: Option<Vec<f32>>,
}

fn shuffle(registry: &Registry, model: &Chosen, data: &DataSpec) -> Result<Shuffles> {
    let fields = model.results.run.schema.fields.as_ref().map_or(100, Vec::len);
    let mut all = Shuffles::default();
    for dataset in model.datasets() {
        let blend = model.blend(registry, dataset)?;
        let mut unshuffled = Vec::new();
        let rows = (MOST_CELLS / fields.max(1)).max(FEWEST_ROWS);
        model.results.encoder(dataset)?.encode_shuffled(data, rows, &mut |column, encoded| {
            let scores = blend.scores(&encoded.rows);
            if let Some(column) = column {
                let change =
                    scores.iter().zip(&unshuffled).map(|(after, before)| after - before).collect_vec();
                add_scores(all.changes.entry(column.to_owned()).or_default(), &change, 1.0, None);
            } else {
                add_scores(&mut all.scores, &scores, 1.0, None);
                all.labels = encoded.is_labelled.then(|| encoded.rows.labels.to_vec());
                all.weights = encoded.rows.weights.as_deref().map(Vec::from);
                unshuffled = scores;
            }
        })?;
    }
    Ok(all)
}

fn table(shuffles: &Shuffles, task: Task, clip: Option<(f32, f32)>) -> Table {
    let Shuffles { scores, changes, labels, weights } = shuffles;
    let metric = Metric::loss(task);
    let loss = |scores: &[f32]| {
        let targets = Targets { task, labels: labels.as_ref()?, weights: weights.as_deref(), groups: None };
        targets.evaluate(scores, clip).get(&metric).copied()
    };
    let unshuffled_loss = loss(scores);
    let measure = |(column, change): (&String, &Vec<f32>)| {
        let shuffled = scores.iter().zip(change).map(|(score, change)| score + change).collect_vec();
        let moved = |(&before, &after): (&f32, &f32)| {
            f64::from((prediction(task, after, clip) - prediction(task, before, clip)).abs())
        };
        let mean_change = scores.iter().zip(&shuffled).map(moved).sum::<f64>() / scores.len() as f64;
        let increase = loss(&shuffled).zip(unshuffled_loss).map(|(after, before)| after - before);
        (column.clone(), increase.unwrap_or(mean_change), mean_change)
    };
    let measured = changes.iter().map(measure).sorted_by(|a, b| b.1.total_cmp(&a.1)).collect_vec();
    let places = measured.first().map_or(4, |first| places(first.1, 3));
    let row = |(column, importance, change): (String, f64, f64)| {
        vec![Cell::text(column), Cell::number(importance, places), Cell::number(change, places)]
    };
    let columns = vec![Column::text("column"), Column::numeric("importance"), Column::numeric("mean_change")];
    let title = format!("Each column's importance, over {}", counted(scores.len(), "row"));
    let mut table = Table::new("importance", &title, columns, measured.into_iter().map(row).collect());
    table.notes.push(match unshuffled_loss {
        Some(_) => {
            format!("Importance is how much the {} grows when the column is shuffled.", metric.title())
        }
        None => "With no labels, importance is the mean change of a prediction when the column is shuffled."
            .into(),
    });
    table
}

pub fn write(registry: &Registry, model: &Chosen, data: &DataSpec, output: &Output) -> Result<()> {
    let table = table(&shuffle(registry, model, data)?, model.results.run.schema.task, model.clip());
    output.write_table(&table)?;
    output.show_beside(table);
    Ok(())
}
