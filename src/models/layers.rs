//! The parts that the models share.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::{Builder, Probability, Size};
use crate::ops::{Activation, Group, Init, Parameter, Pass, Rate, Shift};

/// w₀ + Σ wᵢxᵢ.
pub struct Linear {
    pub bias: Parameter,
    pub weights: Parameter,
}

impl Linear {
    pub fn new(builder: &mut Builder) -> Self {
        Self { bias: builder.bias(), weights: builder.linear_weights() }
    }

    /// `[trials, rows, 1]`.
    pub fn forward(&self, pass: &Pass) -> Tensor {
        pass.first_order(self.bias, Some(self.weights))
    }
}

/// One embedding per field, concatenated.
pub struct Fields {
    pub embeddings: Parameter,
    pub count: usize,
    /// `count` times the embedding size.
    pub width: usize,
}

impl Fields {
    /// Fails on data without fields.
    pub fn new(builder: &mut Builder, embedding_size: Size) -> Result<Self> {
        let count = builder.field_count()?;
        Ok(Self { embeddings: builder.embeddings(embedding_size), count, width: count * embedding_size.0 })
    }

    /// `[trials, rows, width]`.
    pub fn forward(&self, pass: &Pass) -> Tensor {
        pass.field_vectors(self.embeddings, self.count)
    }
}

/// Batch norm, if asked for, and then dropout, on a pooled vector.
pub struct Regulariser {
    shift: Shift,
    dropout: Rate,
}

impl Regulariser {
    pub fn new(builder: &mut Builder, width: Size, batch_norm: bool, dropout: Probability) -> Self {
        let shift = if batch_norm { Shift::Norm(builder.batch_norm("pooled", width.0)) } else { Shift::None };
        Self { shift, dropout: builder.rate(dropout.0) }
    }

    pub fn forward(&self, pass: &Pass, pooled: &Tensor) -> Tensor {
        pass.activate(pooled, self.shift, Activation::Identity, Some(self.dropout))
    }
}

/// The keys of a model with hidden layers.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MlpSettings {
    /// The layers' widths.
    pub hidden: Vec<Size>,
    pub activation: Activation,
    pub hidden_dropout: Probability,
    /// Whether each hidden layer has batch norm.
    pub batch_norm: bool,
}

impl Default for MlpSettings {
    fn default() -> Self {
        Self {
            hidden: vec![Size(128), Size(64)],
            activation: Activation::Relu,
            hidden_dropout: Probability(0.0),
            batch_norm: false,
        }
    }
}

/// The keys of a model that feeds its fields' embeddings to hidden layers.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeepSettings {
    pub embedding_size: Size,
    #[serde(flatten)]
    pub mlp: MlpSettings,
}

impl Default for DeepSettings {
    fn default() -> Self {
        Self { embedding_size: Size(10), mlp: MlpSettings::default() }
    }
}

/// Layers of affine → batch norm → activation → dropout, then a projection to one number, without a bias.
pub struct Mlp {
    layers: Vec<(Parameter, Shift)>,
    activation: Activation,
    dropout: Rate,
    projection: Parameter,
}

impl Mlp {
    /// A model can have one, since its parameters' names are fixed.
    pub fn new(builder: &mut Builder, inputs: usize, settings: &MlpSettings) -> Self {
        Self::with_projection(builder, inputs, settings, None)
    }

    /// `authors` is how the NFM code starts the projection, where that is not like any other matrix.
    pub fn with_projection(
        builder: &mut Builder,
        inputs: usize,
        settings: &MlpSettings,
        authors: Option<Init>,
    ) -> Self {
        let (mut layers, mut width) = (Vec::new(), inputs);
        for (depth, size) in settings.hidden.iter().enumerate() {
            let (name, shape) = (format!("hidden{depth}"), [width, size.0]);
            let shift = match settings.batch_norm {
                true => Shift::Norm(builder.batch_norm(&name, size.0)),
                false => Shift::Bias(builder.layer_bias(&format!("{name}.bias"), Group::Network, shape)),
            };
            layers.push((builder.weights(&format!("{name}.weights"), Group::Network, shape), shift));
            width = size.0;
        }
        let projection = match authors {
            Some(init) => builder.projection("projection", Group::Network, width, init),
            None => builder.weights("projection", Group::Network, [width, 1]),
        };
        Self {
            layers,
            activation: settings.activation,
            dropout: builder.rate(settings.hidden_dropout.0),
            projection,
        }
    }

    /// `[trials, rows, inputs]` → `[trials, rows, 1]`.
    pub fn forward(&self, pass: &Pass, input: &Tensor) -> Tensor {
        self.forward_with(pass, input, None)
    }

    /// `signal` is added to the first layer before its activation.
    pub fn forward_with(&self, pass: &Pass, input: &Tensor, mut signal: Option<Tensor>) -> Tensor {
        let last = self.layers.iter().fold(input.shallow_clone(), |input, &(weights, shift)| {
            let mut sum = pass.linear(&input, weights);
            if let Some(signal) = signal.take() {
                sum = pass.add(&[sum, signal]);
            }
            pass.activate(&sum, shift, self.activation, Some(self.dropout))
        });
        pass.linear(&last, self.projection)
    }
}
