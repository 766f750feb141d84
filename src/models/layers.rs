//! The parts that the models share.

use anyhow::{Result, ensure};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Builder, Probability, Size};
use crate::ops::{Activation, Group, Init, Parameter, Pass, Rate, Shift, Value};

/// w₀ + Σ wᵢxᵢ.
pub struct Linear {
    pub bias: Parameter,
    pub weights: Parameter,
}

impl Linear {
    pub fn new(builder: &mut Builder) -> Self {
        Self { bias: builder.bias(), weights: builder.linear_weights() }
    }

    /// `[1]`.
    pub fn forward(&self, pass: &Pass) -> Value {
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

    /// `[width]`.
    pub fn forward(&self, pass: &Pass) -> Value {
        pass.field_vectors(self.embeddings, self.count)
    }

    /// `[count, k]`.
    pub fn matrix(&self, pass: &Pass) -> Value {
        self.forward(pass).reshape([self.count, self.width / self.count])
    }

    /// Fails if there is just one field.
    pub fn require_pair(&self) -> Result<()> {
        ensure!(self.count > 1, "it needs two columns with embeddings, and there is one");
        Ok(())
    }

    /// The i and the j of each pair of fields i < j. Fails if there is no pair.
    pub fn pairs(&self) -> Result<(Vec<usize>, Vec<usize>)> {
        self.require_pair()?;
        Ok((0..self.count).array_combinations().map(|[i, j]| (i, j)).unzip())
    }
}

/// x W + b, over the last axis.
pub struct Affine {
    weights: Parameter,
    bias: Parameter,
}

impl Affine {
    /// `shape` is `[inputs, outputs]`.
    pub fn new(builder: &mut Builder, name: &str, shape: [usize; 2]) -> Self {
        let mut scope = builder.scope(name);
        Self {
            weights: scope.weights("weights", Group::Network, shape),
            bias: scope.layer_bias("bias", Group::Network, shape),
        }
    }

    /// With a bias that starts at 0 under every protocol.
    pub fn from_zero(builder: &mut Builder, name: &str, shape: [usize; 2]) -> Self {
        let mut scope = builder.scope(name);
        Self {
            weights: scope.weights("weights", Group::Network, shape),
            bias: scope.offsets("bias", shape[1], 0.0),
        }
    }

    pub fn forward(&self, pass: &Pass, input: &Value) -> Value {
        self.activated(pass, input, Activation::Identity)
    }

    pub fn activated(&self, pass: &Pass, input: &Value, activation: Activation) -> Value {
        pass.activate(&pass.linear(input, self.weights), Shift::Bias(self.bias), activation, None)
    }

    /// On the outer products of `[k, n]` and `[k, m]`, as in CIN.
    pub fn of_products(&self, pass: &Pass, first: &Value, last: &Value) -> Value {
        let maps = pass.compressed_interaction(first, last, self.weights);
        pass.activate(&maps, Shift::Bias(self.bias), Activation::Identity, None)
    }
}

/// Standardises the last axis, and then scales and shifts each number.
pub struct LayerNorm {
    scale: Parameter,
    shift: Parameter,
}

impl LayerNorm {
    /// `size` is that of the input's last axis, or of its last few.
    pub fn new(builder: &mut Builder, name: &str, size: usize) -> Self {
        let mut scope = builder.scope(name);
        Self { scale: scope.offsets("scale", size, 1.0), shift: scope.offsets("shift", size, 0.0) }
    }

    pub fn forward(&self, pass: &Pass, input: &Value) -> Value {
        pass.layer_norm(input, self.scale, self.shift)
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

    pub fn forward(&self, pass: &Pass, pooled: &Value) -> Value {
        pass.activate(pooled, self.shift, Activation::Identity, Some(self.dropout))
    }
}

/// The keys of a model with hidden layers.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MlpSettings {
    /// The layers' widths.
    pub hidden: Vec<Size>,
    /// Of each hidden layer.
    pub activation: Activation,
    /// The probability of dropping a hidden unit.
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
    /// The size k of an embedding.
    pub embedding_size: Size,
    #[serde(flatten)]
    pub mlp: MlpSettings,
}

impl Default for DeepSettings {
    fn default() -> Self {
        Self { embedding_size: Size(10), mlp: MlpSettings::default() }
    }
}

/// Layers of affine → batch norm → activation → dropout. With none, it gives its input back.
pub struct Hidden {
    layers: Vec<(Parameter, Shift)>,
    activation: Activation,
    dropout: Rate,
    /// Of its output.
    pub width: usize,
}

impl Hidden {
    pub fn new(builder: &mut Builder, inputs: usize, settings: &MlpSettings) -> Self {
        let (mut layers, mut width) = (Vec::new(), inputs);
        for (depth, size) in settings.hidden.iter().enumerate() {
            let (name, shape) = (format!("hidden{depth}"), [width, size.0]);
            let shift = match settings.batch_norm {
                true => Shift::Norm(builder.batch_norm(&name, size.0)),
                false => Shift::Bias(builder.scope(&name).layer_bias("bias", Group::Network, shape)),
            };
            layers.push((builder.scope(&name).weights("weights", Group::Network, shape), shift));
            width = size.0;
        }
        Self {
            layers,
            activation: settings.activation,
            dropout: builder.rate(settings.hidden_dropout.0),
            width,
        }
    }

    pub fn forward(&self, pass: &Pass, input: &Value) -> Value {
        self.forward_with(pass, input, None)
    }

    /// `signal` is added to the first layer before its activation.
    pub fn forward_with(&self, pass: &Pass, input: &Value, mut signal: Option<Value>) -> Value {
        self.layers.iter().fold(input.clone(), |input, &(weights, shift)| {
            let sum =
                signal.take().into_iter().fold(pass.linear(&input, weights), |sum, signal| sum + signal);
            pass.activate(&sum, shift, self.activation, Some(self.dropout))
        })
    }
}

/// [`Hidden`] layers, and then a projection to one number, without a bias.
pub struct Mlp {
    hidden: Hidden,
    projection: Parameter,
}

impl Mlp {
    pub fn new(builder: &mut Builder, inputs: usize, settings: &MlpSettings) -> Self {
        Self::with_projection(builder, inputs, settings, None)
    }

    /// For a model that is whole without its MLP: `None` if there are no hidden layers.
    pub fn optional(builder: &mut Builder, inputs: usize, settings: &MlpSettings) -> Option<Self> {
        (!settings.hidden.is_empty()).then(|| Self::new(builder, inputs, settings))
    }

    /// `authors` is how the NFM code starts the projection, where that is not like any other matrix.
    pub fn with_projection(
        builder: &mut Builder,
        inputs: usize,
        settings: &MlpSettings,
        authors: Option<Init>,
    ) -> Self {
        let hidden = Hidden::new(builder, inputs, settings);
        let projection = match authors {
            Some(init) => builder.projection("projection", Group::Network, hidden.width, init),
            None => builder.weights("projection", Group::Network, [hidden.width, 1]),
        };
        Self { hidden, projection }
    }

    /// `[inputs]` → `[1]`.
    pub fn forward(&self, pass: &Pass, input: &Value) -> Value {
        self.forward_with(pass, input, None)
    }

    /// See [`Hidden::forward_with`].
    pub fn forward_with(&self, pass: &Pass, input: &Value, signal: Option<Value>) -> Value {
        pass.linear(&self.hidden.forward_with(pass, input, signal), self.projection)
    }
}
