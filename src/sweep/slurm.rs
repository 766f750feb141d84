//! A sweep as Slurm job arrays over a shared folder: a task per trial, a stage for each depth of
//! pre-training and each rung of a halving, and the report last.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Folder, Ledger, Machine, Run, State};
use crate::data::Request;
use crate::files::{self, Versioned};

/// Slurm's default `MaxArraySize`, for a dry run where there is no Slurm to ask.
pub const USUAL_ARRAY_LIMIT: usize = 1001;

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
    /// Each stage's trials. Tasks are numbered through all the stages.
    pub stages: Vec<Vec<usize>>,
}

impl Versioned for Submission {}

/// A batch script, and the stage that it belongs to.
pub struct Script {
    pub stage: usize,
    pub name: String,
    pub text: String,
}

/// The wanted trials that lack a record, in stages that each wait for the one before.
pub fn stages(ledger: &Ledger, wanted: &[bool]) -> Vec<Vec<usize>> {
    let plans = &ledger.run.trials;
    let by_model = plans.iter().into_group_map_by(|plan| plan.model.as_str());
    let mut depths: BTreeMap<&str, usize> = by_model.keys().map(|model| (*model, 0)).collect();
    for _ in 0..by_model.len() {
        for (model, own) in &by_model {
            let parents = own.iter().flat_map(|plan| plan.prerequisites()).map(|group| &plans[group[0]]);
            let depth = parents.map(|parent| depths[parent.model.as_str()] + 1).max();
            depths.insert(model, depth.unwrap_or(0));
        }
    }
    let (mut stages, mut seen) = (BTreeMap::<_, Vec<usize>>::new(), HashSet::new());
    for (place, plan) in
        plans.iter().enumerate().filter(|(place, _)| wanted[*place] && ledger.states[*place] != State::Done)
    {
        if plan.halving.is_some()
            || ledger.identities[place].as_ref().is_none_or(|identity| seen.insert(&identity.id))
        {
            let rungs = plan.halving.as_ref().map_or(0, |halving| halving.rungs.len());
            (0..=rungs)
                .for_each(|rung| stages.entry((depths[plan.model.as_str()], rung)).or_default().push(place));
        }
    }
    stages.into_values().collect()
}

/// The cluster's `MaxArraySize`.
pub fn array_limit() -> Result<usize> {
    let config = output(Command::new("scontrol").args(["show", "config"]))?;
    let value = config
        .lines()
        .find_map(|line| line.strip_prefix("MaxArraySize")?.rsplit('=').next()?.trim().parse().ok());
    value.filter(|&limit| limit > 0).context("this cluster allows no job arrays (MaxArraySize)")
}

impl Submission {
    /// Where the scripts, the logs and this description lie.
    pub fn folder(&self) -> Result<PathBuf> {
        let name = format!("slurm-{}", &blake3::hash(&self.to_json()?).to_hex()[..12]);
        Ok(Folder::new(&self.results).records().join(name))
    }

    pub fn scripts(&self, array_limit: usize) -> Result<Vec<Script>> {
        let quote = |path: &Path| {
            Ok::<_, anyhow::Error>(
                shlex::try_quote(path.to_str().context("a path is not UTF-8")?)?.into_owned(),
            )
        };
        let command = format!(
            "exec {} slurm-task {}",
            quote(&std::env::current_exe()?)?,
            quote(&self.folder()?.join("submission.json"))?
        );
        let script = |stage: usize, name: String, options: &str, argument: &str| {
            let text = format!(
                "#!/bin/sh\n#SBATCH --job-name=repro-{name}\n#SBATCH --requeue\n#SBATCH --open-mode=append\n{options}\n{command}{argument}\n"
            );
            Script { stage, name: format!("{name}.sh"), text }
        };
        let (mut scripts, mut first) = (Vec::new(), 0);
        for (stage, trials) in self.stages.iter().enumerate() {
            for array in trials.chunks(array_limit) {
                let options = format!("#SBATCH --array=0-{}", array.len() - 1);
                scripts.push(script(
                    stage,
                    format!("trials-{}", scripts.len() + 1),
                    &options,
                    &format!(" $(({first} + SLURM_ARRAY_TASK_ID))"),
                ));
                first += array.len();
            }
        }
        scripts.push(script(self.stages.len(), "report".into(), "", ""));
        Ok(scripts)
    }

    /// Submits the scripts with the user's `options`, and returns the jobs' ids, the report's last.
    pub fn submit(&self, scripts: &[Script], options: &[String]) -> Result<Vec<String>> {
        let (folder, mut jobs) = (self.folder()?, Vec::<(usize, String)>::new());
        self.save(&folder.join("submission.json"))?;
        for script in scripts {
            files::write(&folder.join(&script.name), script.text.as_bytes())?;
            let mut sbatch = Command::new("sbatch");
            // Slurm expands `%` anywhere in a log's path, and so would in a working folder put before it.
            let log = format!("--output={}/%x-%j.log", folder.to_string_lossy().replace('%', "%%"));
            sbatch.current_dir(&folder).args(["--parsable", &log]).args(options);
            // `afterany`, since a trial that fails must not hold up the rest.
            let before =
                jobs.iter().filter(|(stage, _)| stage + 1 == script.stage).map(|(_, id)| id).join(":");
            if !before.is_empty() {
                sbatch.arg(format!("--dependency=afterany:{before}"));
            }
            let queued = jobs.iter().map(|(_, id)| id).join(" ");
            let answer = output(sbatch.arg(&script.name)).map_err(|error| match queued.is_empty() {
                true => error,
                false => error
                    .context(format!("only jobs {queued} were submitted; run again when they have ended")),
            })?;
            jobs.push((script.stage, answer.trim().split(';').next().unwrap_or_default().to_owned()));
        }
        Ok(jobs.into_iter().map(|(_, id)| id).collect())
    }
}

fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command
        .output()
        .with_context(|| format!("cannot run `{name}`; --slurm works on a cluster's login node"))?;
    ensure!(output.status.success(), "`{name}` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
