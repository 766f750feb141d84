//! Where a model's values come from, and the ops that are written over primitives.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use tch::Tensor;

use super::graph::{
    Activation, AttentionNetwork, Dropout, Fused, Graph, LAYER_NORM_EPSILON, Lookup, Op, Primitive, Raw,
    Shift, Side,
};
use super::store::{Declaration, Parameter, Rate, Role};
use super::value::{Recording, Shaped, Value};

/// What a model computes with. A row's entries are (i, xᵢ), and vᵢ is row i of a table.
///
/// The model's code runs once, to record what it computes. That record then runs on each batch.
pub struct Pass<'a> {
    declarations: &'a [Declaration],
    recording: Rc<RefCell<Recording>>,
    dropout_sites: Cell<u64>,
}

impl<'a> Pass<'a> {
    /// Records what `score` computes. Fails on the first shapes that do not fit.
    #[doc(hidden)]
    pub fn record(declarations: &'a [Declaration], score: impl FnOnce(&Pass) -> Value) -> Result<Graph> {
        let pass = Self { declarations, recording: Rc::default(), dropout_sites: Cell::new(0) };
        let output = score(&pass).node;
        let Recording { nodes, mistake } = pass.recording.take();
        if let Some(mistake) = mistake {
            bail!(mistake);
        }
        ensure!(nodes[output].is_per_row, "its score does not depend on the row");
        Ok(Graph::new(nodes, output))
    }

    fn node(&self, op: Op, inputs: &[&Value], shape: Shaped) -> Value {
        Value::record(&self.recording, op, inputs, shape)
    }

    /// `table` is what it reads a row of for each entry, and its columns give the result's `width`.
    fn lookup(&self, lookup: Lookup, table: Parameter, width: impl Fn(usize) -> usize) -> Value {
        let Declaration { name, role, shape: [_, columns], .. } = &self.declarations[table.0];
        let shape =
            (*role == Role::Table).then(|| vec![width(*columns)]).ok_or(format!("`{name}` is no table"));
        self.node(Op::Lookup(lookup), &[], shape)
    }

    /// Numbered even at rate 0, so that a trial has the same masks alone and in a stack.
    pub(super) fn site(&self, rate: Option<Rate>) -> Option<Dropout> {
        rate.map(|rate| Dropout { rate, site: self.dropout_sites.replace(self.dropout_sites.get() + 1) })
    }

    /// A parameter's `[rows, columns]`. Tables are read through the look-ups, which keep their gradients sparse.
    pub fn parameter(&self, parameter: Parameter) -> Value {
        let Declaration { name, role, shape, .. } = &self.declarations[parameter.0];
        let mistake = || format!("`{name}` is a table; read it with `field_vectors` or another look-up");
        self.node(
            Op::Parameter(parameter),
            &[],
            (*role != Role::Table).then(|| shape.to_vec()).ok_or_else(mistake),
        )
    }

    /// w₀ + Σ wᵢxᵢ, or w₀ alone without `weights`: `[1]`.
    pub fn first_order(&self, bias: Parameter, weights: Option<Parameter>) -> Value {
        let lookup = Lookup::FirstOrder { bias, weights };
        match weights {
            Some(weights) => self.lookup(lookup, weights, |_| 1),
            None => self.node(Op::Lookup(lookup), &[], Ok(vec![1])),
        }
    }

    /// Σ xᵢvᵢ within each of the embedded fields, side by side: `[fields · k]`.
    pub fn field_vectors(&self, table: Parameter, fields: usize) -> Value {
        self.lookup(Lookup::FieldVectors { table, fields }, table, |k| fields * k)
    }

    /// Bi-Interaction pooling, Σᵢ<ⱼ xᵢvᵢ ⊙ xⱼvⱼ: `[k]`.
    pub fn bi_interaction(&self, embeddings: Parameter) -> Value {
        self.lookup(Lookup::BiInteraction(embeddings), embeddings, |k| k)
    }

    /// AFM's Σᵢ<ⱼ aᵢⱼ xᵢvᵢ ⊙ xⱼvⱼ: `[k]`, and 0 for a row with no pair. `dropout` drops attention weights.
    pub fn attention_pooling(
        &self,
        embeddings: Parameter,
        network: AttentionNetwork,
        dropout: Option<Rate>,
    ) -> Value {
        self.lookup(
            Lookup::AttentionPooling { embeddings, network, dropout: self.site(dropout) },
            embeddings,
            |k| k,
        )
    }

    /// Σᵢ Σⱼ xᵢxⱼ Mᵢⱼ: `[1]`, with no gradient. `memory` has a row for each feature of the first side, and a column
    /// for each of the second.
    pub fn crossed(&self, memory: Parameter, sides: &[Side; 2]) -> Value {
        self.node(Op::Lookup(Lookup::Crossed { memory, sides: sides.clone() }), &[], Ok(vec![1]))
    }

    /// How many pairs a row's embedded entries make: `[1]`.
    pub fn pair_counts(&self) -> Value {
        self.node(Op::Lookup(Lookup::PairCounts), &[], Ok(vec![1]))
    }

    /// x W over the last axis: `[…, inputs]` → `[…, outputs]`. A bias belongs to [`Self::activate`].
    pub fn linear(&self, input: &Value, weights: Parameter) -> Value {
        let (matrix, mut shape) = (self.parameter(weights), input.shape().to_vec());
        shape.pop();
        shape.push(matrix.width());
        let rows = input.reshape([input.size() / input.width(), input.width()]);
        rows.matmul(&matrix).reshape(shape).fused(Fused::Linear(weights), &[input])
    }

    /// dropout(activation(z + b)), or with batch norm in place of b. `dropout` is the probability of dropping.
    pub fn activate(
        &self,
        input: &Value,
        shift: Shift,
        activation: Activation,
        dropout: Option<Rate>,
    ) -> Value {
        let fits = |parameter: Parameter| {
            let Declaration { name, shape, .. } = &self.declarations[parameter.0];
            let mistake = || format!("`{name}` is {shape:?}, and its input is {:?}", input.shape());
            (*shape == [1, input.width()]).then(|| input.shape().to_vec()).ok_or_else(mistake)
        };
        let shifted = match shift {
            Shift::None => input.clone(),
            Shift::Bias(bias) => self.node(
                Op::Primitive(Primitive::Add),
                &[input, &self.parameter(bias).flatten()],
                fits(bias),
            ),
            Shift::Norm(norm) => self.node(Op::BatchNorm(norm), &[input], fits(norm.scale)),
        };
        let dropout = self.site(dropout);
        self.dropped(shifted.apply(activation), dropout)
            .fused(Fused::Activate { shift, activation, dropout }, &[input])
    }

    pub(super) fn dropped(&self, input: Value, site: Option<Dropout>) -> Value {
        site.map_or(input.clone(), |site| self.node(Op::Dropout(site), &[&input], Ok(input.shape().to_vec())))
    }

    /// Standardises the last axis, and then scales and shifts each number. The two parameters are as long as the last
    /// axis, or as the last few.
    pub fn layer_norm(&self, input: &Value, scale: Parameter, shift: Parameter) -> Value {
        let [scales, shifts] = [scale, shift].map(|parameter| self.parameter(parameter).flatten());
        let standard =
            input.standardise(LAYER_NORM_EPSILON).reshape([input.size() / scales.size(), scales.size()]);
        let output = (standard * &scales + shifts.reshape(scales.shape())).reshape(input.shape());
        match scales.size().is_multiple_of(input.width()) {
            true => output.fused(Fused::LayerNorm { scale, shift }, &[input]),
            false => output,
        }
    }

    pub fn dropout(&self, input: &Value, rate: Rate) -> Value {
        self.activate(input, Shift::None, Activation::Identity, Some(rate))
    }

    /// The sum of one or more terms.
    pub fn add(&self, terms: &[Value]) -> Value {
        let none = || self.node(Op::Primitive(Primitive::Add), &[], Err("`add` was given no terms".into()));
        terms.iter().cloned().reduce(|sum, term| sum + term).unwrap_or_else(none)
    }

    /// The sum of all of a row's numbers: `[1]`.
    pub fn row_sums(&self, input: &Value) -> Value {
        input.flatten().sum(0)
    }

    /// The parts side by side, along the last axis.
    pub fn concatenate(&self, parts: &[Value]) -> Value {
        let leading = parts.iter().map(|part| &part.shape()[..part.shape().len() - 1]).all_equal_value();
        let shape = leading
            .map(|leading| [leading, &[parts.iter().map(Value::width).sum()]].concat())
            .map_err(|_| {
                format!(
                    "shapes {:?} differ before their last axis",
                    parts.iter().map(Value::shape).format(", ")
                )
            });
        self.node(Op::Primitive(Primitive::Concatenate), &parts.iter().collect_vec(), shape)
    }

    /// The way out to libtorch. `expression` gets each input as `[trials, rows, …shape]`, with one row for a value
    /// that is made of parameters alone. It returns `[trials, rows, …shape]`, and must not change its inputs.
    pub fn raw(
        &self,
        inputs: &[Value],
        shape: impl AsRef<[usize]>,
        expression: impl Fn(&[Tensor]) -> Tensor + Send + Sync + 'static,
    ) -> Value {
        let shape =
            (!inputs.is_empty()).then(|| shape.as_ref().to_vec()).ok_or("`raw` was given no inputs".into());
        self.node(
            Op::Primitive(Primitive::Raw(Raw(Arc::new(expression)))),
            &inputs.iter().collect_vec(),
            shape,
        )
    }
}
