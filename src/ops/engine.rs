//! Running a graph on a batch, with the backend that the batch's form calls for.

use tch::Tensor;

use super::batch::{Batch, Input};
use super::graph::Graph;
use super::loss::{Loss, Reduction};
use super::store::{Gradients, Store};
use super::{cpu, torch};

pub struct Evaluated {
    /// `[trials, rows, width]`.
    pub scores: Tensor,
    /// Under kernels, AFM's weights: for each row, its pairs of present entries in order.
    pub attention: Vec<f32>,
}

impl Graph {
    /// Without dropout, and with batch norm's stored statistics.
    pub fn evaluate(&self, store: &Store, input: Input) -> Evaluated {
        match input {
            Input::Listed(batch) => {
                let (scores, attention) = cpu::evaluate(self, store, batch);
                Evaluated { scores, attention }
            }
            Input::Padded(padded) => {
                Evaluated { scores: torch::evaluate(self, store, padded), attention: Vec::new() }
            }
        }
    }

    /// Adds the gradient of one trial's loss at training step `step`, by kernels. A stack has a
    /// [`Differentiator`](super::Differentiator).
    pub fn differentiate(
        &self,
        store: &Store,
        batch: &Batch,
        step: u64,
        objective: (Loss, Reduction),
        gradients: &mut Gradients,
    ) {
        cpu::differentiate(self, store, batch, step, objective, gradients);
    }
}
