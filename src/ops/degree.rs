//! How each of a graph's values depends on a row, if the row's entries are divided into two parts a and b.

use super::graph::{Activation, Fused, Graph, Lookup, Node, Op, Primitive};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Degree {
    /// It is made of parameters alone.
    Constant,
    /// f(a) + g(b).
    Additive,
    /// The same, plus a linear function of Bi-Interaction's cross term, (Σₐ xᵢvᵢ) ⊙ (Σ_b xⱼvⱼ).
    Bilinear,
    General,
}

impl Graph {
    /// Of each node, in evaluation with fused kernels.
    pub(super) fn degrees(&self) -> Vec<Degree> {
        let mut degrees: Vec<Degree> = Vec::new();
        for node in &self.nodes {
            let inputs: Vec<Degree> = node.needs(true).iter().map(|&input| degrees[input]).collect();
            degrees.push(match &node.op {
                _ if !node.is_per_row => Degree::Constant,
                Op::Lookup(Lookup::FirstOrder { .. } | Lookup::FieldVectors { .. }) => Degree::Additive,
                Op::Lookup(Lookup::BiInteraction(_)) => Degree::Bilinear,
                _ if is_affine(node, &inputs) => inputs.into_iter().max().unwrap_or(Degree::General),
                _ => Degree::General,
            });
        }
        degrees
    }

    /// Whether scoring every a with every b is one matrix product, as for LR and FM.
    pub fn is_bilinear(&self) -> bool {
        self.degrees()[self.output] < Degree::General
    }
}

fn is_affine(node: &Node, inputs: &[Degree]) -> bool {
    use Primitive::{
        Add, Concatenate, Divide, Matmul, Multiply, Reshape, Scale, Select, Subtract, Sum, SumBefore,
        Transpose, UpperTriangle,
    };
    match (&node.fused, &node.op) {
        (Some((Fused::Linear(_) | Fused::Activate { activation: Activation::Identity, .. }, _)), _) => true,
        (None, Op::Primitive(Multiply | Matmul)) => inputs.contains(&Degree::Constant),
        (None, Op::Primitive(Divide)) => inputs[1] == Degree::Constant,
        (None, Op::Primitive(primitive)) => matches!(
            primitive,
            Add | Subtract
                | Scale(_)
                | Reshape
                | Transpose(..)
                | Select { .. }
                | UpperTriangle { .. }
                | Concatenate
                | Sum { .. }
                | SumBefore { .. }
        ),
        _ => false,
    }
}
