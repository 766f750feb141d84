//! A graph's nodes in turn, and then its loss.

use itertools::Itertools;
use tch::{Kind, Tensor};

use super::primitives;
use super::state::Run;
use crate::ops::batch::Padded;
use crate::ops::dropout::Draw;
use crate::ops::graph::{Dropout, Graph, Norm, Op};
use crate::ops::loss::{self, Loss, Reduction};
use crate::ops::store::{Gradients, Store};

pub fn evaluate(graph: &Graph, store: &Store, padded: &Padded) -> Tensor {
    Run::new(store, padded, None).forward(graph)
}

pub fn differentiate(
    graph: &Graph,
    store: &Store,
    padded: &Padded,
    step: u64,
    objective: (Loss, Reduction),
    gradients: &mut Gradients,
) {
    let mut run = Run::new(store, padded, Some(step));
    let total = loss::total(&run.forward(graph), padded, objective);
    for (statistic, value) in &run.observed {
        gradients.whole(store, *statistic).assign(value);
    }
    let leaves = run.leaves.iter().map(|leaf| &leaf.tensor).collect_vec();
    let found = Tensor::run_backward(&[total], &leaves, false, false);
    for (leaf, gradient) in run.leaves.iter().zip(found).filter(|(_, gradient)| gradient.defined()) {
        gradients.whole(store, leaf.parameter).add(leaf.index.as_ref(), &gradient);
    }
}

impl Run<'_> {
    fn forward(&mut self, graph: &Graph) -> Tensor {
        let mut values = graph.nodes.iter().map(|_| None::<Tensor>).collect_vec();
        for step in graph.steps(false) {
            let node = &graph.nodes[step.node];
            let inputs =
                node.inputs.iter().flat_map(|&input| &values[input]).map(Tensor::shallow_clone).collect_vec();
            values[step.node] = Some(match &node.op {
                Op::Parameter(parameter) => self.parameter(*parameter).unsqueeze(1),
                Op::Lookup(lookup) => self.lookup(lookup),
                Op::Primitive(primitive) => primitives::compute(primitive, &inputs, node),
                Op::BatchNorm(norm) => self.batch_norm(&inputs[0], *norm),
                Op::Dropout(dropout) => self.dropout(&inputs[0], *dropout),
            });
            step.spent.iter().for_each(|&spent| values[spent] = None);
        }
        values[graph.output].take().expect("the output is the last step")
    }

    /// Its statistics are over the rows, and over every axis but the last.
    fn batch_norm(&mut self, input: &Tensor, norm: Norm) -> Tensor {
        let flat = input.flatten(1, -2);
        let (mut mean, mut variance) = (self.parameter(norm.mean), self.parameter(norm.variance));
        if self.step.is_some() {
            mean = flat.mean_dim(1, true, Kind::Float);
            variance = (&flat - &mean).square().mean_dim(1, true, Kind::Float);
            self.observed.extend([(norm.mean, mean.detach()), (norm.variance, variance.detach())]);
        }
        let slope = self.parameter(norm.scale) / (variance + f64::from(norm.epsilon)).sqrt();
        ((flat - mean) * slope + self.parameter(norm.shift)).reshape_as(input)
    }

    fn dropout(&self, input: &Tensor, dropout: Dropout) -> Tensor {
        let Some(draw) = Draw::new(self.store, Some(dropout), self.step) else {
            return input.shallow_clone();
        };
        let count = (input.numel() / self.store.trials()) as i64;
        let indices = Tensor::arange(count, (Kind::Int64, input.device())).unsqueeze(0);
        input * draw.mask_tensor(self.store, &indices).reshape_as(input)
    }
}
