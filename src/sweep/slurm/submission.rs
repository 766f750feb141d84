//! What is submitted: a description of the sweep, and the scripts that run it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::commands;
use super::stages::{Stage, packed};
use crate::data::Request;
use crate::files::{self, Versioned};
use crate::sweep::{Folder, Machine, Run};

const DESCRIPTION: &str = "submission.json";
const JOBS: &str = "jobs.json";

/// All that the tasks need. They never read the experiment file, which may be edited while they queue.
#[derive(Serialize, Deserialize)]
pub struct Submission {
    pub results: PathBuf,
    pub run: Run,
    pub request: Request,
    pub machine: Machine,
    pub wanted: Vec<bool>,
    /// Whether the report's job fails on a failed check.
    pub check: bool,
    /// Tasks are numbered through all the stages.
    pub stages: Vec<Stage>,
}

impl Versioned for Submission {
    const MIGRATIONS: &[fn(&mut serde_json::Value)] = &[give_each_trial_a_task];
}

fn give_each_trial_a_task(submission: &mut serde_json::Value) {
    let stages = submission.get_mut("stages").and_then(|stages| stages.as_array_mut());
    for trial in stages.into_iter().flatten().filter_map(|stage| stage.as_array_mut()).flatten() {
        *trial = vec![trial.take()].into();
    }
}

#[derive(Serialize, Deserialize)]
struct Jobs {
    ids: Vec<u64>,
}

impl Versioned for Jobs {}

/// What the cluster and the user ask of the jobs.
pub struct Queueing {
    pub array_limit: usize,
    /// The most tasks to run at once.
    pub max_running: Option<usize>,
    /// The user's options for sbatch.
    pub options: Vec<String>,
}

/// A batch script, and the stage that it belongs to.
pub struct Script {
    pub stage: usize,
    pub name: String,
    pub text: String,
    /// sbatch's option for its tasks' numbers.
    array: Option<String>,
}

/// An earlier submission to this folder whose jobs have not all ended, and those jobs.
pub fn queued(folder: &Folder) -> Result<Option<(Submission, Vec<u64>)>> {
    let indices = fs::read_dir(folder.records()).into_iter().flatten().flatten().map(|entry| entry.path());
    let submitted =
        indices.filter_map(|index| Some((Jobs::load(&index.join(JOBS)).ok()?, index))).collect_vec();
    let active = if submitted.is_empty() { Vec::new() } else { commands::active_jobs()? };
    for (Jobs { mut ids }, index) in submitted {
        ids.retain(|id| active.contains(id));
        if !ids.is_empty() {
            return Ok(Some((Submission::load(&index.join(DESCRIPTION))?, ids)));
        }
    }
    Ok(None)
}

impl Submission {
    /// Where the scripts, the logs and this description lie.
    pub fn folder(&self) -> Result<PathBuf> {
        let name = format!("slurm-{}", &blake3::hash(&self.to_json()?).to_hex()[..12]);
        Ok(Folder::new(&self.results).records().join(name))
    }

    pub fn scripts(&self, queueing: &Queueing) -> Result<Vec<Script>> {
        let quote = |path: &Path| {
            anyhow::Ok(shlex::try_quote(path.to_str().context("a path is not UTF-8")?)?.into_owned())
        };
        let (program, description) =
            (quote(&std::env::current_exe()?)?, quote(&self.folder()?.join(DESCRIPTION))?);
        let script = |stage: usize, name: String, array: Option<String>, argument: &str| {
            let options =
                [format!("--job-name=repro-{name}"), "--requeue".into(), "--open-mode=append".into()];
            let options: String =
                options.iter().chain(&array).map(|option| format!("#SBATCH {option}\n")).collect();
            let text = format!("#!/bin/sh\n{options}exec {program} slurm-task {description}{argument}\n");
            Script { stage, name: format!("{name}.sh"), text, array }
        };
        let (mut scripts, mut first) = (Vec::new(), 0);
        for (stage, tasks) in self.stages.iter().enumerate() {
            let arrays = tasks.chunks(queueing.array_limit);
            let throttle = queueing.max_running.map(|most| format!("%{}", (most / arrays.len()).max(1)));
            for tasks in arrays {
                let array =
                    format!("--array=0-{}{}", tasks.len() - 1, throttle.as_deref().unwrap_or_default());
                let (name, number) =
                    (format!("trials-{}", scripts.len() + 1), format!(" $(({first} + SLURM_ARRAY_TASK_ID))"));
                scripts.push(script(stage, name, Some(array), &number));
                first += tasks.len();
            }
        }
        scripts.push(script(self.stages.len(), "report".into(), None, ""));
        Ok(scripts)
    }

    /// Returns the jobs' ids, the report's last. `seconds` has an estimate for each trial.
    ///
    /// A limit on queued jobs may belong to the user, an account or a partition, and counts other jobs too. So
    /// sbatch is left to say when it is reached, and the trials are then packed into half as many tasks.
    pub fn submit(&mut self, seconds: &[f64], queueing: &Queueing) -> Result<Vec<u64>> {
        let trials = self.stages.iter().map(|tasks| tasks.concat()).collect_vec();
        loop {
            let (mut ids, tasks) = (Vec::new(), self.stages.iter().flatten().count());
            let Err(error) = self.queue(queueing, &mut ids) else { return Ok(ids) };
            if !ids.is_empty() {
                commands::cancel(&ids)
                    .with_context(|| format!("{error:#}; jobs {} are left", ids.iter().join(" ")))?;
            }
            if !commands::is_over_limit(&error) || tasks == self.stages.len() {
                return Err(error);
            }
            self.stages = packed(&trials, seconds, tasks / 2);
        }
    }

    fn queue(&self, queueing: &Queueing, ids: &mut Vec<u64>) -> Result<()> {
        let (folder, scripts) = (self.folder()?, self.scripts(queueing)?);
        self.save(&folder.join(DESCRIPTION))?;
        for script in &scripts {
            files::write(&folder.join(&script.name), script.text.as_bytes())?;
            let earlier = scripts.iter().zip(&*ids).filter(|(other, _)| other.stage + 1 == script.stage);
            let earlier = earlier.map(|(_, id)| id).join(":");
            // `afterany`, since a trial that fails must not hold up the rest.
            let dependency = (!earlier.is_empty()).then(|| format!("--dependency=afterany:{earlier}"));
            // The array is given again here, where it outranks the environment's SBATCH_ARRAY_INX.
            let options =
                queueing.options.iter().chain(&script.array).chain(&dependency).cloned().collect_vec();
            ids.push(commands::sbatch(&folder, &options, &script.name)?);
        }
        Jobs { ids: ids.clone() }.save(&folder.join(JOBS))
    }
}
