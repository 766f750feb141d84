//! `repro export`.

use anyhow::Result;
use clap::Args;

use super::trained::ModelArguments;
use crate::data::{GLOBAL_SLOTS, VECTOR_KEYS};
use crate::spreadsheet::quoted;
use crate::train::TrainSettings;

/// Write a model's embeddings and linear weights by column and value, and its bias
///
/// A model's `embeddings` key takes the same CSV, to start from.
#[derive(Args, Debug)]
#[command(after_help = "Example:\n  repro export results/clicks --model fm --output vectors.csv")]
pub struct ExportArguments {
    #[command(flatten)]
    model: ModelArguments,
}

pub fn execute(arguments: &ExportArguments) -> Result<()> {
    let trained = arguments.model.load(None, true)?;
    let (linear, embeddings) =
        (trained.weights.values("linear"), trained.weights.values("embeddings").unwrap_or_default());
    let size = embeddings.len() / trained.results.run.schema.feature_count as usize;
    let bias = trained.weights.values("bias").and_then(|bias| bias.first().copied());
    let unit = TrainSettings::resolve(&trained.plan.settings)?.label_unit(&trained.results.run.schema);
    let globals = GLOBAL_SLOTS.into_iter().zip([bias, (unit != 1.0).then_some(unit)]);
    let globals = globals.filter_map(|(slot, value)| Some((slot, value.filter(|_| linear.is_some())?)));
    arguments.model.output.write_csv(|csv| {
        let keys = VECTOR_KEYS[..3 + usize::from(linear.is_some())].iter().map(|&key| key.to_owned());
        csv.write_record(keys.chain((0..size).map(|axis| format!("e{axis}"))))?;
        trained.encoder.slots().enumerate().try_for_each(|(feature, (column, slot))| {
            let weight = linear.as_ref().map_or(&[][..], |weights| &weights[feature..=feature]);
            let names = (quoted(column), quoted(slot.value()), slot.kind());
            csv.serialize((names, weight, &embeddings[feature * size..][..size]))
        })?;
        globals
            .into_iter()
            .try_for_each(|(slot, value)| csv.serialize(("", "", slot, value, vec![0f32; size])))
    })
}
