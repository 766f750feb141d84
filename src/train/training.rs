//! The training loop, for a stack of trials. It runs in short stretches, so that its caller can show
//! progress, save a checkpoint or stop between any two.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tch::Device;

use super::average::Average;
use super::batches::{Batches, Step};
use super::footprint::parameter_count;
use super::stack_steps::StackSteps;
use super::tensor_file::{self, Lazy, TensorFile};
use super::tracker::Tracker;
use super::validation::{Judged, Measured, Validation};
use super::{
    CurvePoint, Engine, Network, Objective, Outcome, Predictor, Setup, Status, TrainSettings, Weights, order,
};
use crate::data::{Dataset, Task};
use crate::models::Registry;
use crate::ops::{Declaration, Floats, Gradients, Group, Loss, Rates, Role, Store};
use crate::optim::{Treatment, Updater};

const STRETCH: Duration = Duration::from_millis(100);

/// Where the loop stands.
#[derive(Default, Serialize, Deserialize)]
struct Position {
    step: u64,
    epoch: usize,
    /// Rows of this epoch already trained on.
    row: usize,
    seconds: f64,
    /// How many sets of weights the average has taken in.
    averaged: u64,
}

enum Stepper {
    Kernels(Gradients),
    Expressions(Box<StackSteps>),
}

pub struct Training<'a> {
    registry: &'a Registry,
    data: &'a Dataset,
    setups: Vec<Setup<'a>>,
    stepper: Stepper,
    network: Network,
    loss: Loss,
    updater: Updater,
    /// Each parameter at each trial's best validation point.
    best: Vec<Floats>,
    average: Option<Average>,
    position: Position,
    trackers: Vec<Tracker>,
    batches: Batches<'a>,
    validation: Validation<'a>,
}

/// A trial at its best validation point.
pub struct Finished {
    pub outcome: Outcome,
    pub weights: Weights,
    /// Of the validation and the test rows, if the status is `ok`.
    pub held_out: Option<[Judged; 2]>,
}

impl<'a> Training<'a> {
    /// `starts` has, for each setup, the weights that it starts from.
    pub fn new(
        registry: &'a Registry,
        data: &'a Dataset,
        setups: &[Setup<'a>],
        starts: &[Option<Weights>],
        engine: Engine,
    ) -> Result<Self> {
        let mut network = Network::new(registry, &data.schema, setups, engine)?;
        if engine.device() == Device::Cpu {
            network.settings[0].require_instructions()?;
        }
        for (parameter, values) in network.model.memorise(&data.train) {
            network.store.fill(parameter, &values);
        }
        for (trial, start) in starts.iter().enumerate() {
            start
                .as_ref()
                .map(|start| start.start(&mut network.store, trial, &data.schema))
                .transpose()
                .context("cannot start from these weights")?;
        }
        let (store, settings) = (&network.store, &network.settings[0]);
        let treatments =
            store.declarations.iter().map(|declaration| treatment(&network, declaration)).collect();
        let clip_norm = (settings.clip_norm.0 > 0.0).then_some(settings.clip_norm.0 as f32);

        let mut updater = Updater::new(store, settings.rule(), treatments, clip_norm);
        let batches = Batches::new(&network, data, setups.iter().map(|setup| setup.seed).collect());
        let loss = match (settings.objective, data.schema.task) {
            (Objective::Bpr, _) => Loss::Pairwise { group: batches.group_size() },
            (Objective::Pointwise, Task::Binary) => Loss::Logistic,
            (Objective::Pointwise, Task::Regression) => Loss::Squared { unit: network.label_unit },
        };
        let (epoch_rows, decay) =
            (order::epoch_rows(data.train.len(), settings), settings.weight_averaging.0);
        let stepper = match engine {
            Engine::Kernels => Stepper::Kernels(Gradients::new(store)),
            Engine::Expressions(_) => {
                Stepper::Expressions(Box::new(StackSteps::new(&mut network, &mut updater, loss, epoch_rows)))
            }
        };
        let store = &network.store;
        Ok(Self {
            registry,
            data,
            setups: setups.to_vec(),
            stepper,
            loss,
            updater,
            best: store.parameters().map(|(_, values)| values.clone()).collect(),
            average: (decay > 0.0).then(|| Average::new(store, decay)),
            position: Position::default(),
            trackers: network.settings.iter().map(Tracker::new).collect(),
            batches,
            validation: Validation::new(&network, data),
            network,
        })
    }

    pub fn network(&self) -> &Network {
        &self.network
    }

    pub fn store_mut(&mut self) -> &mut Store {
        &mut self.network.store
    }

    /// How many epochs have run.
    pub fn epochs(&self) -> f64 {
        self.position.epoch as f64 + self.position.row as f64 / self.epoch_rows() as f64
    }

    fn epoch_rows(&self) -> usize {
        order::epoch_rows(self.data.train.len(), &self.network.settings[0])
    }

    pub fn has_ended(&self, trial: usize) -> bool {
        self.position.epoch >= self.network.settings[trial].epochs.0 || self.trackers[trial].has_stopped()
    }

    pub fn is_done(&self) -> bool {
        (0..self.setups.len()).all(|trial| self.has_ended(trial))
    }

    /// Trains up to the next validation or the epoch's end, or for a tenth of a second.
    pub fn advance(&mut self) {
        if self.position.step == 0 {
            self.validate();
        }
        if self.network.is_floor {
            return self.trackers.iter_mut().for_each(Tracker::stop_at_start);
        }
        let (began, rates, every) =
            (Instant::now(), self.learning_rates(), self.network.settings[0].validate_every as u64);
        let is_due = loop {
            self.step(&rates);
            let ends_epoch = self.position.row == 0;
            let is_due = if every == 0 {
                ends_epoch
            } else {
                self.position.step.is_multiple_of(every) || self.is_done()
            };
            if is_due || ends_epoch || began.elapsed() > STRETCH {
                break is_due;
            }
        };
        if let (true, Device::Cuda(index)) = (is_due, self.network.store.device) {
            tch::Cuda::synchronize(index as i64);
        }
        self.position.seconds += began.elapsed().as_secs_f64() / self.setups.len() as f64;
        if is_due {
            self.validate_average();
        }
    }

    fn validate_average(&mut self) {
        let Some(mut average) = self.average.take() else { return self.validate() };
        self.position.averaged += 1;
        average.take_in(&self.network.store, self.position.averaged);
        average.swap(&mut self.network.store);
        self.validate();
        average.swap(&mut self.network.store);
        self.average = Some(average);
    }

    /// Trains one trial as it was trained before on other rows, up to its best point. The earlier validation scores
    /// decide when the rate decays, and no row is scored.
    pub fn replay(mut self, earlier: &Outcome) -> Result<(Weights, Outcome)> {
        let began = Instant::now();
        let settings = self.network.settings[0].clone();
        let monitor = settings.monitor(self.data.schema.task);
        for point in earlier.curve.iter().take_while(|point| point.epoch <= earlier.best_epoch) {
            let rates = self.learning_rates();
            while self.epochs() < point.epoch {
                self.step(&rates);
            }
            if let Some(average) = self.average.as_mut().filter(|_| point.epoch > 0.0) {
                self.position.averaged += 1;
                average.take_in(&self.network.store, self.position.averaged);
            }
            self.trackers[0].observe(point.clone(), false, monitor, &settings);
        }
        self.average.iter_mut().for_each(|average| average.swap(&mut self.network.store));
        let is_finite = self.validation.measure(&self.network, self.data, &[0], true)[0].is_some();
        ensure!(is_finite, "its scores blew up; lower learning_rate");
        let outcome = Outcome {
            epochs: earlier.best_epoch,
            best_epoch: earlier.best_epoch,
            train_seconds: began.elapsed().as_secs_f64(),
            parameters: parameter_count(&self.network.store.declarations),
            ..Outcome::untrained(Status::Ok)
        };
        Ok((self.network.weights(0, &self.data.schema), outcome))
    }

    /// Trains for `count` steps, without validation.
    pub fn steps(&mut self, count: usize) {
        let rates = self.learning_rates();
        (0..count).for_each(|_| self.step(&rates));
    }

    fn learning_rates(&self) -> Vec<f32> {
        self.trackers.iter().map(|tracker| tracker.learning_rate as f32).collect()
    }

    fn step(&mut self, rates: &[f32]) {
        let (epoch_rows, position) = (self.epoch_rows(), &mut self.position);
        let rows = order::batch(position.row, self.network.settings[0].batch_size.0, epoch_rows);
        let step = Step { number: position.step, epoch: position.epoch, rows };
        match &mut self.stepper {
            Stepper::Kernels(gradients) => self.batches.listed(&mut self.network, &step, |network, batch| {
                let objective = (self.loss, network.settings[0].loss);
                network.graph.differentiate(&network.store, batch, step.number, objective, gradients);
                self.updater.step(&mut network.store, gradients, batch, rates[0], step.number);
            }),
            Stepper::Expressions(steps) => steps.step(&self.network, &mut self.batches, &step, rates),
        }
        position.step += 1;
        position.row = step.rows.end % epoch_rows;
        position.epoch += usize::from(position.row == 0);
    }

    fn validate(&mut self) {
        let (epoch, seconds) = (self.epochs(), self.position.seconds);
        let running = self.trackers.iter().positions(|tracker| !tracker.has_stopped()).collect_vec();
        let measured = self.validation.measure(&self.network, self.data, &running, epoch > 0.0);
        for (trial, measured) in running.into_iter().zip(measured) {
            let (tracker, settings) = (&mut self.trackers[trial], &self.network.settings[trial]);
            let Some(Measured { train, valid, is_constant }) = measured else {
                tracker.diverge(epoch);
                continue;
            };
            if tracker.observe(
                CurvePoint { epoch, seconds, train, valid },
                is_constant,
                settings.monitor(self.data.schema.task),
                settings,
            ) {
                for (best, (_, current)) in self.best.iter_mut().zip(self.network.store.parameters()) {
                    best.copy_trial_from(trial, current);
                }
            }
        }
    }

    /// Each trial's outcome so far, without test scores.
    pub fn outcomes(&self) -> Vec<Outcome> {
        let parameters = parameter_count(&self.network.store.declarations);
        self.trackers.iter().map(|tracker| tracker.outcome(parameters)).collect()
    }

    /// Returns each trial to its best validation point, and scores the test split there.
    pub fn finish(mut self) -> Result<Vec<Finished>> {
        let (data, outcomes) = (self.data, self.outcomes());
        self.network.store.parameters_mut().zip(self.best).for_each(|((_, current), best)| *current = best);
        let [valid, test] = [1, 2].map(|split| self.network.judge(data, split));

        let finish = |(trial, mut outcome, valid, test): (usize, Outcome, Option<_>, Option<_>)| {
            let weights = self.network.weights(trial, &data.schema);
            let held_out = valid.zip(test);
            if outcome.status == Status::Ok && held_out.is_none() {
                outcome.status = Status::Diverged;
                outcome.cause = Some("a test score is not finite; scale the data's values down".into());
            }
            let Some(((valid, valid_metrics), (test, test_metrics))) =
                held_out.filter(|_| outcome.status == Status::Ok)
            else {
                return Ok(Finished { outcome, weights, held_out: None });
            };
            // The curve of a ranking may be of a sample of the users.
            (outcome.valid, outcome.test) = (valid_metrics, test_metrics);
            if self.network.has_attention() {
                outcome.attention =
                    Predictor::new(self.registry, &data.schema, self.setups[trial], &weights)?
                        .mean_attention(&data.valid);
            }
            Ok(Finished { outcome, weights, held_out: Some([valid, test]) })
        };
        itertools::izip!(0.., outcomes, valid, test).map(finish).collect()
    }

    /// All that a step reads or writes. A checkpoint names each by its index here.
    fn state(&self) -> impl Iterator<Item = &Floats> {
        let values = self.network.store.parameters().map(|(_, values)| values);
        let averages = self.average.iter().flat_map(|average| &average.values);
        values.chain(&self.best).chain(averages).chain(self.updater.states())
    }

    fn state_mut(&mut self) -> impl Iterator<Item = &mut Floats> {
        let values = self.network.store.parameters_mut().map(|(_, values)| values);
        let averages = self.average.iter_mut().flat_map(|average| &mut average.values);
        values.chain(&mut self.best).chain(averages).chain(self.updater.states_mut())
    }

    /// The step that a checkpoint stands at. Only trials at the same step can resume as one stack.
    pub fn checkpoint_step(path: &Path) -> Option<u64> {
        let (position, _): (Position, Tracker) =
            serde_json::from_str(&TensorFile::open(path).ok()?.note).ok()?;
        Some(position.step)
    }

    pub fn save_checkpoint(&self, trial: usize, path: &Path) -> Result<()> {
        let note = serde_json::to_string(&(&self.position, &self.trackers[trial]))?;
        let own = self.state().map(|all| Lazy::new(&all.shape()[1..], move || all.trial(trial)));
        tensor_file::write(
            path,
            &note,
            own.enumerate().map(|(number, own)| (number.to_string(), own)).collect(),
        )
    }

    /// Goes on exactly as the training that saved these checkpoints, one per trial, would have.
    /// A failure changes nothing.
    pub fn resume(&mut self, paths: &[PathBuf]) -> Result<()> {
        let mut loaded = Vec::new();
        for path in paths {
            let file = TensorFile::open(path)?;
            let tensors = file.tensors()?;
            let (position, tracker): (Position, Tracker) = serde_json::from_str(&file.note)?;
            let fits = self.state().enumerate().all(|(number, all)| {
                tensors.get(&number.to_string()).is_some_and(|saved| saved.size() == all.shape()[1..])
            });
            ensure!(fits, "{} is another trial's", path.display());
            loaded.push((position, tracker, tensors));
        }
        ensure!(
            loaded.iter().map(|(position, ..)| position.step).all_equal(),
            "the checkpoints are from different steps"
        );
        for (trial, (position, tracker, tensors)) in loaded.into_iter().enumerate() {
            for (number, all) in self.state_mut().enumerate() {
                all.assign_trial(trial, &tensors[&number.to_string()]);
            }
            (self.position, self.trackers[trial]) = (position, tracker);
        }
        Ok(())
    }
}

fn treatment(network: &Network, declaration: &Declaration) -> Treatment {
    let is_linear_model = network.store.declarations.iter().all(|other| other.group != Group::Embeddings);
    let l2 = |settings: &TrainSettings| match (declaration.role, declaration.group) {
        (Role::Table, Group::Linear) if !(settings.l2_on_linear || is_linear_model) => 0.0,
        (Role::Table, _) => settings.l2.0 as f32,
        (Role::Weights, _) => settings.network_l2.0 as f32,
        (Role::Offsets | Role::Statistic | Role::Memory, _) => 0.0,
    };
    let each = declaration.penalty.map_or_else(
        || network.settings.iter().map(l2).collect(),
        |own| network.store.rates(own).each.clone(),
    );
    let (l2, settings) = (Rates::new(each, network.store.device), &network.settings[0]);
    // Training normalises by each batch, so statistics must follow it even in a frozen network.
    let frozen = settings.freeze.contains(&declaration.group) && declaration.role != Role::Statistic;
    let by_rows = declaration.role == Role::Table && (frozen || settings.leaves_other_rows(l2.all_zero()));
    let steps_each = declaration.role == Role::Table && settings.steps_each();
    Treatment { l2, by_rows, steps_each, frozen }
}
