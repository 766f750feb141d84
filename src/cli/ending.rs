//! What a run prints at its end, and its exit status.

use std::process::ExitCode;

use super::messages::{fail, note, show, tell_program};
use crate::report::Report;
use crate::sweep::Folder;
use crate::text::plain;
use crate::workflow::{Conclusion, Shortfall};

pub const INCOMPLETE: u8 = 3;
const CHECK_FAILED: u8 = 4;
pub const INTERRUPTED: u8 = 130;

pub fn present(report: &Report, folder: &Folder) {
    show(&report.terminal);
    report.advice.iter().for_each(|advice| note(&format!("advice: {}", plain(advice))));
    show(&format!("\nReport: {}", folder.root().join("report.html").display()));
    tell_program("folder", &folder.root().to_string_lossy());
}

/// With `check`, a failed verdict fails the run.
pub fn conclude(Conclusion { report, shortfall }: &Conclusion, folder: &Folder, check: bool) -> ExitCode {
    present(report, folder);
    match shortfall {
        Some(shortfall @ Shortfall::Interrupted(_)) => {
            note(&shortfall.to_string());
            ExitCode::from(INTERRUPTED)
        }
        Some(shortfall) => {
            fail(&shortfall.to_string());
            ExitCode::from(INCOMPLETE)
        }
        None if check && report.check_failed => {
            fail("the check failed; see the verdicts above");
            ExitCode::from(CHECK_FAILED)
        }
        None => ExitCode::SUCCESS,
    }
}
