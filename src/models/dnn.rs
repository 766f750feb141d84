//! An MLP on the concatenated field embeddings: ŷ = w₀ + MLP(f₁ … fₙ).

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Builder, DeepSettings, Fields, Kind, Mlp, Model};
use crate::ops::Pass;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Dnn(DeepSettings);

impl Kind for Dnn {
    const NAME: &str = "dnn";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.0.embedding_size)?;
        let (bias, mlp) = (builder.bias(), Mlp::new(builder, fields.width, &self.0.mlp));
        Ok(move |pass: &Pass| {
            pass.add(&[pass.first_order(bias, None), mlp.forward(pass, &fields.forward(pass))])
        })
    }
}
