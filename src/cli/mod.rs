//! Arguments, progress and messages.

mod add;
mod cluster;
mod compare;
mod console;
mod data;
mod ending;
mod explain;
mod export;
mod init;
mod messages;
mod models;
mod options;
mod output;
mod predict;
mod progress;
mod recommend;
mod refit;
mod report;

mod rows;
mod run;
mod signals;
mod split;
mod table;
mod trained;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::models::Registry;
use messages::{fail, show};

/// Reproduce and compare the factorization-machine family: LR, FM, FNN, PNN, DeepFM, NFM, AFM and their successors.
#[derive(Parser)]
#[command(name = "repro", version, after_help = "Example:\n  repro run quickstart")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(options::RunArguments),
    Report(report::ReportArguments),
    Compare(compare::CompareArguments),
    Add(add::AddArguments),
    Predict(predict::PredictArguments),
    Recommend(recommend::RecommendArguments),
    Refit(refit::RefitArguments),
    Explain(explain::ExplainArguments),
    Export(export::ExportArguments),
    Data(data::DataArguments),
    Init(init::InitArguments),
    Models(models::ModelsArguments),
    /// Print the JSON Schema of experiment files, for an editor
    #[command(after_help = "Example:\n  repro schema > repro.schema.json")]
    Schema,
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(repro completions bash)")]
    Completions {
        shell: Shell,
    },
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
    execute(registry, Arguments::parse().command).unwrap_or_else(|error| {
        fail(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn execute(registry: &Registry, command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(arguments) => return run::execute(registry, &arguments),
        Command::Compare(arguments) => return compare::execute(registry, &arguments),
        Command::Add(arguments) => return add::execute(registry, &arguments),
        Command::SlurmTask { submission, task } => return cluster::work(registry, &submission, task),
        Command::Report(arguments) => report::execute(&arguments)?,
        Command::Predict(arguments) => predict::execute(registry, &arguments)?,
        Command::Recommend(arguments) => recommend::execute(registry, &arguments)?,
        Command::Refit(arguments) => refit::execute(registry, &arguments)?,
        Command::Explain(arguments) => explain::execute(registry, &arguments)?,
        Command::Export(arguments) => export::execute(registry, &arguments)?,
        Command::Data(arguments) => data::execute(&arguments)?,
        Command::Init(arguments) => init::execute(&arguments)?,
        Command::Models(arguments) => models::execute(registry, &arguments)?,
        Command::Schema => show(&format!("{:#}", crate::experiment::json_schema(registry))),
        Command::Completions { shell } => show(&completions(shell)),
        Command::Worker => crate::sweep::worker::serve(registry, signals::watch()?),
    }
    Ok(ExitCode::SUCCESS)
}

fn completions(shell: Shell) -> String {
    // clap_complete would offer the hidden commands too.
    let all = Arguments::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let (mut program, mut script) =
        (clap::Command::new("repro").version(env!("CARGO_PKG_VERSION")).subcommands(shown), Vec::new());
    clap_complete::generate(shell, &mut program, "repro", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}
