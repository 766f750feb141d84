//! Each primitive's libtorch form. Tensors are `[trials, rows, …shape]`, with one row for what all rows share.

use itertools::Itertools;
use tch::{Kind, Tensor};

use crate::ops::graph::{Activation, Node, Primitive};

/// The axes of trials and rows.
const HIDDEN: usize = 2;

/// Gives a tensor whose first two axes are trials and rows a node's shape.
pub fn shaped(tensor: &Tensor, shape: &[usize]) -> Tensor {
    let own = tensor.size();
    let wanted = own[..HIDDEN].iter().copied().chain(shape.iter().map(|&length| length as i64)).collect_vec();
    if own == wanted { tensor.shallow_clone() } else { tensor.reshape(wanted) }
}

pub fn compute(primitive: &Primitive, inputs: &[Tensor], node: &Node) -> Tensor {
    let x = &inputs[0];
    let dim = |axis: &usize| (HIDDEN + axis) as i64;
    let aligned = |which: usize| with_rank(&inputs[which], HIDDEN + node.shape.len());
    let output = match primitive {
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
        Primitive::Matmul => matmul(x, &inputs[1]),
        Primitive::Transpose(one, other) => x.transpose(dim(one), dim(other)),
        Primitive::Select { axis, indices } => {
            let indices = indices.iter().map(|&index| index as i64).collect_vec();
            x.index_select(dim(axis), &Tensor::from_slice(&indices).to(x.device()))
        }
        Primitive::UpperTriangle { diagonal } => {
            let side = x.size()[HIDDEN];
            let places = Tensor::triu_indices(side, side, *diagonal as i64, (Kind::Int64, x.device()));
            x.flatten(2, 3).index_select(2, &(places.get(0) * side + places.get(1)))
        }
        Primitive::Concatenate => {
            let rows = inputs.iter().map(|input| input.size()[1]).max().unwrap_or(1);
            let in_every_row =
                |input: &Tensor| input.expand([&[-1, rows], &input.size()[HIDDEN..]].concat(), false);
            Tensor::cat(&inputs.iter().map(in_every_row).collect_vec(), -1)
        }
        Primitive::Sum { axis } => x.sum_dim_intlist(dim(axis), true, Kind::Float),
        Primitive::SumBefore { axis } => x.cumsum(dim(axis), Kind::Float) - x,
        Primitive::Softmax => x.softmax(-1, Kind::Float),
        Primitive::Standardise { epsilon } => {
            x.layer_norm::<Tensor>(&x.size()[x.dim() - 1..], None, None, *epsilon, false)
        }
        Primitive::Raw(expression) => expression.0(inputs),
    };
    shaped(&output, &node.shape)
}

/// New axes go after the hidden ones, so that broadcasting never sets trials against rows.
fn with_rank(tensor: &Tensor, rank: usize) -> Tensor {
    (tensor.dim()..rank).fold(tensor.shallow_clone(), |tensor, _| tensor.unsqueeze(HIDDEN as i64))
}

/// A matrix that all rows share multiplies them all in one product, and is never copied for each.
fn matmul(left: &Tensor, right: &Tensor) -> Tensor {
    let own = left.size();
    match (right.size()[1], right.dim()) {
        (1, 4) => left.flatten(1, -2).matmul(&right.squeeze_dim(1)).unflatten(1, &own[1..own.len() - 1]),
        (1, _) => {
            let product = left.movedim(1, -3).flatten(-3, -2).matmul(&right.squeeze_dim(1));
            product.unflatten(-2, [own[1], own[own.len() - 2]]).movedim(-3, 1)
        }
        _ => left.matmul(&with_rank(right, left.dim())),
    }
}
