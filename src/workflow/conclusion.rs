//! How a run has ended.

use std::fmt;

use anyhow::Result;
use itertools::Itertools;

use crate::report::{self, Report};
use crate::sweep::{Ending, Folder, Results};
use crate::train::Status;

pub struct Conclusion {
    pub report: Report,
    pub shortfall: Option<Shortfall>,
}

/// Why a run is not complete. Each number counts trials.
#[derive(Clone, Copy, Debug)]
pub enum Shortfall {
    Interrupted(usize),
    Crashed(usize),
    Unfinished(usize),
    NoGoodTrial,
}

impl Conclusion {
    /// Writes the report of what has finished.
    pub fn draw(folder: &Folder, wanted: &[bool], ending: Ending) -> Result<Self> {
        let results = Results::load(folder.root())?;
        let trials = results.trials.iter().zip(wanted).filter(|(_, is_wanted)| **is_wanted);
        let statuses = trials.map(|(trial, _)| Some(trial.record.as_ref()?.outcome.status)).collect_vec();
        let count = |status: Option<Status>| statuses.iter().filter(|own| **own == status).count();
        let shortfall = match (count(None), count(Some(Status::Crashed))) {
            (left, _) if ending == Ending::Interrupted => Some(Shortfall::Interrupted(left)),
            (_, crashed @ 1..) => Some(Shortfall::Crashed(crashed)),
            (left @ 1.., _) => Some(Shortfall::Unfinished(left)),
            _ => (count(Some(Status::Ok)) == 0).then_some(Shortfall::NoGoodTrial),
        };
        Ok(Self { report: report::write(&results)?, shortfall })
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Interrupted(left) => {
                write!(out, "interrupted with {left} trials left; the same command goes on from here")
            }
            Self::Crashed(count) => {
                write!(out, "{count} of the trials crashed; the same command tries them again")
            }
            Self::Unfinished(left) => {
                write!(out, "{left} of the trials did not finish; the same command goes on with them")
            }
            Self::NoGoodTrial => write!(out, "no trial finished well"),
        }
    }
}
