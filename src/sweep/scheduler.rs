//! Hands the trials that are ready to worker processes, as cores and memory allow.

use std::cmp::Reverse;
use std::collections::{HashSet, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use itertools::Itertools;

use super::chore::Chore;
use super::machine::Seat;
use super::messages::{Job, JobTrial, Order, Reply};
use super::process::{Mail, Process};
use super::{Access, Ledger, Machine, State, worker};
use crate::data::Prepared;
use crate::experiment::PlannedTrial;
use crate::files::Checksum;
use crate::models::Registry;
use crate::ops::system;
use crate::train::{Footprint, Outcome, Status, Training, footprint};

/// What a worker takes before it holds a trial.
const WORKER_BYTES: u64 = 150 << 20;
/// How long workers get to save their checkpoints after an interruption.
const GRACE: Duration = Duration::from_secs(10);
const TIDY_EVERY: Duration = Duration::from_secs(5);

/// What a sweep tells whoever shows its progress.
pub enum Event<'a> {
    /// How many of the wanted trials have their record, and the work that the others are.
    Settled {
        done: usize,
        total: usize,
        work_left: f64,
    },
    Started {
        seat: usize,
        trials: &'a [&'a PlannedTrial],
        work: f64,
    },
    Progress {
        seat: usize,
        epochs: f64,
    },
    /// A trial has ended, or paused at a rung.
    Ended {
        seat: usize,
        trial: &'a PlannedTrial,
        outcome: &'a Outcome,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Complete,
    Interrupted,
}

pub struct Sweep<'a> {
    pub registry: &'a Registry,
    /// By [`PlannedTrial::dataset`].
    pub data: &'a [Prepared],
    pub machine: &'a Machine,
    /// The trials to train, by their index in the plan.
    pub wanted: &'a [bool],
    /// How the caller holds the folder. Files are removed only under exclusive access.
    pub access: Access,
}

/// A trial that can train now.
struct Ready {
    index: usize,
    until: Option<usize>,
    size: Footprint,
    /// With its data set and its checkpoint's step. Trials that agree in all three may share a stack.
    shape: Option<(Checksum, usize, Option<u64>)>,
}

struct Worker {
    seat: Seat,
    process: Option<Process>,
    /// With the memory that it needs.
    job: Option<(Job, u64)>,
}

/// A machine's worker processes. They start when they are needed, serve any number of sweeps, and end with this.
pub struct Workers {
    all: Vec<Worker>,
    sender: Sender<Mail>,
    mail: Receiver<Mail>,
}

impl Default for Workers {
    fn default() -> Self {
        let (sender, mail) = mpsc::channel();
        Self { all: Vec::new(), sender, mail }
    }
}

impl Sweep<'_> {
    /// Trains until no wanted trial can go on. On a failure too, every finished trial keeps its record.
    /// A signal sets `stop`.
    pub fn run(
        &self,
        ledger: &mut Ledger,
        workers: &mut Workers,
        stop: &AtomicBool,
        notify: &mut dyn FnMut(Event),
    ) -> Result<Ending> {
        let Workers { all: workers, sender, mail } = workers;
        if workers.is_empty() {
            workers.extend(self.machine.seats()?.into_iter().map(|seat| Worker {
                seat,
                process: None,
                job: None,
            }));
        }
        let size = |(plan, wanted): (&PlannedTrial, &bool)| {
            (*wanted && plan.is_built()).then(|| self.size(plan)).transpose()
        };
        let sizes: Vec<Option<Footprint>> =
            ledger.run.trials.iter().zip(self.wanted).map(size).try_collect()?;
        let (mut queue, mut started) = (VecDeque::new(), HashSet::new());
        let (mut stopping, mut failure, mut has_news) = (None, None, true);
        let (mut settling, mut tidying) = (Chore::every(Duration::ZERO), Chore::every(TIDY_EVERY));
        loop {
            if stopping.is_none() && (failure.is_some() || stop.load(Ordering::Relaxed)) {
                stopping = Some(Instant::now());
                workers
                    .iter_mut()
                    .filter_map(|worker| worker.process.as_mut())
                    .for_each(|process| process.order(&Order::Stop));
            }
            if std::mem::take(&mut has_news) && stopping.is_none() {
                let runs_short = queue.len() < workers.len();
                if runs_short || settling.is_due() {
                    notify(settling.run(|| self.settle(ledger, &sizes))?);
                    if self.access == Access::Exclusive && tidying.is_due() {
                        tidying.run(|| ledger.tidy(false));
                    }
                }
                if runs_short {
                    queue.extend(self.newly_ready(ledger, &sizes, &queue, workers, &mut started)?);
                }
                self.dispatch(ledger, &mut queue, workers, sender, notify)?;
            }
            if workers.iter().all(|worker| worker.job.is_none())
                || stopping.is_some_and(|since| since.elapsed() > GRACE)
            {
                break;
            }
            let Ok((seat, reply)) = mail.recv_timeout(Duration::from_millis(50)) else { continue };
            if let Some(Reply::Progress { epochs }) = reply {
                notify(Event::Progress { seat, epochs });
                continue;
            }
            has_news = true;
            failure = failure.or(self.conclude(ledger, seat, &mut workers[seat], reply, stop, notify).err());
        }
        // One that is still busy has overstayed its grace, and must not write while files are removed.
        workers.iter_mut().filter(|worker| worker.job.is_some()).for_each(|worker| worker.process = None);
        ledger.refresh();
        if self.access == Access::Exclusive {
            ledger.tidy(true);
        }
        failure.map_or(
            Ok(if stopping.is_some() || stop.load(Ordering::Relaxed) {
                Ending::Interrupted
            } else {
                Ending::Complete
            }),
            Err,
        )
    }

    /// Takes in the new records, and tells how far the sweep has come.
    fn settle(&self, ledger: &mut Ledger, sizes: &[Option<Footprint>]) -> Result<Event<'static>> {
        ledger.refresh();
        self.blend_ensembles(ledger)?;
        let wanted = self.wanted.iter().positions(|wanted| *wanted);
        let (done, left): (Vec<_>, Vec<_>) = wanted.partition(|&index| ledger.states[index] == State::Done);
        let work_left = left.iter().filter_map(|&index| sizes[index]).map(|size| size.work).sum();
        Ok(Event::Settled { done: done.len(), total: done.len() + left.len(), work_left })
    }

    /// An ensemble trains nothing, so it needs no worker.
    fn blend_ensembles(&self, ledger: &mut Ledger) -> Result<()> {
        for index in ledger.run.trials.iter().positions(PlannedTrial::is_ensemble) {
            if let (true, State::Ready { .. }, Some(identity)) =
                (self.wanted[index], &ledger.states[index], ledger.identities[index].clone())
            {
                let data =
                    &self.data[ledger.run.trials[ledger.run.trials[index].candidates[0]].dataset].dataset;
                match &data.log {
                    Some(log) => {
                        system::set_threads(self.machine.jobs());
                        ledger.blend_rankings(index, &identity.id, self.registry, (data, log))?;
                    }
                    None => ledger.blend(index, &identity.id, self.data)?,
                }
                ledger.reread(index, &identity.id);
                ledger.refresh();
            }
        }
        Ok(())
    }

    /// Starts come first, since others wait for them, and then the slowest, so that the cores finish together.
    /// `started` holds each (id, rung) that was handed out: equal trials train once, and nothing loops.
    fn newly_ready(
        &self,
        ledger: &Ledger,
        sizes: &[Option<Footprint>],
        queue: &VecDeque<Ready>,
        workers: &[Worker],
        started: &mut HashSet<(String, Option<usize>)>,
    ) -> Result<Vec<Ready>> {
        let plans = &ledger.run.trials;
        let mut busy: HashSet<&String> = workers
            .iter()
            .flat_map(|worker| &worker.job)
            .flat_map(|(job, _)| &job.trials)
            .map(|trial| &trial.id)
            .collect();
        busy.extend(queue.iter().filter_map(|ready| Some(&ledger.identities[ready.index].as_ref()?.id)));
        let again =
            ledger.lacking_weights(self.access == Access::Exclusive).into_iter().map(|index| (index, None));
        let fresh = ledger.states.iter().enumerate().filter_map(|(index, state)| match state {
            State::Ready { until } if self.wanted[index] && plans[index].is_built() => Some((index, *until)),
            _ => None,
        });
        let mut ready = Vec::new();
        for (index, until) in again.chain(fresh) {
            let Some(identity) = &ledger.identities[index] else { continue };
            let can_start = !busy.contains(&identity.id)
                && identity.start.as_ref().is_none_or(|start| ledger.has_weights(start));
            if can_start && started.insert((identity.id.clone(), until)) {
                busy.insert(&identity.id);
                let plan = &ledger.trials[index].plan;
                let key = self
                    .machine
                    .stack()
                    .map(|_| plan.setup().stack_key(self.registry, ledger.run.dataset(plan.dataset).schema));
                let step =
                    || Training::checkpoint_step(&ledger.folder.trial_file(&identity.id, "checkpoint"));
                let shape = key.transpose()?.map(|key| (key, plan.dataset, step()));
                let size =
                    sizes[index].filter(|_| plan.best_of.is_empty()).map_or_else(|| self.size(plan), Ok)?;
                ready.push(Ready { index, until, size, shape });
            }
        }
        let starts: HashSet<usize> = plans
            .iter()
            .filter(|plan| !plan.is_ensemble())
            .flat_map(PlannedTrial::prerequisites)
            .dedup()
            .flatten()
            .copied()
            .collect();
        ready.sort_by_key(|trial| Reverse((starts.contains(&trial.index), trial.size.work as u64)));
        Ok(ready)
    }

    fn dispatch(
        &self,
        ledger: &Ledger,
        queue: &mut VecDeque<Ready>,
        workers: &mut [Worker],
        mail: &Sender<Mail>,
        notify: &mut dyn FnMut(Event),
    ) -> Result<()> {
        for seat in 0..workers.len() {
            // Splitting a stack between two workers on one GPU would only double its launches.
            let idle = workers.iter().enumerate().filter(|(_, worker)| worker.job.is_none());
            let idle = idle.unique_by(|(seat, worker)| worker.seat.gpu.ok_or(*seat)).count();
            let on_cpu = workers.iter().filter(|worker| worker.seat.gpu.is_none());
            let taken: u64 =
                on_cpu.flat_map(|worker| &worker.job).map(|(_, bytes)| bytes + WORKER_BYTES).sum();
            let worker = &mut workers[seat];
            let room = worker.seat.memory.saturating_sub(taken + WORKER_BYTES);
            // A trial alone always gets its turn: its size was checked before the sweep.
            if worker.job.is_some()
                || queue.front().is_none_or(|next| taken > 0 && next.size.total_bytes() > room)
            {
                continue;
            }
            let stack = take_stack(queue, self.machine.stack().unwrap_or(1), room, idle);
            let dataset = ledger.run.trials[stack[0].index].dataset;
            let trial = |ready: &Ready| {
                let identity = ledger.identities[ready.index].clone()?;
                Some(JobTrial {
                    index: ready.index,
                    id: identity.id,
                    start: identity.start,
                    data: ledger.run.dataset(dataset).fingerprint.to_owned(),
                    plan: ledger.trials[ready.index].plan.clone(),
                })
            };
            let job = Job {
                data: self.data[dataset].folder.clone(),
                results: ledger.folder.root().to_owned(),
                gpu: worker.seat.gpu,
                is_stacked: self.machine.stack().is_some(),
                checkpoint_seconds: self.machine.checkpoint_seconds,
                until: stack[0].until,
                trials: stack.iter().filter_map(trial).collect(),
            };
            let trials = job.trials.iter().map(|trial| &trial.plan).collect_vec();
            notify(Event::Started {
                seat,
                trials: &trials,
                work: stack.iter().map(|ready| ready.size.work).sum(),
            });
            let process = worker.process.take().map_or_else(|| Process::start(seat, mail.clone()), Ok)?;
            worker.process.insert(process).order(&Order::Train(job.clone()));
            worker.job = Some((
                job,
                stack.iter().map(|ready| ready.size.bytes).sum::<u64>() + stack[0].size.data_bytes,
            ));
        }
        let threads = workers.len() / workers.iter().filter(|worker| worker.job.is_some()).count().max(1);
        workers
            .iter_mut()
            .filter_map(|worker| worker.process.as_mut())
            .for_each(|process| process.order(&Order::Threads(threads)));
        Ok(())
    }

    /// Takes in the end of a worker's job, or of the worker.
    fn conclude(
        &self,
        ledger: &mut Ledger,
        seat: usize,
        worker: &mut Worker,
        reply: Option<Reply>,
        stop: &AtomicBool,
        notify: &mut dyn FnMut(Event),
    ) -> Result<()> {
        let trials = worker.job.take().map(|(job, _)| job.trials).unwrap_or_default();
        let interrupt = || {
            stop.store(true, Ordering::Relaxed);
            Ok(())
        };
        let crash = match reply {
            Some(Reply::Failed(message)) => return Err(anyhow!(message)),
            Some(Reply::Done) => None,
            Some(_) => return interrupt(),
            None => match worker.process.take().and_then(Process::cause_of_death) {
                Some(cause) if !stop.load(Ordering::Relaxed) => Some(cause),
                _ => return interrupt(),
            },
        };
        for trial in &trials {
            let has_ended = ledger
                .reread(trial.index, &trial.id)
                .is_some_and(|record| record.outcome.status != Status::Pruned);
            if let Some(cause) = crash.clone().filter(|_| !has_ended) {
                worker::record(
                    ledger.folder,
                    trial,
                    Outcome::failed(Status::Crashed, cause),
                    Default::default(),
                )?;
            }
            if let Some(record) = ledger.reread(trial.index, &trial.id) {
                notify(Event::Ended { seat, trial: &trial.plan, outcome: &record.outcome });
            }
        }
        Ok(())
    }

    fn size(&self, plan: &PlannedTrial) -> Result<Footprint> {
        footprint(self.registry, &self.data[plan.dataset].dataset, plan.setup(), self.machine.engine())
    }
}

/// The queue's first trial with as many of its shape as fit in `room`, leaving a fair share to the other idle seats.
fn take_stack(queue: &mut VecDeque<Ready>, most: usize, room: u64, idle_seats: usize) -> Vec<Ready> {
    let size = most
        .min(queue.len().div_ceil(idle_seats))
        .min((room.saturating_sub(queue[0].size.data_bytes) / queue[0].size.bytes.max(1)) as usize);
    let mut stack = Vec::from_iter(queue.pop_front());
    while stack.len() < size {
        let Some(index) =
            queue.iter().position(|other| (&other.shape, other.until) == (&stack[0].shape, stack[0].until))
        else {
            break;
        };
        stack.extend(queue.remove(index));
    }
    stack
}
