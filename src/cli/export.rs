//! `repro export`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::messages::note;
use super::output::Output;
use super::trained::ModelArguments;
use crate::data::{Field, GLOBAL_SLOTS, Input, VECTOR_KEYS};
use crate::models::Registry;
use crate::report::table::{Cell, Column, Table};
use crate::report::terminal;
use crate::spreadsheet::quoted;
use crate::text::plain;
use crate::train::TrainSettings;
use crate::workflow::{Chosen, Need};

/// Write a model as one ONNX file; or its embeddings and linear weights, as CSV
///
/// The CSV has a row for each column and value. A model's `embeddings` key takes it, to start from.
#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  repro export results/clicks --onnx clicks.onnx\n  \
                        repro export results/clicks --model fm --output vectors.csv")]
pub struct ExportArguments {
    #[command(flatten)]
    model: ModelArguments,
    /// Write the model with its feature columns to this file, and list its inputs
    #[arg(long, value_name = "FILE", conflicts_with = "path")]
    onnx: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub fn execute(registry: &Registry, arguments: &ExportArguments) -> Result<()> {
    let results = arguments.model.results()?;
    let output = Output { path: arguments.onnx.clone().or(arguments.output.path.clone()) };
    output.check(&[], &results)?;
    match arguments.onnx {
        Some(_) => write_onnx(registry, &arguments.model.choose(&results, Need::Scores)?, &output),
        None => write_vectors(&arguments.model.choose(&results, Need::Embeddings)?, &output),
    }
}

fn write_onnx(registry: &Registry, model: &Chosen, output: &Output) -> Result<()> {
    let (bytes, inputs) = model.to_onnx(registry)?;
    output.write(|out| Ok(out.write_all(&bytes)?))?;
    let describe = |input: &Input| {
        let shape = if input.is_list { "[rows, n]" } else { "[rows]" };
        let element = format!("{:?} {shape}", input.element).to_lowercase();
        [input.wire.name(), &element, &input.meaning].map(|text| Cell::text(plain(text))).to_vec()
    };
    let columns = ["Input", "Type", "Holds"].map(Column::text).to_vec();
    let title = "The graph's inputs; its output is `prediction`";
    note(&terminal::table(&Table::new("inputs", title, columns, inputs.all().map(describe).collect())));
    Ok(())
}

fn write_vectors(model: &Chosen, output: &Output) -> Result<()> {
    let results = model.results;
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
    output.write_csv(|csv| {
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
