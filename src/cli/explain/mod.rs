//! `repro explain`.

mod importance;
mod pairs;

use anyhow::Result;
use clap::Args;

use super::output::Output;
use super::rows::RowArguments;
use super::trained::ModelArguments;
use crate::models::Registry;
use crate::workflow::Need;

/// Show what each column, or each pair of columns, adds to a model's scores
///
/// Writes CSV with a line for each row and pair, with AFM's attention, and shows the means over the file.
#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  repro explain results/clicks new.csv --importance\n  \
                        repro explain results/clicks new.csv --model afm --means")]
pub struct ExplainArguments {
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    rows: RowArguments,
    /// Write how much the predictions change, and the loss grows, when each column is shuffled
    #[arg(long, conflicts_with = "means")]
    importance: bool,
    /// Write each pair's means over the file, in place of each row's pairs
    #[arg(long)]
    means: bool,
    #[command(flatten)]
    output: Output,
}

pub fn execute(registry: &Registry, arguments: &ExplainArguments) -> Result<()> {
    let ExplainArguments { model, rows, output, .. } = arguments;
    rows.with_request(|request| {
        let results = model.results()?;
        output.check(&rows.files(request)?, &results)?;
        if arguments.importance {
            return importance::write(
                registry,
                &model.choose(&results, Need::Scores)?,
                &request.data,
                output,
            );
        }
        pairs::write(
            registry,
            &model.choose(&results, Need::Embeddings)?,
            &request.data,
            output,
            arguments.means,
        )
    })
}
