//! `repro predict`.

use anyhow::{Result, bail, ensure};
use clap::Args;
use itertools::Itertools;
use polars::prelude::{NamedFrom, Series};

use super::messages::note;
use super::output::Output;
use super::rows::{RowArguments, remark_on};
use super::trained::ModelArguments;
use crate::data::{Request, Task};
use crate::models::Registry;
use crate::text::counted;
use crate::train::blend::add_scores;
use crate::train::metrics::{Targets, prediction, probability};
use crate::workflow::Need;

/// Score new rows with a trained model
///
/// Writes a `prediction` column, in the input's row order. For a binary task it is a probability.
#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  repro predict results/clicks new.csv --output scores.csv\n  \
                        repro predict results/clicks new.csv --keep user,item --name chance -o scores.parquet")]
pub struct PredictArguments {
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    rows: RowArguments,
    /// Columns of DATA to write in front of the prediction
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    keep: Vec<String>,
    /// What to call the prediction's column
    #[arg(long, value_name = "COLUMN", default_value = "prediction", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
    #[command(flatten)]
    output: Output,
}

pub fn execute(registry: &Registry, arguments: &PredictArguments) -> Result<()> {
    arguments.rows.with_request(|request| predict(registry, arguments, request))
}

fn predict(registry: &Registry, arguments: &PredictArguments, request: &Request) -> Result<()> {
    let results = arguments.model.results()?;
    arguments.output.check(&arguments.rows.files(request)?, &results)?;
    let model = arguments.model.choose(&results, Need::Scores)?;
    let (mut columns, mut scores, mut first) = (Vec::new(), Vec::new(), None);
    for dataset in model.datasets() {
        let (encoder, blend) = (results.encoder(dataset)?, model.blend(registry, dataset)?);
        if first.is_none() && !arguments.keep.is_empty() {
            columns = encoder.read_columns(&request.data, &arguments.keep)?;
            require_distinct_names(&columns, &arguments.name)?;
        }
        let encoded = encoder.encode(&request.data)?;
        add_scores(&mut scores, &blend.scores(&encoded.rows), 1.0, None);
        first.get_or_insert_with(|| {
            remark_on(&encoded);
            encoded
        });
    }
    if let Some(row) = scores.iter().position(|score| !score.is_finite()) {
        bail!("{}: the values of row {} are too large for the model to score", arguments.rows.data, row + 1);
    }
    let (task, clip) = (results.run.schema.task, model.clip());
    // With 64 bits, a probability near 0 or 1 still tells its logit.
    let name = arguments.name.as_str().into();
    columns.push(match task {
        Task::Binary => Series::new(name, scores.iter().map(|&score| probability(score)).collect_vec()),
        Task::Regression => {
            Series::new(name, scores.iter().map(|&score| prediction(task, score, clip)).collect_vec())
        }
    });
    arguments.output.write_columns(columns)?;
    if let Some(encoded) = first.filter(|encoded| encoded.is_labelled) {
        let metrics = Targets::of(&encoded.rows, task).evaluate(&scores, clip);
        let metrics =
            metrics.iter().map(|(metric, value)| format!("{} {value:.6}", metric.title())).join(", ");
        note(&format!("Against the labels of {}: {metrics}", counted(scores.len(), "row")));
    }
    Ok(())
}

fn require_distinct_names(kept: &[Series], prediction: &str) -> Result<()> {
    let names = kept.iter().map(|column| column.name().as_str()).chain([prediction]);
    let twice = names.duplicates().join("`, `");
    ensure!(twice.is_empty(), "two columns would be named `{twice}`; change --keep or --name");
    Ok(())
}
