//! `--slurm`: submitting a sweep, and what its jobs then run.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::run::{RunArguments, conclude, train};
use super::{note, show};
use crate::data::{self, Schema, Summary, Task};
use crate::experiment::{Experiment, with_prerequisites};
use crate::files::Versioned;
use crate::models::Registry;
use crate::sweep::slurm::{self, Submission};
use crate::sweep::{Access, Ending, Folder, Ledger, Run, State};

fn submission(
    experiment: &Experiment,
    arguments: &RunArguments,
    ledger: &Ledger,
    wanted: Vec<bool>,
) -> Result<Submission> {
    Ok(Submission {
        results: std::path::absolute(ledger.folder.root())?,
        run: ledger.run.clone(),
        request: experiment.request.clone(),
        machine: arguments.options.machine(),
        check: arguments.check,
        stages: slurm::stages(ledger, &wanted),
        wanted,
    })
}

fn sbatch_options(arguments: &RunArguments) -> Result<Vec<String>> {
    let split = |options: &String| {
        shlex::split(options).with_context(|| format!("--sbatch {options}: a quote is not closed"))
    };
    arguments.options.sbatch.iter().map(split).flatten_ok().collect()
}

/// Shows the scripts. The data is not read, and is taken to be that of the folder's last run.
pub fn preview(
    experiment: &Experiment,
    arguments: &RunArguments,
    folder: &Folder,
    wanted: Vec<bool>,
) -> Result<()> {
    let unread = Schema {
        task: Task::Regression,
        feature_count: 0,
        fields: Ok(Vec::new()),
        vocabulary: String::new(),
        label_range: (0.0, 0.0),
        label_deviation: 1.0,
        label_mean: 0.0,
    };
    let last = Run::load(&folder.run_file()).ok();
    let (schema, data, fingerprint) = last.map_or((unread, Summary::default(), String::new()), |run| {
        (run.schema, run.data, run.data_fingerprint)
    });
    let run = super::run::describe_run(experiment, arguments, (&schema, &data, &fingerprint));
    let ledger = Ledger::new(folder, &run, vec![true; wanted.len()]);
    let limit = slurm::array_limit().unwrap_or(slurm::USUAL_ARRAY_LIMIT);
    let options = shlex::try_join(sbatch_options(arguments)?.iter().map(String::as_str))?;
    for script in submission(experiment, arguments, &ledger, wanted)?.scripts(limit)? {
        let order = if script.stage == 0 { String::new() } else { format!(", after stage {}", script.stage) };
        show(&format!(
            "\n# stage {}{order}: sbatch {options} {}\n{}",
            script.stage + 1,
            script.name,
            script.text
        ));
    }
    Ok(())
}

pub fn submit(
    experiment: &Experiment,
    arguments: &RunArguments,
    ledger: &Ledger,
    wanted: Vec<bool>,
) -> Result<ExitCode> {
    let missing = ledger
        .states
        .iter()
        .zip(&wanted)
        .filter(|(state, wanted)| **wanted && **state != State::Done)
        .count();
    let submission = submission(experiment, arguments, ledger, wanted)?;
    let jobs = submission.submit(&submission.scripts(slurm::array_limit()?)?, &sbatch_options(arguments)?)?;
    show(&format!("Submitted {missing} trials and their report as jobs {}", jobs.join(" ")));
    show(&format!(
        "Logs: {}\nReport, when the last job ends: {}",
        submission.folder()?.display(),
        ledger.folder.root().join("report.html").display()
    ));
    Ok(ExitCode::SUCCESS)
}

/// Trains one trial as far as it can go, or writes the report. A requeued job may do either twice.
pub fn work(registry: &Registry, path: &Path, task: Option<usize>) -> Result<ExitCode> {
    let Submission { results, run, request, machine, wanted, check, stages } = Submission::load(path)?;
    let (folder, prepared) = (Folder::new(&results), data::prepare(&request, &note)?);
    ensure!(
        prepared.dataset.fingerprint == run.data_fingerprint,
        "the data has changed since the jobs were submitted; submit them again"
    );
    let mut own = vec![false; run.trials.len()];
    let Some(task) = task else {
        let _lock = folder.lock(Access::Exclusive)?;
        run.save(&folder.run_file())?;
        // Nothing new is trained here; only best weights that an earlier plan removed are made again.
        let mut ledger = Ledger::new(&folder, &run, vec![true; own.len()]);
        let ending = train(registry, &prepared, &machine, &mut ledger, &own, Access::Exclusive)?;
        return conclude(&folder, &wanted, ending, check);
    };
    own[*stages.iter().flatten().nth(task).context("there is no such task")?] = true;
    let _lock = folder.lock(Access::Shared)?;
    let mut ledger = Ledger::new(&folder, &run, with_prerequisites(&run.trials, own.clone()));
    let ending = train(registry, &prepared, &machine, &mut ledger, &own, Access::Shared)?;
    Ok(if ending == Ending::Complete { ExitCode::SUCCESS } else { ExitCode::from(130) })
}
