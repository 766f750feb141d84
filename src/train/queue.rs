//! What a stack's next steps will read, laid out on the device. A step takes its part by a cursor that lies there
//! too, so it reads nothing from the host.

use std::ops::Range;

use itertools::Itertools;
use tch::{Kind, Tensor};

use super::Network;
use crate::ops::{Masks, Padded};
use crate::optim::Rule;

/// All that changes from step to step. Each tensor's first axis is `steps · trials`.
pub struct StepInputs {
    pub rows: Padded,
    pub masks: Masks,
    pub rates: Tensor,
    /// Adam's.
    pub corrections: Option<[Tensor; 2]>,
}

impl StepInputs {
    pub fn new(network: &Network, rows: Padded, steps: Range<u64>, rates: &[f32]) -> Self {
        let rule = network.settings[0].rule();
        let column = |value: &dyn Fn(u64, f32) -> f32| {
            let each = steps.clone().cartesian_product(rates).map(|(step, &rate)| value(step, rate));
            Tensor::from_slice(&each.collect_vec()).view([-1, 1, 1]).to(network.store.device)
        };
        let corrections = || [0, 1].map(|which| column(&|step, _| rule.corrections(step)[which]));
        Self {
            rates: column(&|_, rate| rate),
            corrections: (rule == Rule::Adam).then(corrections),
            masks: Masks::draw(&network.graph, &network.store, &rows, steps.clone()),
            rows,
        }
    }

    fn tensors(&self) -> Vec<Option<&Tensor>> {
        let others = self.masks.tensors().chain([&self.rates]).chain(self.corrections.iter().flatten());
        self.rows.tensors().into_iter().chain(others.map(Some)).collect()
    }

    pub fn numbers(&self) -> usize {
        self.tensors().into_iter().flatten().map(Tensor::numel).sum()
    }
}

pub struct Queue {
    inputs: StepInputs,
    /// The next step's indices along the first axis: `[trials]`.
    cursor: Tensor,
    /// The number of trials, on the device.
    stride: Tensor,
}

impl Queue {
    pub fn new(inputs: StepInputs, trials: usize) -> Self {
        let options = (Kind::Int64, inputs.rates.device());
        let stride = Tensor::full([1], trials as i64, options);
        Self { inputs, cursor: Tensor::arange(trials as i64, options), stride }
    }

    /// Starts again on other inputs, in the same memory. Returns false if they do not fit there.
    pub fn refill(&mut self, inputs: &StepInputs) -> bool {
        let pairs = self.inputs.tensors().into_iter().zip(inputs.tensors()).collect_vec();
        let fits = pairs.iter().all(|pair| match pair {
            (Some(own), Some(new)) => own.size()[0] >= new.size()[0] && own.size()[1..] == new.size()[1..],
            (own, new) => own.is_none() && new.is_none(),
        });
        if fits {
            for (own, new) in pairs.into_iter().filter_map(|(own, new)| own.zip(new)) {
                own.narrow(0, 0, new.size()[0]).copy_(new);
            }
            self.cursor.copy_(&Tensor::arange(self.cursor.size()[0], (Kind::Int64, self.cursor.device())));
        }
        fits
    }

    /// The inputs of the next step.
    pub fn pop(&mut self) -> StepInputs {
        let own = |all: &Tensor| all.index_select(0, &self.cursor);
        let next = StepInputs {
            rows: self.inputs.rows.map(own),
            masks: self.inputs.masks.map(own),
            rates: own(&self.inputs.rates),
            corrections: self.inputs.corrections.as_ref().map(|both| both.each_ref().map(own)),
        };
        self.cursor += &self.stride;
        next
    }
}
