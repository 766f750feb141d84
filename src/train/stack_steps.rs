//! Training steps as libtorch expressions. Those of one size differ only in what they take from a queue.

use std::ops::Range;

use super::batches::{Batches, Step};
use super::queue::{Queue, StepInputs};
use super::{Network, order};
use crate::ops::{Differentiator, Loss};
use crate::optim::{PackedUpdater, Updater};

/// Steps are laid out ahead until their inputs hold this many numbers.
pub const QUEUED_NUMBERS: usize = 1 << 23;
/// The host runs ahead of the device by no more than this, so an interrupt is not kept waiting.
const MOST_QUEUED_STEPS: usize = 128;

pub struct StackSteps {
    queued: Option<Queued>,
    differentiator: Differentiator,
    updater: PackedUpdater,
    loss: Loss,
    /// An epoch's training rows.
    epoch_rows: usize,
    /// How many steps are laid out at once. The first step is alone, and shows how large one is.
    steps_ahead: Option<usize>,
}

struct Queued {
    queue: Queue,
    /// Those that are left.
    steps: Range<u64>,
    rates: Vec<f32>,
}

impl StackSteps {
    /// The network's parameters must stay in their memory from now on, or be back there before each step.
    pub fn new(network: &mut Network, updater: &mut Updater, loss: Loss, epoch_rows: usize) -> Self {
        let updater = PackedUpdater::new(updater, &mut network.store);
        let differentiator = Differentiator::new(&network.graph, &network.store, |own| updater.moves(own));
        Self { queued: None, differentiator, updater, loss, epoch_rows, steps_ahead: None }
    }

    pub fn step(&mut self, network: &Network, batches: &mut Batches, step: &Step, rates: &[f32]) {
        let mut lay_out = |count: usize| {
            let steps = step.number..step.number + count as u64;
            StepInputs::new(network, batches.padded(network, step, count), steps, rates)
        };
        let size = network.settings[0].batch_size.0.min(self.epoch_rows);
        // An epoch's last batch has a size of its own.
        let Some(most) = self.steps_ahead.filter(|_| step.rows.len() == size) else {
            let inputs = lay_out(1);
            if step.rows.len() == size {
                self.steps_ahead = Some((QUEUED_NUMBERS / inputs.numbers()).clamp(1, MOST_QUEUED_STEPS));
            }
            return self.run(network, &inputs);
        };
        let mut queued = match self.queued.take() {
            Some(queued) if queued.steps.contains(&step.number) && queued.rates == rates => queued,
            spent => {
                let starts = (step.rows.start..self.epoch_rows).step_by(size).take(most);
                let count =
                    starts.filter(|&start| order::batch(start, size, self.epoch_rows).len() == size).count();
                let inputs = lay_out(count);
                let steps = step.number..step.number + count as u64;
                Queued::refilled(spent, inputs, steps, rates)
            }
        };
        self.run(network, &queued.queue.pop());
        queued.steps.start += 1;
        self.queued = Some(queued);
    }

    fn run(&self, network: &Network, inputs: &StepInputs) {
        let (batch, objective) = ((&inputs.rows, &inputs.masks), (self.loss, network.settings[0].loss));
        let derivatives = self.differentiator.differentiate(&network.graph, &network.store, batch, objective);
        self.updater.step(&derivatives, &inputs.rates, inputs.corrections.as_ref());
    }
}

impl Queued {
    /// It keeps the memory of a spent queue, if the inputs fit there.
    fn refilled(spent: Option<Self>, inputs: StepInputs, steps: Range<u64>, rates: &[f32]) -> Self {
        let kept = spent.and_then(|mut spent| spent.queue.refill(&inputs).then_some(spent));
        match kept {
            Some(kept) => Self { steps, rates: rates.to_vec(), ..kept },
            None => Self { queue: Queue::new(inputs, rates.len()), steps, rates: rates.to_vec() },
        }
    }
}
