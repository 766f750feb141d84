//! `repro export`.

use anyhow::Result;
use clap::Args;

use super::trained::ModelArguments;
use crate::data::VECTOR_KEYS;
use crate::report::text::for_spreadsheet;

/// Write a model's embeddings and linear weights, by column and value
///
/// A model's `embeddings` key takes the same CSV, to start from.
#[derive(Args, Debug)]
#[command(after_help = "Example:\n  repro export results/clicks --model fm --output vectors.csv")]
pub struct ExportArguments {
    #[command(flatten)]
    model: ModelArguments,
}

pub fn execute(arguments: &ExportArguments) -> Result<()> {
    let trained = arguments.model.load(true)?;
    let (linear, embeddings) =
        (trained.weights.values("linear"), trained.weights.values("embeddings").unwrap_or_default());
    let size = embeddings.len() / trained.results.run.schema.feature_count as usize;
    arguments.model.write_csv(|csv| {
        let keys = VECTOR_KEYS[..3 + usize::from(linear.is_some())].iter().map(|&key| key.to_owned());
        csv.write_record(keys.chain((0..size).map(|axis| format!("e{axis}"))))?;
        trained.encoder.slots().enumerate().try_for_each(|(feature, (column, slot))| {
            let weight = linear.as_ref().map_or(&[][..], |weights| &weights[feature..=feature]);
            let names = (for_spreadsheet(column), for_spreadsheet(slot.value()), slot.kind());
            csv.serialize((names, weight, &embeddings[feature * size..][..size]))
        })
    })
}
