//! A pass over shapes alone: what a training step holds and does for each row.

use super::graph::{Fused, Graph, Lookup, Node, Op, PairSum, Primitive, SelfAttention};
use super::store::Declaration;

/// The entries of a row, and the pairs of them.
#[derive(Clone, Copy)]
pub struct RowLength {
    pub entries: f64,
    pub pairs: f64,
}

#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// Values, their gradients and libtorch's temporaries.
    pub floats: f64,
    /// In units of one multiplication in a matrix product.
    pub work: f64,
}

impl Graph {
    pub fn cost_per_row(&self, declarations: &[Declaration], is_fused: bool, row: RowLength) -> Cost {
        let nodes =
            self.steps(is_fused).iter().map(|step| &self.nodes[step.node]).filter(|node| node.is_per_row);
        nodes.fold(Cost::default(), |total, node| {
            let own = match &node.op {
                Op::Lookup(lookup) => of_lookup(lookup, node, declarations, is_fused, row),
                _ => self.of_dense(node, is_fused),
            };
            Cost { floats: total.floats + own.floats, work: total.work + own.work }
        })
    }

    fn of_dense(&self, node: &Node, is_fused: bool) -> Cost {
        let width = |input: usize| self.nodes[input].width() as f64;
        let size = |input: usize| self.nodes[input].size() as f64;
        let (copies, work) = match (node.fused.as_ref().filter(|_| is_fused), &node.op) {
            (Some((kernel, inputs)), _) => match *kernel {
                Fused::Linear(_) => (2.0, 10.0 + width(inputs[0])),
                Fused::InnerProducts { fields } => (2.0, 40.0 + width(inputs[0]) / fields as f64),
                Fused::PairSum(PairSum { ref pairs, .. }) => {
                    (2.0, pairs.len() as f64 * (20.0 + 2.0 * width(inputs[0])))
                }
                Fused::PairForms { .. } => (2.0 + size(inputs[0]), size(inputs[0]).powi(2)),
                Fused::Anova { order, .. } => (2.0, 4.0 * order as f64 * size(inputs[0])),
                Fused::CompressedInteraction(_) => (2.0, 1.5 * width(inputs[0]) * width(inputs[1])),
                Fused::SelfAttention(SelfAttention { fields, heads, .. }) => {
                    let weights = (fields * heads) as f64 / width(inputs[0]);
                    (2.0 + weights, 6.0 * fields as f64 + 20.0 * weights)
                }
                Fused::Activate { .. }
                | Fused::OuterProduct { .. }
                | Fused::Cross
                | Fused::LayerNorm { .. } => (2.0, 10.0),
            },
            (_, Op::Primitive(Primitive::Reshape)) => (0.0, 0.0),
            (_, Op::Primitive(Primitive::Matmul)) => (4.0, 20.0 + width(node.inputs[0])),
            // A mask is hashed in 64-bit integers.
            (_, Op::Dropout(_) | Op::BatchNorm(_)) => (10.0, 60.0),
            _ => (4.0, 20.0),
        };
        Cost { floats: copies * node.size() as f64, work: work * node.size() as f64 }
    }
}

fn of_lookup(
    lookup: &Lookup,
    node: &Node,
    declarations: &[Declaration],
    is_fused: bool,
    row: RowLength,
) -> Cost {
    let k = match lookup {
        Lookup::FieldVectors { table, .. } => declarations[table.0].shape[1],
        _ => node.size(),
    } as f64;
    let gathered = if is_fused { row.entries * k } else { 12.0 * row.entries * k };
    let read = Cost { floats: gathered + 4.0 * node.size() as f64, work: row.entries * (60.0 + 8.0 * k) };
    let Lookup::AttentionPooling { network, .. } = lookup else { return read };
    let t = declarations[network.weights.0].shape[1] as f64;
    let per_pair = if is_fused { t + 15.0 } else { 4.0 * (k + 2.0 * t + 1.0) };
    Cost { floats: read.floats + row.pairs * per_pair, work: read.work + row.pairs * k * (t + 8.0) / 2.0 }
}
