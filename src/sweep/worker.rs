//! The worker process: it trains the jobs that it is sent, and writes their records.

use std::io::stdout;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use tch::Device;

use super::messages::{Job, JobTrial, Order, Reply, send};
use super::{Folder, Record};
use crate::data::Dataset;
use crate::files::{self, Checksum, Versioned};
use crate::models::Registry;
use crate::ops::system;
use crate::train::{Engine, Finished, Outcome, Status, Training, Weights};

/// Training runs at least this many times as long as saving its checkpoints takes.
const CHECKPOINT_SPACING: f64 = 10.0;

/// Serves orders from standard input until it closes. `stop` is set by a signal, or by an order.
pub fn serve(registry: &Registry, stop: &'static AtomicBool) {
    let (sender, jobs) = mpsc::channel();
    std::thread::spawn(move || {
        for line in std::io::stdin().lines().map_while(Result::ok) {
            match serde_json::from_str(&line) {
                Ok(Order::Train(job)) => drop(sender.send(job)),
                Ok(Order::Threads(threads)) => system::set_threads(threads),
                Ok(Order::Stop) => stop.store(true, Ordering::Relaxed),
                Err(_) => {}
            }
        }
        // The sweep is gone, perhaps killed. libtorch's destructors must not run under a training thread.
        // SAFETY: `_exit` ends the process at once, and every file is written atomically.
        unsafe { libc::_exit(0) }
    });
    for job in jobs {
        let reply = train(registry, &job, stop).unwrap_or_else(|error| Reply::Failed(format!("{error:#}")));
        send(&mut stdout(), &reply);
    }
}

fn train(registry: &Registry, job: &Job, stop: &AtomicBool) -> Result<Reply> {
    let engine = match job.gpu {
        Some(gpu) => system::cuda_devices()
            .map(|_| Engine::Expressions(Device::Cuda(gpu)))
            .map_err(|cause| anyhow!(cause))?,
        None if job.is_stacked => Engine::Expressions(Device::Cpu),
        None => Engine::Kernels,
    };
    let (data, folder) = (Dataset::reopen(&job.data)?, Folder::new(&job.results));
    let setups = job.trials.iter().map(|trial| trial.plan.setup()).collect_vec();
    let start = |trial: &JobTrial| {
        let vectors = || trial.plan.vectors().map(|checksum| folder.vectors_file(checksum, &data.schema));
        let file = trial.start.as_ref().map(|id| folder.trial_file(id, "safetensors")).or_else(vectors);
        file.map(|file| Weights::load(&file)).transpose()
    };
    let mut training = Training::new(
        registry,
        &data,
        &setups,
        &job.trials.iter().map(start).collect::<Result<Vec<_>>>()?,
        engine,
    )?;
    let checkpoints = job.trials.iter().map(|trial| folder.trial_file(&trial.id, "checkpoint")).collect_vec();
    // Without a whole checkpoint the trial starts over, and comes to the same end.
    let _ = training.resume(&checkpoints);
    let save = |training: &Training| {
        checkpoints.iter().enumerate().try_for_each(|(trial, path)| training.save_checkpoint(trial, path))
    };

    let (mut saved, mut spacing) = (Instant::now(), job.checkpoint_seconds);
    while !training.is_done() && job.until.is_none_or(|rung| training.epochs() < rung as f64) {
        if stop.load(Ordering::Relaxed) {
            return save(&training).map(|()| Reply::Stopped);
        }
        if saved.elapsed().as_secs_f64() > spacing {
            let began = Instant::now();
            save(&training)?;
            (saved, spacing) = (
                Instant::now(),
                job.checkpoint_seconds.max(CHECKPOINT_SPACING * began.elapsed().as_secs_f64()),
            );
        }
        training.advance();
        send(&mut stdout(), &Reply::Progress { epochs: training.epochs() });
    }

    let has_ended = (0..setups.len()).map(|trial| training.has_ended(trial)).collect_vec();
    if has_ended.contains(&false) {
        save(&training)?;
        for (place, outcome) in
            training.outcomes().into_iter().enumerate().filter(|(place, _)| !has_ended[*place])
        {
            let paused = Outcome {
                status: Status::Pruned,
                cause: None,
                epochs: training.epochs(),
                reached_limit: false,
                ..outcome
            };
            // Another Slurm task may have taken an equal trial of another model to its end meanwhile.
            let stored = Record::load(&folder.trial_file(&job.trials[place].id, "json"));
            if !stored.is_ok_and(|stored| stored.outcome.status == Status::Ok) {
                record(&folder, &job.trials[place], paused, None)?;
            }
        }
    }
    if has_ended.contains(&true) {
        for (place, finished) in
            training.finish()?.into_iter().enumerate().filter(|(place, _)| has_ended[*place])
        {
            store(&folder, &job.trials[place], finished)?;
        }
    }
    Ok(Reply::Done)
}

/// The record comes last, so that a trial with a record has its other files.
fn store(folder: &Folder, trial: &JobTrial, finished: Finished) -> Result<()> {
    let scores = (finished.outcome.status == Status::Ok).then(|| bytemuck::cast_slice(&finished.test_scores));
    if let Some(scores) = scores {
        finished.weights.save(&folder.trial_file(&trial.id, "safetensors"))?;
        files::write(&folder.trial_file(&trial.id, "scores"), scores)?;
    }
    record(folder, trial, finished.outcome, scores.map(Checksum::of))?;
    let _ = std::fs::remove_file(folder.trial_file(&trial.id, "checkpoint"));
    Ok(())
}

pub(super) fn record(
    folder: &Folder,
    trial: &JobTrial,
    outcome: Outcome,
    scores: Option<Checksum>,
) -> Result<()> {
    Record {
        id: trial.id.clone(),
        start: trial.start.clone(),
        data: Some(trial.data.clone()),
        scores,
        outcome,
    }
    .save(&folder.trial_file(&trial.id, "json"))
}
