//! A graph's nodes in turn, each through its kernel if it has one.

use itertools::{Itertools, iproduct};
use tch::Tensor;

use super::tape::{Operand, Run};
use crate::ops::batch::Batch;
use crate::ops::graph::{Fused, Graph, Lookup, Node, Op, Primitive, Step};
use crate::ops::loss::{self, Loss, Reduction};
use crate::ops::store::{Gradients, Store};

/// The output as `[1, rows, width]`, and any attention weights.
pub fn evaluate(graph: &Graph, store: &Store, batch: &Batch) -> (Tensor, Vec<f32>) {
    let mut run = Run::new(store, batch, None);
    let output = run.forward(graph);
    (output.values.tensor().view([1, -1, output.width as i64]), run.attention)
}

pub fn differentiate(
    graph: &Graph,
    store: &Store,
    batch: &Batch,
    step: u64,
    objective: (Loss, Reduction),
    gradients: &mut Gradients,
) {
    let mut run = Run::new(store, batch, Some(step));
    let scores = run.forward(graph);
    run.unwind(&scores, loss::gradient(&scores.values, batch, objective), gradients);
}

impl Run<'_> {
    fn forward(&mut self, graph: &Graph) -> Operand {
        let mut values = vec![None; graph.nodes.len()];
        self.compute(graph, graph.steps(true), &mut values);
        values[graph.output].take().expect("the output is the last step")
    }

    /// `values` has an element for each node.
    pub(super) fn compute(&mut self, graph: &Graph, steps: &[Step], values: &mut [Option<Operand>]) {
        for step in steps {
            let node = &graph.nodes[step.node];
            let inputs = node.needs(true).iter().filter_map(|&input| values[input].clone()).collect_vec();
            let mut output = match (&node.fused, &node.op) {
                (Some((kernel, _)), _) => self.fused(kernel, &inputs),
                (_, Op::Parameter(parameter)) => self.parameter(*parameter),
                (_, Op::Lookup(lookup)) => self.lookup(lookup),
                (_, Op::Primitive(primitive)) => self.primitive(primitive, inputs, node, graph),
                (_, Op::BatchNorm(_) | Op::Dropout(_)) => unreachable!("`activate` fuses these"),
            };
            output.width = node.width();
            values[step.node] = Some(output);
            step.spent.iter().for_each(|&spent| values[spent] = None);
        }
    }

    fn fused(&mut self, kernel: &Fused, inputs: &[Operand]) -> Operand {
        let input = &inputs[0];
        let nth = |index: usize| inputs[index].clone();
        match *kernel {
            Fused::Linear(weights) => self.linear(input.clone(), weights),
            Fused::Activate { shift, activation, dropout } => {
                self.activate(input.clone(), shift, activation, dropout)
            }
            Fused::InnerProducts { fields } => {
                self.inner_products(input.with_width(fields * input.width), fields)
            }
            Fused::OuterProduct { fields } => {
                self.outer_product(input.with_width(fields * input.width), fields)
            }
            Fused::PairSum(ref kernel) => self.pair_sum(nth(0), kernel.clone(), inputs.get(1).cloned()),
            Fused::PairForms { fields, matrices } => self.pair_forms(nth(0), fields, matrices),
            Fused::Anova { fields, order } => self.anova(nth(0), fields, order),
            Fused::Cross => self.gated(Some(nth(0)), nth(1), nth(2)),
            Fused::CompressedInteraction(weights) => self.compressed_interaction(nth(0), nth(1), weights),
            Fused::SelfAttention(settings) => self.self_attention([0, 1, 2].map(nth), settings),
            Fused::LayerNorm { scale, shift } => self.layer_norm(nth(0), scale, shift),
        }
    }

    fn lookup(&mut self, lookup: &Lookup) -> Operand {
        match *lookup {
            Lookup::FirstOrder { bias, weights } => self.first_order(bias, weights),
            Lookup::FieldVectors { table, fields } => self.field_vectors(table, fields),
            Lookup::BiInteraction(embeddings) => self.bi_interaction(embeddings),
            Lookup::AttentionPooling { embeddings, network, dropout } => {
                self.attention_pooling(embeddings, network, dropout)
            }
            Lookup::Crossed { memory, ref sides } => self.crossed(memory, sides),
            Lookup::PairCounts => self.pair_counts(),
        }
    }

    fn primitive(
        &mut self,
        primitive: &Primitive,
        inputs: Vec<Operand>,
        node: &Node,
        graph: &Graph,
    ) -> Operand {
        let source = |which: usize| &graph.nodes[node.inputs[which]];
        let is_whole = |input: &Node| input.is_per_row == node.is_per_row && input.shape == node.shape;
        // The second input is as large as the first, or repeats all through it, as a bias does.
        let is_tiled = || {
            let repeats = !source(1).is_per_row && node.shape.ends_with(&source(1).shape);
            is_whole(source(0)) && (is_whole(source(1)) || repeats)
        };
        // The second input has one number for each last axis of the first.
        let is_gate = || {
            let fits = source(1).shape.split_last() == Some((&1, &node.shape[..node.shape.len() - 1]));
            is_whole(source(0)) && source(1).is_per_row == node.is_per_row && fits
        };
        let stride = |axis: usize| source(0).shape[axis + 1..].iter().product();
        match primitive {
            Primitive::Reshape => inputs[0].clone(),
            Primitive::Add if is_tiled() => self.add(inputs[0].clone(), inputs[1].clone()),
            Primitive::Multiply if is_tiled() => self.multiply(inputs[0].clone(), inputs[1].clone()),
            Primitive::Multiply if is_gate() => self.gated(None, inputs[0].clone(), inputs[1].clone()),
            Primitive::Scale(factor) => self.scale(inputs[0].clone(), *factor as f32),
            Primitive::Matmul
                if !source(1).is_per_row
                    && matches!(source(0).shape[..], [_, 1, _])
                    && source(1).shape.len() == 3 =>
            {
                self.each_times(inputs[0].clone(), inputs[1].clone(), node.shape[0])
            }
            Primitive::Transpose(0, 1) if node.shape.len() == 2 => {
                let (rows, columns) = (node.shape[1], node.shape[0]);
                let indices = iproduct!(0..columns, 0..rows).map(|(column, row)| row * columns + column);
                self.select(inputs[0].with_width(1), rows * columns, indices.collect())
            }
            Primitive::Sum { axis } if axis + 1 == source(0).shape.len() => self.row_sums(inputs[0].clone()),
            Primitive::Sum { axis } => {
                self.sum_rows(inputs[0].with_width(stride(*axis)), source(0).shape[*axis])
            }
            Primitive::Select { axis, indices } => {
                self.select(inputs[0].with_width(stride(*axis)), source(0).shape[*axis], indices.clone())
            }
            Primitive::Concatenate if (0..inputs.len()).all(|which| source(which).is_per_row) => {
                self.concatenate(inputs)
            }
            _ => self.expression(primitive, inputs, node, graph),
        }
    }
}
