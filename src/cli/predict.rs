//! `repro predict`.

use anyhow::{Result, bail};
use clap::Args;
use itertools::Itertools;

use super::note;
use super::trained::{ModelArguments, RowArguments};
use crate::models::Registry;
use crate::report::text::counted;
use crate::train::metrics::{Targets, prediction};

/// Score new rows with a trained model
///
/// Writes CSV with a `prediction` column, in the input's row order. For a binary task it is a probability.
#[derive(Args, Debug)]
#[command(after_help = "Example:\n  repro predict results/clicks new.csv --output scores.csv")]
pub struct PredictArguments {
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    rows: RowArguments,
}

pub fn execute(registry: &Registry, arguments: &PredictArguments) -> Result<()> {
    let trained = arguments.model.load(Some(&arguments.rows), false)?;
    let encoded = trained.encode(&arguments.rows)?;
    let scores = trained.predictor(registry)?.scores(&encoded.rows);
    if let Some(row) = scores.iter().position(|score| !score.is_finite()) {
        bail!("{}: the values of row {} are too large for the model to score", arguments.rows.data, row + 1);
    }
    let (task, clip) = (trained.results.run.schema.task, trained.results.clip(&trained.plan));
    arguments.model.output.write_csv(|csv| {
        csv.write_record(["prediction"])?;
        scores.iter().try_for_each(|&score| csv.serialize(prediction(task, score, clip)))
    })?;
    if encoded.is_labelled {
        let metrics = Targets::of(&encoded.rows, task).evaluate(&scores, clip);
        let metrics =
            metrics.iter().map(|(metric, value)| format!("{} {value:.6}", metric.title())).join(", ");
        note(&format!("Against the labels of {}: {metrics}", counted(scores.len(), "row")));
    }
    Ok(())
}
