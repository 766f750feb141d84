//! Shaped values, and the primitives on them. Each checks its shapes, and records a node.

use std::cell::RefCell;
use std::rc::Rc;

use itertools::Itertools;

use super::graph::{Activation, Fused, Node, Op, Primitive};

/// The graph so far, and the first shapes that did not fit.
#[derive(Default)]
pub(super) struct Recording {
    pub nodes: Vec<Node>,
    pub mistake: Option<String>,
}

/// An array of numbers for each row. Its shape is that of one row's array: the axes of rows and of stacked trials
/// are hidden. `+`, `-`, `*` and `/` work element by element, and broadcast as NumPy's do.
///
/// Shapes that do not fit refuse the trial, with a message, before anything is trained.
#[derive(Clone)]
pub struct Value {
    pub(super) recording: Rc<RefCell<Recording>>,
    pub(super) node: usize,
    shape: Vec<usize>,
}

/// A result's shape, or why there is none.
pub(super) type Shaped = Result<Vec<usize>, String>;

impl Value {
    pub(super) fn record(
        recording: &Rc<RefCell<Recording>>,
        op: Op,
        inputs: &[&Self],
        shape: Shaped,
    ) -> Self {
        let mut graph = recording.borrow_mut();
        let nonempty = |shape: Vec<usize>| match shape.is_empty() || shape.contains(&0) {
            true => Err(format!("a value of shape {shape:?} is empty")),
            false => Ok(shape),
        };
        let shape = shape.and_then(nonempty).unwrap_or_else(|mistake| {
            graph.mistake.get_or_insert(mistake);
            vec![1]
        });
        let is_per_row =
            matches!(op, Op::Lookup(_)) || inputs.iter().any(|input| graph.nodes[input.node].is_per_row);
        let inputs = inputs.iter().map(|input| input.node).collect();
        graph.nodes.push(Node { op, inputs, shape: shape.clone(), is_per_row, fused: None });
        Self { recording: recording.clone(), node: graph.nodes.len() - 1, shape }
    }

    /// Notes that a kernel gives this value from `inputs`.
    pub(super) fn fused(self, kernel: Fused, inputs: &[&Self]) -> Self {
        if inputs.iter().all(|input| input.node != self.node) {
            let inputs = inputs.iter().map(|input| input.node).collect();
            self.recording.borrow_mut().nodes[self.node].fused = Some((kernel, inputs));
        }
        self
    }

    /// The same, for a kernel that needs each input to have a part for every row.
    pub(super) fn fused_by_rows(self, kernel: Fused, inputs: &[&Self]) -> Self {
        if inputs.iter().all(|input| input.is_per_row()) { self.fused(kernel, inputs) } else { self }
    }

    pub(super) fn is_per_row(&self) -> bool {
        self.recording.borrow().nodes[self.node].is_per_row
    }

    fn unary(&self, primitive: Primitive, shape: Shaped) -> Self {
        Self::record(&self.recording, Op::Primitive(primitive), &[self], shape)
    }

    fn alike(&self, primitive: Primitive) -> Self {
        self.unary(primitive, Ok(self.shape.clone()))
    }

    /// The shape with one axis changed, if it has that axis.
    fn with_axis(&self, axis: usize, change: impl FnOnce(&mut Vec<usize>)) -> Shaped {
        let mut shape = self.shape.clone();
        if axis >= shape.len() {
            return Err(format!("a value of shape {shape:?} has no axis {axis}"));
        }
        change(&mut shape);
        Ok(shape)
    }

    fn element_wise(&self, primitive: Primitive, other: &Self) -> Self {
        let shape = broadcast(&self.shape, &other.shape).ok_or_else(|| {
            format!("{primitive:?} cannot join shapes {:?} and {:?}", self.shape, other.shape)
        });
        Self::record(&self.recording, Op::Primitive(primitive), &[self, other], shape)
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The length of the last axis.
    pub fn width(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    /// How many numbers a row has.
    pub fn size(&self) -> usize {
        self.recording.borrow().nodes[self.node].size()
    }

    /// The same numbers in the same order.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Self {
        let shape = shape.as_ref();
        let fits = shape.iter().fold(1, |size, &length| length.saturating_mul(size)) == self.size();
        let mistake = || format!("a value of shape {:?} cannot be reshaped to {shape:?}", self.shape);
        self.unary(Primitive::Reshape, fits.then(|| shape.to_vec()).ok_or_else(mistake))
    }

    pub fn flatten(&self) -> Self {
        self.reshape([self.size()])
    }

    /// Swaps two axes.
    pub fn transpose(&self, one: usize, other: usize) -> Self {
        self.unary(
            Primitive::Transpose(one, other),
            self.with_axis(one.max(other), |shape| shape.swap(one, other)),
        )
    }

    /// The slices at these indices of an axis, which may repeat.
    pub fn select(&self, axis: usize, indices: impl IntoIterator<Item = usize>) -> Self {
        let indices = indices.into_iter().collect_vec();
        let shape = match indices
            .iter()
            .find(|&&index| self.shape.get(axis).is_some_and(|&length| index >= length))
        {
            Some(index) => Err(format!("axis {axis} of shape {:?} has no index {index}", self.shape)),
            None => self.with_axis(axis, |shape| shape[axis] = indices.len()),
        };
        self.unary(Primitive::Select { axis, indices }, shape)
    }

    /// A square matrix's entries from the `diagonal`-th diagonal up, row by row.
    pub fn upper_triangle(&self, diagonal: usize) -> Self {
        let shape = match self.shape[..] {
            [side, columns] if side == columns => {
                let longest = side.saturating_sub(diagonal);
                Ok(vec![longest * (longest + 1) / 2])
            }
            _ => Err(format!("a value of shape {:?} is no square matrix", self.shape)),
        };
        self.unary(Primitive::UpperTriangle { diagonal }, shape)
    }

    /// Sums over an axis, which goes. A vector's sum has the shape `[1]`.
    pub fn sum(&self, axis: usize) -> Self {
        let without = |shape: &mut Vec<usize>| {
            if shape.len() == 1 { shape[0] = 1 } else { drop(shape.drain(axis..=axis)) }
        };
        self.unary(Primitive::Sum { axis }, self.with_axis(axis, without))
    }

    pub fn mean(&self, axis: usize) -> Self {
        self.sum(axis) * (1.0 / self.shape.get(axis).copied().unwrap_or(1) as f64)
    }

    /// At each index of an axis, the sum of the slices before it.
    pub fn sum_before(&self, axis: usize) -> Self {
        self.unary(Primitive::SumBefore { axis }, self.with_axis(axis, |_| ()))
    }

    /// `[…, m, n]` times `[…, n, p]`. The leading axes are the same in both, or `other` has none.
    pub fn matmul(&self, other: &Self) -> Self {
        let shape = match (&self.shape[..], &other.shape[..]) {
            ([leading @ .., m, n], [others @ .., depth, p])
                if n == depth && (others.is_empty() || leading == others) =>
            {
                Ok([leading, &[*m, *p]].concat())
            }
            (own, other) => Err(format!("shapes {own:?} and {other:?} do not multiply as matrices")),
        };
        Self::record(&self.recording, Op::Primitive(Primitive::Matmul), &[self, other], shape)
    }

    /// Each of `[n, a]` vectors times a matrix of its own, from `[n · a, b]`: `[n, b]`.
    pub fn each_times(&self, matrices: &Self) -> Self {
        let (count, inputs, outputs) = (self.shape[0], self.width(), matrices.width());
        self.reshape([count, 1, inputs])
            .matmul(&matrices.reshape([count, inputs, outputs]))
            .reshape([count, outputs])
    }

    /// Over the last axis.
    pub fn softmax(&self) -> Self {
        self.alike(Primitive::Softmax)
    }

    /// (x − mean) / √(variance + ε), over the last axis.
    pub fn standardise(&self, epsilon: f64) -> Self {
        self.alike(Primitive::Standardise { epsilon })
    }

    pub fn at_least(&self, floor: f64) -> Self {
        self.alike(Primitive::AtLeast(floor))
    }

    pub fn apply(&self, activation: Activation) -> Self {
        if activation == Activation::Identity {
            return self.clone();
        }
        let kernel = Fused::Activate { shift: super::graph::Shift::None, activation, dropout: None };
        self.alike(Primitive::Activation(activation)).fused(kernel, &[self])
    }

    pub fn relu(&self) -> Self {
        self.apply(Activation::Relu)
    }

    pub fn tanh(&self) -> Self {
        self.apply(Activation::Tanh)
    }

    pub fn sigmoid(&self) -> Self {
        self.apply(Activation::Sigmoid)
    }
}

fn broadcast(one: &[usize], other: &[usize]) -> Option<Vec<usize>> {
    let joint = |lengths: itertools::EitherOrBoth<&usize>| match lengths.or(&1, &1) {
        (&length, 1) | (1, &length) => Some(length),
        (one, other) => (one == other).then_some(*one),
    };
    let backwards: Option<Vec<usize>> = one.iter().rev().zip_longest(other.iter().rev()).map(joint).collect();
    Some(backwards?.into_iter().rev().collect())
}

macro_rules! operator {
    ($operator:ident, $method:ident, $primitive:ident) => {
        operator!(@one $operator, $method, $primitive, Value, Value);
        operator!(@one $operator, $method, $primitive, Value, &Value);
        operator!(@one $operator, $method, $primitive, &Value, Value);
        operator!(@one $operator, $method, $primitive, &Value, &Value);
    };
    (@one $operator:ident, $method:ident, $primitive:ident, $left:ty, $right:ty) => {
        impl std::ops::$operator<$right> for $left {
            type Output = Value;

            fn $method(self, other: $right) -> Value {
                self.element_wise(Primitive::$primitive, &other)
            }
        }
    };
}

operator!(Add, add, Add);
operator!(Sub, sub, Subtract);
operator!(Mul, mul, Multiply);
operator!(Div, div, Divide);

impl std::ops::Mul<f64> for Value {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        self.alike(Primitive::Scale(factor))
    }
}
