//! Each primitive's libtorch form. A value's numbers lie in the order `[trials, rows, …shape]`, with one row for
//! what all rows share. Its tensor may have any shape that starts with the trials: it is reshaped only on demand.

use itertools::Itertools;
use tch::{Device, Kind, Tensor};

use crate::ops::graph::{Activation, Graph, Node, Op, Primitive, upper_triangle};
use crate::ops::matrix::Precision;

/// The axes of trials and rows.
const HIDDEN: usize = 2;

pub struct Operands<'a> {
    pub inputs: &'a [Tensor],
    /// What the node [`picked`].
    pub indices: Option<&'a Tensor>,
    pub precision: Precision,
}

/// The tensor as `[trials, rows, …shape]`.
pub fn shaped(tensor: &Tensor, shape: &[usize]) -> Tensor {
    let own = tensor.size();
    let rows = own[1..].iter().product::<i64>() / shape.iter().product::<usize>() as i64;
    let wanted = [own[0], rows].into_iter().chain(shape.iter().map(|&length| length as i64)).collect_vec();
    if own == wanted { tensor.shallow_clone() } else { tensor.reshape(wanted) }
}

/// By node: the indices that it picks, if it picks any.
pub fn indices(graph: &Graph, device: Device) -> Vec<Option<Tensor>> {
    let mut all = graph.nodes.iter().map(|_| None).collect_vec();
    for step in graph.steps(false) {
        all[step.node] = picked(&graph.nodes[step.node], graph).map(|positions| positions.to(device));
    }
    all
}

pub fn picked(node: &Node, graph: &Graph) -> Option<Tensor> {
    let positions = match &node.op {
        Op::Primitive(Primitive::Select { indices, .. }) => indices.clone(),
        Op::Primitive(Primitive::UpperTriangle { diagonal }) => {
            upper_triangle(graph.nodes[node.inputs[0]].width(), *diagonal)
        }
        _ => return None,
    };
    Some(Tensor::from_slice(&positions.into_iter().map(|index| index as i64).collect_vec()))
}

pub fn compute(primitive: &Primitive, operands: Operands, node: &Node, graph: &Graph) -> Tensor {
    let Operands { inputs, indices, precision } = operands;
    let source = |which: usize| &graph.nodes[node.inputs[which]];
    let input = |which: usize| shaped(&inputs[which], &source(which).shape);
    let all = || (0..inputs.len()).map(input).collect_vec();
    let dim = |axis: &usize| (HIDDEN + axis) as i64;
    // New axes go after the hidden ones, so that broadcasting never sets trials against rows.
    let aligned = |which: usize| {
        let own = &source(which).shape;
        shaped(&inputs[which], &[&vec![1; node.shape.len() - own.len()], &own[..]].concat())
    };
    let positions = || indices.expect("this primitive picks positions");
    let x = &inputs[0];
    match primitive {
        Primitive::Add => aligned(0) + aligned(1),
        Primitive::Subtract => aligned(0) - aligned(1),
        Primitive::Multiply => aligned(0) * aligned(1),
        Primitive::Divide => aligned(0) / aligned(1),
        Primitive::Scale(factor) => x * *factor,
        Primitive::AtLeast(floor) => x.clamp_min(*floor),
        Primitive::Activation(Activation::Relu) => x.relu(),
        Primitive::Activation(Activation::Tanh) => x.tanh(),
        Primitive::Activation(Activation::Sigmoid) => x.sigmoid(),
        Primitive::Activation(Activation::Identity) | Primitive::Reshape => x.shallow_clone(),
        Primitive::Matmul => match source(1) {
            // A matrix that all rows share multiplies them all in one product, and is never copied for each.
            Node { is_per_row: false, shape, .. } if shape.len() == 2 => {
                product(&shaped(x, &shape[..1]), &shaped(&inputs[1], &shape[1..]), precision)
            }
            Node { is_per_row: false, .. } => each_by_shared(&input(0), &input(1)),
            _ => input(0).matmul(&aligned(1)),
        },
        Primitive::Transpose(one, other) => input(0).transpose(dim(one), dim(other)),
        Primitive::Select { axis, .. } => input(0).index_select(dim(axis), positions()),
        Primitive::UpperTriangle { .. } => shaped(x, &[source(0).size()]).index_select(2, positions()),
        Primitive::Concatenate => {
            let parts = all();
            let rows = parts.iter().map(|part| part.size()[1]).max().unwrap_or(1);
            let in_every_row = |part: Tensor| match part.size() {
                size if size[1] == rows => part,
                size => part.expand([&[-1, rows], &size[HIDDEN..]].concat(), false),
            };
            Tensor::cat(&parts.into_iter().map(in_every_row).collect_vec(), -1)
        }
        Primitive::Sum { axis } => input(0).sum_dim_intlist(dim(axis), true, Kind::Float),
        Primitive::SumBefore { axis } => input(0).cumsum(dim(axis), Kind::Float) - input(0),
        Primitive::Softmax => input(0).softmax(-1, Kind::Float),
        Primitive::Standardise { epsilon } => {
            input(0).layer_norm::<Tensor>([node.width() as i64], None, None, *epsilon, false)
        }
        Primitive::Raw(expression) => {
            let output = expression.0(&all());
            let shape = node.shape.iter().map(|&length| length as i64);
            output.reshape(output.size()[..HIDDEN].iter().copied().chain(shape).collect_vec())
        }
    }
}

/// `[trials, m, n]` times `[trials, n, p]`. Rounding would gain nothing where p is 1.
fn product(left: &Tensor, right: &Tensor, precision: Precision) -> Tensor {
    match precision {
        Precision::Bf16 if right.size()[2] > 1 => {
            left.to_kind(Kind::BFloat16).bmm(&right.to_kind(Kind::BFloat16)).to_kind(Kind::Float)
        }
        _ => left.bmm(right),
    }
}

/// `[trials, rows, …, m, n]` times `[trials, 1, …, n, p]`.
fn each_by_shared(left: &Tensor, right: &Tensor) -> Tensor {
    let own = left.size();
    let product = left.movedim(1, -3).flatten(-3, -2).matmul(&right.squeeze_dim(1));
    product.unflatten(-2, [own[1], own[own.len() - 2]]).movedim(-3, 1)
}
