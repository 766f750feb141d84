//! `repro report`: redraw from stored results, and set several runs side by side.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use itertools::Itertools;

use super::ending::present;
use crate::experiment::outputs::Measure;
use crate::experiment::source::Source;
use crate::experiment::{replace_declarations, shipped};
use crate::files::Versioned;
use crate::report::{self, side_by_side};
use crate::sweep::{Access, Folder, Results, Run};

/// Redraw a report without training, also during a run; or set several runs side by side
#[derive(Args, Debug)]
#[command(
    after_help = "Examples:\n  repro report results/quickstart\n  repro report results/sweep --declare sweep.toml\n  repro report results/adam results/adagrad --measures test_auc,test_logloss --against fm"
)]
pub struct ReportArguments {
    /// Folders that `repro run` or `repro compare` wrote
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Where to write the runs side by side [default, for several: results/side-by-side]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The columns for each run in the table of all runs, as in test_auc,test_logloss
    #[arg(long, value_name = "MEASURES", value_delimiter = ',', value_parser = |name: &str| Measure::try_from(name.to_owned()))]
    measures: Vec<Measure>,
    /// Mark the results in that table that differ from this model's beyond noise
    #[arg(long, value_name = "MODEL")]
    against: Option<String>,
    /// Take the title, tables, figures, claims and notes from this experiment file. With one folder and no
    /// --out, they are kept from now on
    #[arg(long, value_name = "FILE")]
    declare: Option<PathBuf>,
    /// Override a key of that file with a TOML value
    #[arg(long, value_name = "KEY=VALUE", requires = "declare")]
    set: Vec<String>,
}

pub fn execute(arguments: &ReportArguments) -> Result<()> {
    let folders = arguments.folders.iter().unique().collect_vec();
    let mut runs: Vec<Results> = folders.iter().map(|folder| Results::load(folder)).try_collect()?;
    for Results { folder, .. } in &runs {
        ensure!(
            folder.records().is_dir(),
            "{} has no records/ to draw from; run its experiment again",
            folder.root().display()
        );
    }
    let source = arguments.declare.as_ref().map(|file| shipped::open(file, &arguments.set)).transpose()?;
    let is_own_report =
        arguments.out.is_none() && arguments.measures.is_empty() && arguments.against.is_none();
    if let (true, [results]) = (is_own_report, runs.as_mut_slice()) {
        if let Some(source) = &source {
            let _lock = results.folder.lock(Access::Exclusive)?;
            declare(&mut results.run, source)?;
            results.run.save(&results.folder.run_file())?;
        }
        present(&report::write(results)?, &results.folder);
        return Ok(());
    }
    let out = Folder::new(arguments.out.as_deref().unwrap_or("results/side-by-side".as_ref()));
    ensure!(
        !out.run_file().exists(),
        "{} holds a run's own report; choose another --out",
        out.root().display()
    );
    if let Some(source) = &source {
        runs.iter_mut().try_for_each(|results| declare(&mut results.run, source))?;
    }
    let title: Option<String> = source.as_ref().and_then(|source| source.typed(&["title"]));

    let short = folders.iter().map(|folder| Some(folder.file_name()?.display().to_string()));
    let short = short.collect::<Option<Vec<_>>>().filter(|names| names.iter().all_unique());
    let names = short.unwrap_or_else(|| folders.iter().map(|folder| folder.display().to_string()).collect());
    let runs = names.into_iter().zip(runs).collect_vec();
    let options = side_by_side::Options {
        title: title.as_deref(),
        is_declared: source.is_some(),
        measures: &arguments.measures,
        against: arguments.against.as_deref(),
    };
    present(&side_by_side::write(&runs, &options, &out)?, &out);
    Ok(())
}

fn declare(run: &mut Run, source: &Source) -> Result<()> {
    let title = source.typed(&["title"]);
    replace_declarations(&mut run.experiment, source, &run.trials)?;
    run.title = title.unwrap_or(run.title.clone());
    Ok(())
}
