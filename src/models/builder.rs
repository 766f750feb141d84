//! Declares a model's parameters, with the initial values that the protocol asks for.

use anyhow::{Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Size;
use crate::data::Schema;
use crate::ops::{Blueprint, Declaration, Group, Init, Norm, Parameter, Rate, Role};
use crate::suggest::suggestion;

/// Weight matrices always start Xavier-normal, N(0, 2 / (inputs + outputs)). This decides the rest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DenseInit {
    /// As in the NFM and AFM code: biases like their weights, AFM's h from N(0, 1), and ones for a
    /// projection of the pooled vector, so that the model starts as FM.
    Nfm,
    /// Biases 0, and projections like any other matrix.
    Xavier,
}

/// The protocol's say in how a model is built.
#[derive(Clone, Copy, Debug)]
pub struct Initialisation {
    pub embedding_deviation: f32,
    pub linear_deviation: f32,
    pub dense: DenseInit,
    pub bias_at_mean: bool,
    /// What the model's output is multiplied by to give a prediction.
    pub label_unit: f32,
    pub batch_norm_epsilon: f32,
}

/// What a [`Kind`](super::Kind) builds its model with. Within one scope, parameters' names must differ.
pub struct Builder<'a> {
    schema: &'a Schema,
    init: Initialisation,
    blueprint: &'a mut Blueprint,
    /// Goes in front of each parameter's name.
    prefix: String,
}

impl<'a> Builder<'a> {
    #[doc(hidden)]
    pub fn new(schema: &'a Schema, init: Initialisation, blueprint: &'a mut Blueprint) -> Self {
        Self { schema, init, blueprint, prefix: String::new() }
    }

    /// A builder whose parameters are named `name.…`, so that a model can have a layer several times.
    pub fn scope(&mut self, name: impl std::fmt::Display) -> Builder<'_> {
        let prefix = format!("{}{name}.", self.prefix);
        Builder { schema: self.schema, init: self.init, blueprint: self.blueprint, prefix }
    }

    /// The data's task, fields and number of features.
    pub fn schema(&self) -> &'a Schema {
        self.schema
    }

    /// How many fields have embeddings. Fails, with the remedy, on data without fields.
    pub fn field_count(&self) -> Result<usize> {
        let fields = self.schema.fields.as_ref().map_err(|cause| anyhow!("it needs fields, and {cause}"))?;
        let count = fields.iter().filter(|field| field.embedded).count();
        ensure!(count > 0, "it needs a column with embeddings, and there is none");
        Ok(count)
    }

    /// The index of a column among the fields that have embeddings.
    pub fn field_index(&self, name: &str) -> Result<usize> {
        let fields = self.schema.fields.iter().flatten().filter(|field| field.embedded);
        let names = fields.map(|field| field.name.as_str());
        let index = names.clone().position(|own| own == name);
        index.ok_or_else(|| anyhow!("`{name}` is no column with embeddings; {}", suggestion(name, names)))
    }

    /// A number that may differ between stacked trials.
    pub fn rate(&mut self, value: f64) -> Rate {
        self.blueprint.rate(value as f32)
    }

    /// Any parameter of `[rows, columns]`. The methods below are short for the usual ones.
    pub fn parameter(
        &mut self,
        name: &str,
        group: Group,
        role: Role,
        shape: [usize; 2],
        init: Init,
    ) -> Parameter {
        self.blueprint.parameter(Declaration {
            name: format!("{}{name}", self.prefix),
            group,
            role,
            shape,
            init,
            penalty: None,
        })
    }

    /// Adds (λ/2)‖θ‖² of the parameter named `name` to the loss, in place of `network_l2`.
    pub fn penalise(&mut self, name: &str, l2: f64) {
        let (penalty, name) = (Some(self.rate(l2)), format!("{}{name}", self.prefix));
        self.blueprint
            .parameters
            .iter_mut()
            .filter(|own| own.name == name)
            .for_each(|own| own.penalty = penalty);
    }

    /// Gives each initial value of the parameter a negative sign.
    pub fn start_negative(&mut self, parameter: Parameter) {
        let init = &mut self.blueprint.parameters[parameter.0].init;
        *init = match *init {
            Init::Constant(value) => Init::Constant(-value.abs()),
            Init::Normal { deviation } | Init::NegativeNormal { deviation } => {
                Init::NegativeNormal { deviation }
            }
        };
    }

    /// The table of vectors v.
    pub fn embeddings(&mut self, size: Size) -> Parameter {
        self.named_embeddings("embeddings", size)
    }

    /// A further table of vectors.
    pub fn named_embeddings(&mut self, name: &str, size: Size) -> Parameter {
        let init = Init::Normal { deviation: self.init.embedding_deviation };
        self.parameter(
            name,
            Group::Embeddings,
            Role::Table,
            [self.schema.feature_count as usize, size.0],
            init,
        )
    }

    /// The table of linear weights w.
    pub fn linear_weights(&mut self) -> Parameter {
        let init = Init::Normal { deviation: self.init.linear_deviation };
        self.parameter("linear", Group::Linear, Role::Table, [self.schema.feature_count as usize, 1], init)
    }

    /// The global bias w₀.
    pub fn bias(&mut self) -> Parameter {
        self.score_bias("bias", Group::Bias)
    }

    /// A constant added to the score.
    pub fn score_bias(&mut self, name: &str, group: Group) -> Parameter {
        let start = if self.init.bias_at_mean { self.mean_score() } else { 0.0 };
        self.parameter(name, group, Role::Offsets, [1, 1], Init::Constant(start))
    }

    /// A global bias that predicts the labels' mean under every protocol.
    pub fn mean_bias(&mut self) -> Parameter {
        self.parameter("bias", Group::Bias, Role::Offsets, [1, 1], Init::Constant(self.mean_score()))
    }

    fn mean_score(&self) -> f32 {
        self.schema.mean_score() / self.label_unit()
    }

    /// What the model's score is multiplied by to give a prediction.
    pub fn label_unit(&self) -> f32 {
        self.init.label_unit
    }

    /// A matrix of `[inputs, outputs]`.
    pub fn weights(&mut self, name: &str, group: Group, shape: [usize; 2]) -> Parameter {
        self.parameter(name, group, Role::Weights, shape, xavier(shape))
    }

    /// `count` matrices of `[inputs, outputs]`, one below the other.
    pub fn matrices(&mut self, name: &str, count: usize, [inputs, outputs]: [usize; 2]) -> Parameter {
        self.parameter(
            name,
            Group::Network,
            Role::Weights,
            [count * inputs, outputs],
            xavier([count * inputs, outputs]),
        )
    }

    /// A `[1, width]` vector that starts at `start`, and that no penalty covers.
    pub fn offsets(&mut self, name: &str, width: usize, start: f32) -> Parameter {
        self.parameter(name, Group::Network, Role::Offsets, [1, width], Init::Constant(start))
    }

    /// The bias of a matrix of `shape`.
    pub fn layer_bias(&mut self, name: &str, group: Group, shape: [usize; 2]) -> Parameter {
        let init = if self.init.dense == DenseInit::Nfm { xavier(shape) } else { Init::Constant(0.0) };
        self.parameter(name, group, Role::Offsets, [1, shape[1]], init)
    }

    /// A `[width, 1]` matrix that the NFM and AFM code starts as `authors`.
    pub fn projection(&mut self, name: &str, group: Group, width: usize, authors: Init) -> Parameter {
        let init = if self.init.dense == DenseInit::Nfm { authors } else { xavier([width, 1]) };
        self.parameter(name, group, Role::Weights, [width, 1], init)
    }

    /// The parameters and statistics of a batch norm, for [`Shift::Norm`](crate::ops::Shift::Norm).
    pub fn batch_norm(&mut self, name: &str, width: usize) -> Norm {
        let epsilon = self.init.batch_norm_epsilon;
        let mut part = |part, role, start| {
            self.parameter(&format!("{name}.{part}"), Group::Network, role, [1, width], Init::Constant(start))
        };
        Norm {
            scale: part("scale", Role::Offsets, 1.0),
            shift: part("shift", Role::Offsets, 0.0),
            mean: part("mean", Role::Statistic, 0.0),
            variance: part("variance", Role::Statistic, 1.0),
            epsilon,
        }
    }
}

fn xavier([inputs, outputs]: [usize; 2]) -> Init {
    Init::Normal { deviation: (2.0 / (inputs + outputs) as f32).sqrt() }
}
