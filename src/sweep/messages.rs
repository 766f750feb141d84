//! What a sweep and its worker processes say to each other: a line of JSON per message.

use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::experiment::PlannedTrial;

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Train(Job),
    /// How many cores large products may use from now on.
    Threads(usize),
    /// Save a checkpoint and stop.
    Stop,
}

/// A stack of trials to train.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub data: PathBuf,
    pub results: PathBuf,
    pub gpu: Option<usize>,
    pub is_stacked: bool,
    pub checkpoint_seconds: f64,
    /// The rung of a halving to pause at.
    pub until: Option<usize>,
    pub trials: Vec<JobTrial>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobTrial {
    /// In the plan.
    pub index: usize,
    pub id: String,
    pub start: Option<String>,
    /// The data's fingerprint.
    pub data: String,
    pub plan: PlannedTrial,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Progress {
        epochs: f64,
    },
    /// The job's records are written.
    Done,
    Stopped,
    /// A fault that is not the trial's, such as a full disk. It ends the sweep.
    Failed(String),
}

/// A failure means that the other side is gone, which its reader will notice.
pub fn send(to: &mut impl Write, message: &impl Serialize) {
    if let Ok(line) = serde_json::to_string(message) {
        // The line break in front ends whatever a model may have printed.
        let _ = to.write_all(format!("\n{line}\n").as_bytes()).and_then(|()| to.flush());
    }
}
