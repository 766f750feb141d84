//! A graph's nodes in turn.

use anyhow::Result;
use itertools::Itertools;

use super::primitives;
use super::state::{Export, WiredRows};
use crate::onnx::Wire;
use crate::ops::graph::{Graph, Norm, Op};
use crate::ops::store::Store;

impl Graph {
    /// Writes what it computes in evaluation. Fails on an expression of the user's own.
    #[doc(hidden)]
    pub fn to_onnx(&self, store: &Store, rows: &WiredRows) -> Result<Wire> {
        let export = Export::new(store, rows);
        let mut wires: Vec<Option<Wire>> = vec![None; self.nodes.len()];
        for step in self.steps(false) {
            let node = &self.nodes[step.node];
            let inputs = node.inputs.iter().filter_map(|&input| wires[input].clone()).collect_vec();
            wires[step.node] = Some(match &node.op {
                Op::Parameter(parameter) => export.parameter(*parameter).unsqueeze(0),
                Op::Lookup(lookup) => export.lookup(lookup).with_row_shape(&node.shape),
                Op::Primitive(primitive) => primitives::write(primitive, &inputs, node, self)?,
                Op::BatchNorm(norm) => export.batch_norm(&inputs[0], *norm),
                Op::Dropout(_) => inputs[0].clone(),
            });
        }
        Ok(wires[self.output].take().expect("the output is the last step"))
    }
}

impl Export<'_> {
    fn batch_norm(&self, input: &Wire, norm: Norm) -> Wire {
        let deviation = (self.parameter(norm.variance) + norm.epsilon).unary("Sqrt");
        let standard = (input - self.parameter(norm.mean)) / deviation;
        standard * self.parameter(norm.scale) + self.parameter(norm.shift)
    }
}
