//! `repro report`: redraw from stored results, and set several runs side by side.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use itertools::Itertools;

use super::{note, show};
use crate::report::{self, Report, side_by_side};
use crate::sweep::{Folder, Results};

/// Redraw a report without training, also during a run; or set several runs side by side
#[derive(Args, Debug)]
#[command(
    after_help = "Examples:\n  repro report results/quickstart\n  repro report results/adam results/adagrad"
)]
pub struct ReportArguments {
    /// Folders that `repro run` or `repro compare` wrote
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Where to write the runs side by side [default, for several: results/side-by-side]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn execute(arguments: &ReportArguments) -> Result<ExitCode> {
    let folders = arguments.folders.iter().unique().collect_vec();
    let runs: Vec<Results> = folders.iter().map(|folder| Results::load(folder)).try_collect()?;
    for Results { folder, .. } in &runs {
        ensure!(
            folder.records().is_dir(),
            "{} has no records/ to draw from; run its experiment again",
            folder.root().display()
        );
    }
    let out = match (&arguments.out, runs.as_slice()) {
        (None, [results]) => {
            present(&report::write(results)?, &results.folder);
            return Ok(ExitCode::SUCCESS);
        }
        (out, _) => Folder::new(out.as_deref().unwrap_or("results/side-by-side".as_ref())),
    };
    ensure!(
        !out.run_file().exists(),
        "{} holds a run's own report; choose another --out",
        out.root().display()
    );
    runs.iter().try_for_each(|results| report::write(results).map(drop))?;

    let short = folders.iter().map(|folder| Some(folder.file_name()?.display().to_string()));
    let short = short.collect::<Option<Vec<_>>>().filter(|names| names.iter().all_unique());
    let names = short.unwrap_or_else(|| folders.iter().map(|folder| folder.display().to_string()).collect());
    present(&side_by_side::write(&names.into_iter().zip(runs).collect_vec(), &out)?, &out);
    Ok(ExitCode::SUCCESS)
}

pub(super) fn present(report: &Report, folder: &Folder) {
    show(&report.terminal);
    report.advice.iter().for_each(|advice| note(&format!("advice: {}", report::text::plain(advice))));
    show(&format!("\nReport: {}", folder.root().join("report.html").display()));
}
