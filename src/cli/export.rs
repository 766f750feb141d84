//! `repro export`.

use anyhow::{Result, ensure};
use clap::Args;

use super::output::Output;
use super::trained::{ModelArguments, Need};
use crate::data::{Field, GLOBAL_SLOTS, VECTOR_KEYS};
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
    #[command(flatten)]
    output: Output,
}

pub fn execute(arguments: &ExportArguments) -> Result<()> {
    let results = arguments.model.results()?;
    arguments.output.check(&[], &results)?;
    let model = arguments.model.choose(&results, Need::Embeddings)?;
    ensure!(
        !model.plan().is_ensemble(),
        "`{}` is an ensemble, whose members each have vectors of their own; name one with --model",
        model.plan().model
    );
    // The vectors of several folds can't be averaged.
    let trial = model.parts[0].trial;
    let (weights, encoder) = (model.weights(trial)?, results.encoder(trial.plan.dataset)?);
    let settings = TrainSettings::resolve(&trial.plan.settings)?;
    let schema = settings.view(results.run.dataset(trial.plan.dataset).schema)?;
    let is_used = |feature: usize| {
        let is_own =
            |field: &Field| (field.linear || field.embedded) && field.features.contains(&(feature as u32));
        schema.fields.as_ref().map_or(true, |fields| fields.iter().any(is_own))
    };
    let (linear, embeddings) = (weights.values("linear"), weights.values("embeddings").unwrap_or_default());
    let size = embeddings.len() / schema.feature_count as usize;
    let bias = weights.values("bias").and_then(|bias| bias.first().copied());
    let unit = settings.label_unit(&schema);
    let globals = GLOBAL_SLOTS.into_iter().zip([bias, (unit != 1.0).then_some(unit)]);
    let globals = globals.filter_map(|(slot, value)| Some((slot, value.filter(|_| linear.is_some())?)));
    arguments.output.write_csv(|csv| {
        let keys = VECTOR_KEYS[..3 + usize::from(linear.is_some())].iter().map(|&key| key.to_owned());
        csv.write_record(keys.chain((0..size).map(|axis| format!("e{axis}"))))?;
        encoder.slots().enumerate().filter(|(feature, _)| is_used(*feature)).try_for_each(
            |(feature, (column, slot))| {
                let weight = linear.as_ref().map_or(&[][..], |weights| &weights[feature..=feature]);
                let names = (quoted(&column), quoted(slot.value()), slot.kind());
                csv.serialize((names, weight, &embeddings[feature * size..][..size]))
            },
        )?;
        globals
            .into_iter()
            .try_for_each(|(slot, value)| csv.serialize(("", "", slot, value, vec![0f32; size])))
    })
}
