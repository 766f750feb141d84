//! What a model computes, as a list of primitives. A backend is one `match` over [`Primitive`] and [`Lookup`].

use std::ops::Range;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::store::{Parameter, Rate};

/// What a hidden layer applies to each unit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    Relu,
    Tanh,
    Sigmoid,
    Identity,
}

/// Batch norm's parameters, each `[1, width]`. The variance is the biased one.
#[derive(Clone, Copy, Debug)]
pub struct Norm {
    pub scale: Parameter,
    pub shift: Parameter,
    pub mean: Parameter,
    pub variance: Parameter,
    pub epsilon: f32,
}

/// What comes before the activation. Batch norm would cancel a bias, so there is never both.
#[derive(Clone, Copy, Debug)]
pub enum Shift {
    None,
    Bias(Parameter),
    Norm(Norm),
}

/// The parameters that score a pair e as hᵀ ReLU(e W + b).
#[derive(Clone, Copy, Debug)]
pub struct AttentionNetwork {
    /// W, `[k, t]`.
    pub weights: Parameter,
    /// b, `[1, t]`.
    pub bias: Parameter,
    /// h, `[t, 1]`.
    pub projection: Parameter,
}

/// One of two crossed fields.
#[derive(Clone, Debug)]
pub struct Side {
    /// Its index among the embedded fields.
    pub field: u16,
    /// The features that it may hold.
    pub features: Range<u32>,
}

/// One use of dropout. Its site is its number within the model, from which its masks are drawn.
#[derive(Clone, Copy, Debug)]
pub struct Dropout {
    pub rate: Rate,
    pub site: u64,
}

/// The primitives that read a row's entries, whose number differs from row to row.
#[derive(Clone, Debug)]
pub enum Lookup {
    FirstOrder { bias: Parameter, weights: Option<Parameter> },
    FieldVectors { table: Parameter, fields: usize },
    BiInteraction(Parameter),
    AttentionPooling { embeddings: Parameter, network: AttentionNetwork, dropout: Option<Dropout> },
    Crossed { memory: Parameter, sides: [Side; 2] },
    PairCounts,
}

/// The primitives that are functions of their inputs alone. Axes count within one row.
#[derive(Clone, Debug)]
pub enum Primitive {
    Add,
    Subtract,
    Multiply,
    Divide,
    Scale(f64),
    AtLeast(f64),
    Activation(Activation),
    Matmul,
    Reshape,
    Transpose(usize, usize),
    Select { axis: usize, indices: Vec<usize> },
    UpperTriangle { diagonal: usize },
    Concatenate,
    Sum { axis: usize },
    SumBefore { axis: usize },
    Softmax,
    Standardise { epsilon: f64 },
    Raw(Raw),
}

/// The indices that [`Primitive::UpperTriangle`] picks from a flattened square matrix.
pub fn upper_triangle(side: usize, diagonal: usize) -> Vec<usize> {
    (0..side).flat_map(|row| row * side + row + diagonal..(row + 1) * side).collect()
}

/// A user's own libtorch expression.
#[derive(Clone)]
pub struct Raw(pub Arc<Expression>);

type Expression = dyn Fn(&[Tensor]) -> Tensor + Send + Sync;

impl std::fmt::Debug for Raw {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Raw")
    }
}

#[derive(Clone, Debug)]
pub enum Op {
    Parameter(Parameter),
    Lookup(Lookup),
    Primitive(Primitive),
    BatchNorm(Norm),
    Dropout(Dropout),
}

/// An op of several primitives that has one CPU kernel.
#[derive(Clone, Debug)]
pub enum Fused {
    Linear(Parameter),
    Activate { shift: Shift, activation: Activation, dropout: Option<Dropout> },
    InnerProducts { fields: usize },
    OuterProduct { fields: usize },
    PairSum(PairSum),
    PairForms { fields: usize, matrices: Parameter },
    Anova { fields: usize, order: usize },
    Cross,
    CompressedInteraction(Parameter),
    SelfAttention(SelfAttention),
    LayerNorm { scale: Parameter, shift: Parameter },
}

#[derive(Clone, Debug)]
pub struct PairSum {
    pub vectors: usize,
    pub pairs: Arc<[[usize; 2]]>,
    /// Whether no vector is in two pairs.
    pub are_disjoint: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct SelfAttention {
    pub fields: usize,
    pub heads: usize,
    /// What Q Kᵀ is multiplied by.
    pub scale: f32,
    pub dropout: Option<Dropout>,
}

/// What layer norm adds to the variance.
pub const LAYER_NORM_EPSILON: f64 = 1e-5;

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    /// Earlier nodes.
    pub inputs: Vec<usize>,
    /// Of one row's part, in one trial.
    pub shape: Vec<usize>,
    /// False for what is made of parameters alone, and so is the same in every row.
    pub is_per_row: bool,
    /// A kernel that gives the same value from these earlier nodes.
    pub fused: Option<(Fused, Vec<usize>)>,
}

impl Node {
    /// The numbers in one row's part.
    pub fn size(&self) -> usize {
        self.shape.iter().fold(1, |size, &length| size.saturating_mul(length))
    }

    /// The length of the last axis.
    pub fn width(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    /// What must be computed before it.
    pub fn needs(&self, is_fused: bool) -> &[usize] {
        match &self.fused {
            Some((_, inputs)) if is_fused => inputs,
            _ => &self.inputs,
        }
    }
}

/// A node to compute, and those that nothing needs after it.
pub struct Step {
    pub node: usize,
    pub spent: Vec<usize>,
}

pub struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) output: usize,
    /// Without and with fused kernels.
    schedules: [Vec<Step>; 2],
}

impl Graph {
    pub(super) fn new(nodes: Vec<Node>, output: usize) -> Self {
        let schedules = [false, true].map(|is_fused| schedule(&nodes, &[output], &[], is_fused));
        Self { nodes, output, schedules }
    }

    pub(super) fn steps(&self, is_fused: bool) -> &[Step] {
        &self.schedules[usize::from(is_fused)]
    }

    pub fn output_shape(&self) -> &[usize] {
        &self.nodes[self.output].shape
    }

    /// Whether it pools pairs by attention, as AFM does.
    pub fn has_attention(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.op, Op::Lookup(Lookup::AttentionPooling { .. })))
    }

    /// Whether it holds an expression of the user's own, which may do anything.
    fn has_raw(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.op, Op::Primitive(Primitive::Raw(_))))
    }

    /// Equal for graphs that compute alike. `None` if it has raw expressions, which cannot be compared.
    pub fn description(&self) -> Option<String> {
        (!self.has_raw()).then(|| format!("{:?} {}", self.nodes, self.output))
    }
}

/// The steps from the nodes that are `given` to the `outputs`.
pub(super) fn schedule(nodes: &[Node], outputs: &[usize], given: &[usize], is_fused: bool) -> Vec<Step> {
    let mut is_needed = vec![false; nodes.len()];
    outputs.iter().for_each(|&output| is_needed[output] = true);
    let mut steps = Vec::new();
    for node in (0..nodes.len()).rev() {
        if is_needed[node] && !given.contains(&node) {
            // Going backwards, a node's first use is its last.
            let inputs = nodes[node].needs(is_fused).iter().copied();
            let spent = inputs.filter(|&input| !std::mem::replace(&mut is_needed[input], true)).collect();
            steps.push(Step { node, spent });
        }
    }
    steps.reverse();
    steps
}
