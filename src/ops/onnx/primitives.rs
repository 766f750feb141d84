//! Each primitive's ONNX form.

use anyhow::{Result, bail};
use itertools::Itertools;

use crate::onnx::{Attribute, Wire};
use crate::ops::graph::{Activation, Graph, Node, Primitive, upper_triangle};

pub fn write(primitive: &Primitive, inputs: &[Wire], node: &Node, graph: &Graph) -> Result<Wire> {
    let source = |which: usize| &graph.nodes[node.inputs[which]];
    let after_rows = |axis: &usize| *axis as i64 + 1;
    // New axes go after the rows, so that broadcasting never sets rows against another axis.
    let aligned = |which: usize| match &source(which).shape {
        own if own.len() == node.shape.len() => inputs[which].clone(),
        own => inputs[which].with_row_shape(&[&vec![1; node.shape.len() - own.len()], &own[..]].concat()),
    };
    let x = &inputs[0];
    let indices = |indices: &[usize]| x.vector(&indices.iter().map(|&index| index as i64).collect_vec());
    Ok(match primitive {
        Primitive::Add => aligned(0) + aligned(1),
        Primitive::Subtract => aligned(0) - aligned(1),
        Primitive::Multiply => aligned(0) * aligned(1),
        Primitive::Divide => aligned(0) / aligned(1),
        Primitive::Scale(factor) => x * *factor as f32,
        Primitive::AtLeast(floor) => x.max(*floor as f32),
        Primitive::Activation(Activation::Relu) => x.unary("Relu"),
        Primitive::Activation(Activation::Tanh) => x.unary("Tanh"),
        Primitive::Activation(Activation::Sigmoid) => x.unary("Sigmoid"),
        Primitive::Activation(Activation::Identity) => x.clone(),
        Primitive::Matmul => match source(1) {
            // Without its axis of rows, a shared matrix multiplies all rows in one product.
            Node { is_per_row: false, .. } => x.matmul(&inputs[1].gather(0, 0i64)),
            _ => x.matmul(&aligned(1)),
        },
        Primitive::Reshape => x.with_row_shape(&node.shape),
        Primitive::Transpose(one, other) => {
            let mut order = (0..=node.shape.len() as i64).collect_vec();
            order.swap(one + 1, other + 1);
            x.permute(order)
        }
        Primitive::Select { axis, indices: chosen } => x.gather(after_rows(axis), indices(chosen)),
        Primitive::UpperTriangle { diagonal } => {
            let chosen = upper_triangle(source(0).width(), *diagonal);
            x.with_row_shape(&[source(0).size()]).gather(1, indices(&chosen))
        }
        Primitive::Concatenate => {
            let with_rows = (0..inputs.len()).find(|&which| source(which).is_per_row);
            let in_every_row = |which: usize| match with_rows {
                Some(other) if !source(which).is_per_row => {
                    let shape = [inputs[other].length(0), indices(&source(which).shape)];
                    inputs[which].binary("Expand", Wire::concatenate(&shape, 0))
                }
                _ => inputs[which].clone(),
            };
            Wire::concatenate(&(0..inputs.len()).map(in_every_row).collect_vec(), -1)
        }
        Primitive::Sum { axis } => x.sum(after_rows(axis)).with_row_shape(&node.shape),
        Primitive::SumBefore { axis } => {
            let axis = Wire::constant(x.writer(), &[after_rows(axis)], &[]);
            x.op("CumSum", &[&axis], vec![("exclusive", Attribute::Integer(1))])
        }
        Primitive::Softmax => x.unary("Softmax"),
        Primitive::Standardise { epsilon } => {
            let mean = |values: &Wire| values.binary("ReduceMean", x.vector(&[-1i64]));
            let centred = x - mean(x);
            let variance = mean(&(&centred * &centred));
            centred / (variance + *epsilon as f32).unary("Sqrt")
        }
        Primitive::Raw(_) => {
            bail!("it uses `Pass::raw`, which has no ONNX form; write that part over `Value`")
        }
    })
}
