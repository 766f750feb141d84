//! The worker process: it trains the jobs that it is sent, and writes their records.

use std::io::stdout;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use tch::Device;

use super::messages::{Job, JobTrial, Order, Reply, send};
use super::record::{HeldOutScores, store_record};
use super::{Folder, Record};
use crate::data::Dataset;
use crate::files::Versioned;
use crate::models::Registry;
use crate::ops::system;
use crate::train::{Engine, Finished, Outcome, Status, Training};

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
    let start = |trial: &JobTrial| folder.start_weights(&trial.plan, trial.start.as_deref(), &data.schema);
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
        for (index, outcome) in
            training.outcomes().into_iter().enumerate().filter(|(index, _)| !has_ended[*index])
        {
            let paused = Outcome {
                status: Status::Pruned,
                cause: None,
                epochs: training.epochs(),
                reached_limit: false,
                ..outcome
            };
            // Another Slurm task may have taken an equal trial of another model to its end meanwhile.
            let stored = Record::load(&folder.trial_file(&job.trials[index].id, "json"));
            if !stored.is_ok_and(|stored| stored.outcome.status == Status::Ok) {
                record(&folder, &job.trials[index], paused, HeldOutScores::default())?;
            }
        }
    }
    if has_ended.contains(&true) {
        for (index, finished) in
            training.finish()?.into_iter().enumerate().filter(|(index, _)| has_ended[*index])
        {
            store(&folder, &job.trials[index], finished)?;
        }
    }
    Ok(Reply::Done)
}

fn store(folder: &Folder, trial: &JobTrial, finished: Finished) -> Result<()> {
    let mut scores = HeldOutScores::default();
    if let Some(held_out) = &finished.held_out {
        finished.weights.save(&folder.trial_file(&trial.id, "safetensors"))?;
        scores = HeldOutScores::of(held_out);
    }
    record(folder, trial, finished.outcome, scores)?;
    let _ = std::fs::remove_file(folder.trial_file(&trial.id, "checkpoint"));
    Ok(())
}

pub(super) fn record(
    folder: &Folder,
    trial: &JobTrial,
    outcome: Outcome,
    scores: HeldOutScores,
) -> Result<()> {
    let (id, start, data) = (trial.id.clone(), trial.start.clone(), Some(trial.data.clone()));
    store_record(folder, Record { id, start, data, ..Record::unstored(outcome) }, scores)
}
