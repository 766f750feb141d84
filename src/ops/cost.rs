//! A pass over shapes alone: what a training step holds and does for each row.

use super::graph::{Fused, Graph, Lookup, Node, Op, Primitive};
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
        let width = |input: usize| self.nodes[input].shape.last().map_or(0.0, |&width| width as f64);
        let (copies, work) = match (node.fused.filter(|_| is_fused), &node.op) {
            (Some((Fused::Linear(_), input)), _) => (2.0, 10.0 + width(input)),
            (Some((Fused::InnerProducts { fields }, input)), _) => (2.0, 40.0 + width(input) / fields as f64),
            (Some(_), _) => (2.0, 10.0),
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
