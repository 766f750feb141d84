//! `--slurm`: submitting a sweep, and what its jobs then run.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::console::Console;
use super::ending::{INCOMPLETE, INTERRUPTED, conclude};
use super::messages::{note, show};
use super::options::RunArguments;
use crate::data::{self, Schema, Summary, Task};
use crate::experiment::{PlannedTrial, train_shares, with_prerequisites};
use crate::files::Versioned;
use crate::models::Registry;
use crate::sweep::slurm::{self, Queueing, Submission};
use crate::sweep::{Access, Ending, Folder, Ledger, Run, State, StoredDataset, Sweep, Workers};
use crate::train::footprint;
use crate::workflow::steps::{describe_first_fold, save_run, train};
use crate::workflow::{Checked, Conclusion, Job};

fn submission(job: &Job, arguments: &RunArguments, ledger: &Ledger, seconds: &[f64]) -> Result<Submission> {
    Ok(Submission {
        results: std::path::absolute(ledger.folder.root())?,
        run: ledger.run.clone(),
        request: job.experiment.request.clone(),
        machine: job.machine.clone(),
        check: arguments.check,
        stages: slurm::packed(&slurm::stages(ledger, &job.wanted), seconds, usize::MAX),
        wanted: job.wanted.clone(),
    })
}

pub fn sbatch_options(arguments: &RunArguments) -> Result<Vec<String>> {
    let split = |options: &String| {
        shlex::split(options).with_context(|| format!("--sbatch {options}: a quote is not closed"))
    };
    let options: Vec<String> = arguments.options.sbatch.iter().map(split).flatten_ok().try_collect()?;
    slurm::check_options(&options).map(|()| options)
}

fn queueing(arguments: &RunArguments, array_limit: usize) -> Result<Queueing> {
    let max_running = arguments.options.max_running.map(usize::from);
    Ok(Queueing { array_limit, max_running, options: sbatch_options(arguments)? })
}

/// Whether these trials are in the queue already. Fails if others for this folder are.
fn is_queued(folder: &Folder, run: &Run, wanted: &[bool]) -> Result<bool> {
    let Some((earlier, jobs)) = slurm::queued(folder)? else { return Ok(false) };
    let jobs = jobs.iter().join(" ");
    ensure!(
        (&earlier.run.trials, &earlier.run.data_fingerprint, &earlier.wanted[..])
            == (&run.trials, &run.data_fingerprint, wanted),
        "other trials are queued for {}; wait for them, end them with `scancel {jobs}`, or choose another --out",
        folder.root().display()
    );
    show(&format!("These trials are queued already, as jobs {jobs}"));
    Ok(true)
}

/// Shows the scripts. The data is not read: it is taken to be that of the folder's last run, and each trial
/// to be long enough for a task of its own.
pub fn preview(job: &Job, arguments: &RunArguments) -> Result<()> {
    let Job { experiment, folder, machine, wanted, .. } = job;
    let unread = Schema {
        task: Task::Regression,
        feature_count: 0,
        fields: Ok(Vec::new()),
        vocabulary: String::new(),
        label_range: (0.0, 0.0),
        label_deviation: 1.0,
        label_mean: 0.0,
        item_fields: Vec::new(),
    };
    let last = Run::load(&folder.run_file()).ok();
    let (schema, data, fingerprint, mut other_datasets) = last
        .map_or((unread, Summary::default(), String::new(), Vec::new()), |run| {
            (run.schema, run.data, run.data_fingerprint, run.other_datasets)
        });
    let unread_fold = |fold: usize| StoredDataset {
        schema: schema.clone(),
        rows: data.rows,
        fingerprint: fold.to_string(),
        test_rows: Default::default(),
    };
    other_datasets.extend(
        (other_datasets.len()
            ..train_shares(&experiment.trials).len() * experiment.request.data.fold_count() - 1)
            .map(unread_fold),
    );

    let run =
        Run { other_datasets, ..describe_first_fold(experiment, machine, (&schema, &data, &fingerprint)) };
    let ledger = Ledger::new(folder, &run, vec![true; wanted.len()]);
    let queueing = queueing(arguments, slurm::array_limit().unwrap_or(slurm::USUAL_ARRAY_LIMIT))?;
    let options = shlex::try_join(queueing.options.iter().map(String::as_str))?;
    let seconds = vec![f64::MAX; wanted.len()];
    for script in submission(job, arguments, &ledger, &seconds)?.scripts(&queueing)? {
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

pub fn submit(mut checked: Checked, arguments: &RunArguments) -> Result<()> {
    let job @ Job { registry, folder, wanted, .. } = checked.job;
    if is_queued(folder, &checked.run, wanted)? {
        return Ok(());
    }
    let _lock = checked.store()?;
    let ledger = checked.ledger();
    let missing =
        ledger.states.iter().zip(wanted).filter(|(state, wanted)| **wanted && **state != State::Done).count();
    let engine = job.machine.engine();
    // A repeat's settings are not known yet.
    let estimate = |plan: &PlannedTrial| {
        if !plan.is_built() {
            return 0.0;
        }
        let data = &checked.data[plan.dataset].dataset;
        let size = footprint(registry, data, plan.setup(), engine).ok().filter(|_| plan.best_of.is_empty());
        size.map_or(f64::from(u32::MAX), |size| size.seconds(data.train.len()))
    };
    let seconds = ledger.run.trials.iter().map(estimate).collect_vec();
    let mut submission = submission(job, arguments, &ledger, &seconds)?;
    let jobs = submission.submit(&seconds, &queueing(arguments, slurm::array_limit()?)?)?;
    show(&format!("Submitted {missing} trials and their report as jobs {}", jobs.iter().join(" ")));
    show(&format!(
        "Logs: {}\nReport, when the last job ends: {}",
        submission.folder()?.display(),
        folder.root().join("report.html").display()
    ));
    Ok(())
}

/// Trains a task's trials as far as they can go, or writes the report. A requeued job may do either twice.
pub fn work(registry: &Registry, path: &Path, task: Option<usize>) -> Result<ExitCode> {
    let Submission { results, run, request, machine, wanted, check, stages } = Submission::load(path)?;
    let (folder, data) =
        (Folder::new(&results), data::prepare_all(&request, &train_shares(&run.trials), &note)?);
    ensure!(
        data.iter().map(|fold| &fold.dataset.fingerprint).eq(run.datasets().map(|fold| fold.fingerprint)),
        "the data has changed since the jobs were submitted; submit them again"
    );
    let train_own = |ledger: &mut Ledger, wanted: &[bool], access| {
        train(
            &Sweep { registry, data: &data, machine: &machine, wanted, access },
            ledger,
            &mut Workers::default(),
            &Console,
        )
    };
    let mut own = vec![false; run.trials.len()];
    let Some(task) = task else {
        let _lock = wait_for_lock(&folder, Access::Exclusive)?;
        save_run(&folder, &run, &Console)?;
        // Nothing new is trained here; only best weights that an earlier plan removed are made again.
        let mut ledger = Ledger::new(&folder, &run, vec![true; own.len()]);
        let ending = train_own(&mut ledger, &own, Access::Exclusive)?;
        return Ok(conclude(&Conclusion::draw(&folder, &wanted, ending)?, &folder, check));
    };
    let indices = stages.iter().flatten().nth(task).context("there is no such task")?;
    indices.iter().for_each(|&index| own[index] = true);
    let _lock = wait_for_lock(&folder, Access::Shared)?;
    let mut ledger = Ledger::new(&folder, &run, with_prerequisites(&run.trials, own.clone()));
    let ending = train_own(&mut ledger, &own, Access::Shared)?;
    if ending == Ending::Interrupted {
        return Ok(ExitCode::from(INTERRUPTED));
    }
    let held_up = indices.iter().filter_map(|&index| missing_prerequisite(&ledger, index)).collect_vec();
    held_up.iter().for_each(|cause| note(cause));
    Ok(if held_up.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(INCOMPLETE) })
}

fn missing_prerequisite(ledger: &Ledger, index: usize) -> Option<String> {
    let plans = &ledger.run.trials;
    let other = plans[index].waits_for().find(|&other| ledger.states[other] != State::Done)?;
    Some(format!(
        "error: {} needs {}, which has not finished; see that task's log, and submit the sweep again",
        plans[index].label(),
        plans[other].label()
    ))
}

fn wait_for_lock(folder: &Folder, access: Access) -> Result<std::fs::File> {
    let mut lock = folder.try_lock(access)?;
    if lock.is_none() {
        note(&format!("Waiting, since another run is using {}", folder.root().display()));
    }
    loop {
        if let Some(lock) = lock {
            return Ok(lock);
        }
        std::thread::sleep(Duration::from_millis(500));
        lock = folder.try_lock(access)?;
    }
}
