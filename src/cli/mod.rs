//! Arguments, progress and messages. Results go to standard output, and all else to standard error.

mod cluster;
mod compare;
mod data;
mod explain;
mod export;
mod predict;
mod progress;
mod report;
pub mod run;
mod signals;
mod trained;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::models::Registry;

/// Reproduce and compare the factorization-machine family: LR, FM, FNN, PNN, DeepFM, NFM and AFM.
#[derive(Parser)]
#[command(name = "repro", version, after_help = "Example:\n  repro run experiments/quickstart.toml")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::RunArguments),
    Report(report::ReportArguments),
    Compare(compare::CompareArguments),
    Predict(predict::PredictArguments),
    Explain(explain::ExplainArguments),
    Export(export::ExportArguments),
    Data(data::DataArguments),
    #[command(hide = true)]
    Worker,
    /// One task of a job array, or the report's job when there is no number.
    #[command(hide = true)]
    SlurmTask {
        submission: PathBuf,
        task: Option<usize>,
    },
}

/// The whole program, with the model kinds of `registry`.
pub fn main(registry: &Registry) -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Run(arguments) => run::execute(registry, &arguments),
        Command::Report(arguments) => report::execute(&arguments),
        Command::Compare(arguments) => compare::execute(registry, &arguments),
        Command::Predict(arguments) => predict::execute(registry, &arguments).map(|()| ExitCode::SUCCESS),
        Command::Explain(arguments) => explain::execute(registry, &arguments).map(|()| ExitCode::SUCCESS),
        Command::Export(arguments) => export::execute(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Data(arguments) => data::execute(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Worker => signals::watch()
            .map(|stop| crate::sweep::worker::serve(registry, stop))
            .map(|()| ExitCode::SUCCESS),
        Command::SlurmTask { submission, task } => cluster::work(registry, &submission, task),
    };
    outcome.unwrap_or_else(|error| {
        note(&format!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

/// Prints a result. A reader that has gone, such as `head`, is no reason to fail.
fn show(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", text.trim_end());
}

/// Prints progress or a warning.
fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", text.trim_end());
}
