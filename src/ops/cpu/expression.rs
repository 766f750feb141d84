//! A primitive that has no kernel runs its libtorch form. Its inputs are cut off from what made them, so autograd
//! crosses this one primitive, and a backward pass stays linear in the model's depth.

use itertools::Itertools;
use tch::Tensor;

use super::tape::{Operand, Run};
use crate::ops::floats::{Buffer, Shared};
use crate::ops::graph::{Graph, Node, Primitive};
use crate::ops::torch::primitives::{self, Operands};

impl Run<'_> {
    pub fn expression(
        &mut self,
        primitive: &Primitive,
        inputs: Vec<Operand>,
        node: &Node,
        graph: &Graph,
    ) -> Operand {
        let leaf = |input: &Operand| {
            input.values.tensor().detach().view([1, -1]).set_requires_grad(self.step.is_some())
        };
        let leaves = inputs.iter().map(leaf).collect_vec();
        let indices = primitives::picked(node, graph);
        let operands = Operands { inputs: &leaves, indices: indices.as_ref(), precision: self.precision() };
        let output = primitives::compute(primitive, operands, node, graph).contiguous();
        self.record(Shared::new(&output.detach()), move |gradient, flow| {
            if !output.requires_grad() {
                return;
            }
            let total = output.view([-1]).dot(&Tensor::from_slice(&gradient));
            let found = Tensor::run_backward(&[total], &leaves, false, false);
            for (input, gradient) in inputs.iter().zip(found).filter(|(_, gradient)| gradient.defined()) {
                flow.send(input, Buffer::from_slice(&Shared::new(&gradient)));
            }
        })
    }
}
