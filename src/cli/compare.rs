//! `repro compare`.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::console::Console;
use super::ending::INTERRUPTED;
use super::messages::{note, show};
use super::options::{RunArguments, RunOptions, positive};
use super::run;
use super::table::TableArguments;
use crate::models::Registry;
use crate::report::terminal;
use crate::text::plain;
use crate::workflow::compare::{Comparison, Interrupted};

/// Tune and rank models and their ensemble on a table, with no experiment file
///
/// The task and the columns' kinds are inferred. The experiment that it runs is written into the results
/// folder, to be edited and given to `repro run`.
#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  repro compare clicks.csv --label click\n  \
                        repro compare views.csv --user user --item item --timestamp time\n  \
                        repro compare ua.base --test ua.test --label 3 --set columns.ignore=[4]")]
pub struct CompareArguments {
    #[command(flatten)]
    table: TableArguments,
    /// The kinds of model to compare (see `repro models`)
    #[arg(long, value_name = "KINDS", value_delimiter = ',', default_value = "lr,fm,fnn,pnn,deepfm,nfm,afm")]
    models: Vec<String>,
    /// About how long the search may take [default: it grows with the table]
    #[arg(long, value_name = "N", value_parser = positive, conflicts_with = "slurm")]
    minutes: Option<f64>,
    #[command(flatten)]
    options: RunOptions,
}

pub fn execute(registry: &Registry, arguments: &CompareArguments) -> Result<ExitCode> {
    let CompareArguments { table, options, .. } = arguments;
    let comparison = Comparison {
        registry,
        observer: &Console,
        name: &table.data,
        table: table.to_table(),
        kinds: &arguments.models,
        minutes: arguments.minutes,
        overrides: &options.set,
        out: options.out.as_deref(),
        data_dir: options.data_dir.path.clone(),
        machine: options.machine(),
        is_adaptive: !options.dry_run && !options.slurm,
    };
    let found = match comparison.find_experiment() {
        Err(error) if error.is::<Interrupted>() => {
            note(&error.to_string());
            return Ok(ExitCode::from(INTERRUPTED));
        }
        found => found?,
    };

    let (folder, file) = (found.folder.root(), found.file());
    let options = RunOptions { out: Some(folder.to_owned()), set: Vec::new(), ..options.clone() };
    let run = |file: &Path| {
        run::execute(
            registry,
            &RunArguments { file: file.into(), only: None, check: false, options: options.clone() },
        )
    };
    if options.dry_run && found.folder.run_file().exists() {
        note(&format!("{} stays as it is, since it says how the folder's results were made", file.display()));
        let mut draft = tempfile::NamedTempFile::new()?;
        draft.write_all(found.text.as_bytes())?;
        return run(draft.path());
    }
    found.save()?;
    let status = run(&file)?;
    found.remarks.iter().for_each(|remark| show(&terminal::wrapped(&plain(remark))));
    let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).map(String::from);
    show(&format!("To go on, edit and run:\n  repro run {} --out {}", quoted(&file)?, quoted(folder)?));
    Ok(status)
}
