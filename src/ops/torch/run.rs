//! A graph's nodes in turn.

use itertools::Itertools;
use tch::Tensor;

use super::primitives::{self, Operands, shaped};
use super::state::Run;
use crate::ops::batch::Padded;
use crate::ops::graph::{Graph, Norm, Op};
use crate::ops::matrix::Precision;
use crate::ops::store::Store;

pub fn evaluate(graph: &Graph, store: &Store, padded: &Padded) -> Tensor {
    let output = Run::new(store, padded, None).forward(graph, &primitives::indices(graph, store.device));
    shaped(&output, graph.output_shape())
}

impl Run<'_> {
    /// `indices` is from [`primitives::indices`].
    pub fn forward(&mut self, graph: &Graph, indices: &[Option<Tensor>]) -> Tensor {
        let precision = if self.is_training() { self.store.precision } else { Precision::Fp32 };
        let mut values = graph.nodes.iter().map(|_| None::<Tensor>).collect_vec();
        for step in graph.steps(false) {
            let node = &graph.nodes[step.node];
            let inputs =
                node.inputs.iter().flat_map(|&input| &values[input]).map(Tensor::shallow_clone).collect_vec();
            values[step.node] = Some(match &node.op {
                Op::Parameter(parameter) => self.parameter(*parameter).shallow_clone(),
                Op::Lookup(lookup) => self.lookup(lookup),
                Op::Primitive(primitive) => {
                    let operands =
                        Operands { inputs: &inputs, indices: indices[step.node].as_ref(), precision };
                    primitives::compute(primitive, operands, node, graph)
                }
                Op::BatchNorm(norm) => self.batch_norm(&shaped(&inputs[0], &[node.width()]), *norm),
                Op::Dropout(dropout) => match self.mask(Some(*dropout)) {
                    Some(mask) => shaped(&inputs[0], &[node.size()]) * mask,
                    None => inputs[0].shallow_clone(),
                },
            });
            step.spent.iter().for_each(|&spent| values[spent] = None);
        }
        values[graph.output].take().expect("the output is the last step")
    }

    /// `input` is `[trials, rows, width]`, with every axis of a value but its last counted as rows.
    fn batch_norm(&mut self, input: &Tensor, norm: Norm) -> Tensor {
        let epsilon = f64::from(norm.epsilon);
        let standard = if self.is_training() {
            let (variance, mean) = tch::no_grad(|| input.var_mean_dim(1, false, true));
            (self.observed[norm.mean.0], self.observed[norm.variance.0]) = (Some(mean), Some(variance));
            // Layer norm along the rows is one operation each way, and keeps the trials apart.
            let rows = [input.size()[1]];
            input.transpose(1, 2).native_layer_norm::<Tensor>(rows, None, None, epsilon).0.transpose(1, 2)
        } else {
            (input - self.parameter(norm.mean)) / (self.parameter(norm.variance) + epsilon).sqrt()
        };
        standard * self.parameter(norm.scale) + self.parameter(norm.shift)
    }
}
