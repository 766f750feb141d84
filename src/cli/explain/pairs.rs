//! What each pair of columns adds to a model's scores.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::cli::output::Output;
use crate::cli::rows::remark_on;
use crate::data::{DataSpec, Encoder, Schema, spread};
use crate::models::Registry;
use crate::report::table::{Cell, Column, Table};
use crate::spreadsheet::quoted;
use crate::text::counted;
use crate::train::{Explainer, Interaction};
use crate::workflow::Chosen;

/// A row's work grows with the cube of its entries.
const MOST_ENTRIES: usize = 300;
/// About how many entries are scored at a time.
const BATCH_ENTRIES: usize = 1 << 20;
/// Strengths are measured on this many rows at most, and on fewer where rows are long.
const STRENGTH_ROWS: usize = 4000;
const STRENGTH_ENTRIES: usize = 1 << 25;

/// For each pair, the sums of its contribution, of that without its sign, and of its attention.
struct Totals {
    sums: BTreeMap<[u32; 2], [f64; 3]>,
    strengths: HashMap<[u32; 2], f64>,
}

impl Totals {
    fn add(&mut self, one: &Interaction) {
        let terms = [one.contribution, one.contribution.abs(), one.attention.unwrap_or(0.0)];
        self.sums
            .entry(one.pair)
            .or_default()
            .iter_mut()
            .zip(terms)
            .for_each(|(sum, term)| *sum += f64::from(term));
    }

    /// The strongest pair first.
    fn table(&self, rows: usize, names: &[String], has_attention: bool) -> Table {
        let measures =
            &["mean_contribution", "mean_absolute", "mean_attention"][..2 + usize::from(has_attention)];
        let columns = ["column_a", "column_b"]
            .map(Column::text)
            .into_iter()
            .chain(measures.iter().chain(&["strength"]).map(Column::numeric));
        let line = |(pair, sums): (&[u32; 2], &[f64; 3])| {
            let means = sums[..measures.len()].iter().map(|sum| Cell::number(sum / rows as f64, 4));
            let strength =
                self.strengths.get(pair).map(|&strength| Cell::number(strength, 4)).unwrap_or_default();
            pair.iter()
                .map(|&unit| Cell::text(&names[unit as usize]))
                .chain(means)
                .chain([strength])
                .collect()
        };
        let rank = |(pair, sums): &(&[u32; 2], &[f64; 3])| {
            (self.strengths.get(*pair).copied().unwrap_or(0.0), sums[1])
        };
        let lines = self
            .sums
            .iter()
            .sorted_by(|a, b| rank(b).partial_cmp(&rank(a)).unwrap_or(Ordering::Equal))
            .map(line)
            .collect();
        Table::new(
            "means",
            &format!("The strongest pairs, over {}", counted(rows, "row")),
            columns.collect(),
            lines,
        )
    }
}

/// The fields' names; for data without fields, the features' indices.
fn unit_names(schema: &Schema, encoder: &Encoder) -> Vec<String> {
    match &schema.fields {
        Ok(fields) => fields.iter().map(|field| field.name.clone()).collect(),
        Err(_) => encoder.slots().map(|(_, slot)| slot.name().to_owned()).collect(),
    }
}

/// The entries of the longest row.
fn width(explainer: &Explainer, rows: usize) -> Result<usize> {
    let (widest, row) = (0..rows).map(|row| (explainer.width(row), row + 1)).max().unwrap_or_default();
    ensure!(
        widest <= MOST_ENTRIES,
        "row {row} has {widest} values, and `explain` takes at most {MOST_ENTRIES}"
    );
    Ok(widest.max(2))
}

fn batch_size(width: usize) -> usize {
    (2 * BATCH_ENTRIES / width.pow(3)).max(1)
}

/// Each pair's mean absolute contrast with another row, over a sample. One row has no other.
fn strengths(explainer: &Explainer, rows: usize, width: usize) -> HashMap<[u32; 2], f64> {
    // Attention makes each score cost the square of the width.
    let cost = width.pow(3) * if explainer.has_attention() { width.div_ceil(4) } else { 1 };
    let wanted = if rows > 1 { (STRENGTH_ENTRIES / cost).min(STRENGTH_ROWS) } else { 0 };
    let (sample, mut strengths) = (spread(rows, wanted).collect_vec(), HashMap::new());
    for one in sample.chunks(batch_size(width)).flat_map(|batch| explainer.contrast(batch.iter().copied())) {
        *strengths.entry(one.pair).or_default() += f64::from(one.contribution.abs()) / sample.len() as f64;
    }
    strengths
}

/// Under folds, it explains the first fold's model.
pub fn write(
    registry: &Registry,
    model: &Chosen,
    data: &DataSpec,
    output: &Output,
    only_means: bool,
) -> Result<()> {
    ensure!(
        model.parts.iter().any(|part| part.trial.plan.has_embeddings()),
        "`{}` has no embeddings, so it has no pair interactions; choose another --model, or use --importance",
        model.plan().model
    );
    let first = model.parts[0].trial;
    let (dataset, weights) = (first.plan.dataset, model.weights(first)?);
    let (schema, encoder) = (model.results.run.dataset(dataset).schema, model.results.encoder(dataset)?);
    let (encoded, blend) = (encoder.encode(data)?, model.blend(registry, dataset)?.normalised());
    remark_on(&encoded);
    let explainer = Explainer::new(&blend, schema, &encoded.rows, &weights);
    let (count, names, has_attention) =
        (encoded.rows.len(), unit_names(schema, &encoder), explainer.has_attention());
    let width = width(&explainer, count)?;
    let batches =
        (0..count).step_by(batch_size(width)).map(|first| first..count.min(first + batch_size(width)));
    let mut interactions = batches.flat_map(|batch| explainer.explain(batch));
    let mut totals = Totals { sums: BTreeMap::new(), strengths: strengths(&explainer, count, width) };

    if only_means {
        interactions.for_each(|one| totals.add(&one));
        return output.write_table(&totals.table(count, &names, has_attention));
    }
    let safe = names.iter().map(|name| quoted(name)).collect_vec();
    output.write_csv(|csv| {
        csv.write_record(
            &["row", "column_a", "column_b", "contribution", "attention"][..4 + usize::from(has_attention)],
        )?;
        interactions.try_for_each(|one| {
            totals.add(&one);
            let [a, b] = one.pair.map(|unit| &safe[unit as usize]);
            csv.serialize((one.row + 1, a, b, one.contribution, one.attention.as_slice()))
        })
    })?;
    if interactions.next().is_none() {
        output.show_beside(totals.table(count, &names, has_attention));
    }
    Ok(())
}
