//! Wide&Deep (Cheng et al. 2016) without hand-made crosses: ŷ = w₀ + Σ wᵢxᵢ + MLP(f₁ … fₙ).

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Builder, DeepSettings, Fields, Kind, Linear, Mlp, Model};
use crate::ops::Pass;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct WideDeep(DeepSettings);

impl Kind for WideDeep {
    const NAME: &str = "wide_deep";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.0.embedding_size)?;
        let (wide, deep) = (Linear::new(builder), Mlp::new(builder, fields.width, &self.0.mlp));
        Ok(move |pass: &Pass| pass.add(&[wide.forward(pass), deep.forward(pass, &fields.forward(pass))]))
    }
}
