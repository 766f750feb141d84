//! `repro explain`.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use clap::Args;
use itertools::Itertools;

use super::trained::{ModelArguments, RowArguments, Trained};
use super::{note, show};
use crate::data::{Rows, Slot};
use crate::models::Registry;
use crate::report::table::{Cell, Column, Table};
use crate::report::terminal;
use crate::report::text::{counted, for_spreadsheet};
use crate::train::{Explainer, Interaction};

/// A row's work grows with the cube of its entries.
const MOST_ENTRIES: usize = 300;
/// About how many entries are scored at a time.
const BATCH_ENTRIES: usize = 1 << 20;
const PAIRS_SHOWN: usize = 15;

/// Show what each pair of columns adds to a model's scores
///
/// Writes CSV with a line for each row and pair, with AFM's attention, and shows the means over the file.
#[derive(Args, Debug)]
#[command(after_help = "Example:\n  repro explain results/clicks new.csv --model afm --means")]
pub struct ExplainArguments {
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    rows: RowArguments,
    /// Write each pair's means over the file, in place of each row's pairs
    #[arg(long)]
    means: bool,
}

/// For each pair, the sums of its contribution, of that without its sign, and of its attention.
#[derive(Default)]
struct Totals(BTreeMap<[u32; 2], [f64; 3]>);

impl Totals {
    fn add(&mut self, one: &Interaction) {
        let terms = [one.contribution, one.contribution.abs(), one.attention.unwrap_or(0.0)];
        self.0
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
            .chain(measures.iter().map(Column::numeric));
        let line = |(pair, sums): (&[u32; 2], &[f64; 3])| {
            let means = sums[..measures.len()].iter().map(|sum| Cell::number(sum / rows as f64, 4));
            pair.iter().map(|&unit| Cell::text(&names[unit as usize])).chain(means).collect()
        };
        let lines = self.0.iter().sorted_by(|a, b| b.1[1].total_cmp(&a.1[1])).map(line).collect();
        Table::new(
            "means",
            &format!("The strongest pairs, over {}", counted(rows, "row")),
            columns.collect(),
            lines,
        )
    }
}

/// The fields' names; for data without fields, the features' indices.
fn unit_names(trained: &Trained) -> Vec<String> {
    let name =
        |(_, slot): (_, Slot)| if let Slot::Value(index) = slot { index } else { slot.kind().to_owned() };
    match &trained.results.run.schema.fields {
        Ok(fields) => fields.iter().map(|field| field.name.clone()).collect(),
        Err(_) => trained.encoder.slots().map(name).collect(),
    }
}

fn batches(rows: &Rows) -> Result<impl Iterator<Item = Range<usize>>> {
    let (widest, row) =
        (0..rows.len()).map(|row| (rows.entries(row).len(), row + 1)).max().unwrap_or_default();
    ensure!(
        widest <= MOST_ENTRIES,
        "row {row} has {widest} values, and `explain` takes at most {MOST_ENTRIES}"
    );
    let (size, count) = ((2 * BATCH_ENTRIES / widest.max(2).pow(3)).max(1), rows.len());
    Ok((0..count).step_by(size).map(move |first| first..count.min(first + size)))
}

pub fn execute(registry: &Registry, arguments: &ExplainArguments) -> Result<()> {
    arguments.model.protect(&arguments.rows.data)?;
    let trained = arguments.model.load(true)?;
    let has_pairs = trained.weights.tensors.contains_key("embeddings");
    ensure!(
        has_pairs,
        "`{}` has no embeddings, so it has no pair interactions; choose another --model",
        trained.plan.model
    );
    let (encoded, predictor) = (trained.encode(&arguments.rows)?, trained.predictor(registry)?);
    let explainer =
        Explainer::new(&predictor, &trained.results.run.schema, &trained.plan.kind, &trained.weights);
    let (rows, names, has_attention) = (&encoded.rows, unit_names(&trained), explainer.has_attention());
    let mut interactions = batches(rows)?.flat_map(|batch| explainer.explain(rows, batch));
    let mut totals = Totals::default();

    if arguments.means {
        interactions.for_each(|one| totals.add(&one));
        let table = totals.table(rows.len(), &names, has_attention);
        let text = |cell: &Cell| {
            cell.number.map_or_else(|| for_spreadsheet(&cell.text), |mean| (mean as f32).to_string())
        };
        return arguments.model.write_csv(|csv| {
            csv.write_record(table.columns.iter().map(|column| &column.title))?;
            table.rows.iter().try_for_each(|cells| csv.write_record(cells.iter().map(text)))
        });
    }
    let safe = names.iter().map(|name| for_spreadsheet(name)).collect_vec();
    arguments.model.write_csv(|csv| {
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
        let mut table = totals.table(rows.len(), &names, has_attention);
        table.rows.truncate(PAIRS_SHOWN);
        (if arguments.model.output.is_some() { show } else { note })(&terminal::table(&table));
    }
    Ok(())
}
