//! DeepFM (Guo et al. 2017): ŷ = w₀ + Σ wᵢxᵢ + Σᵢ<ⱼ ⟨vᵢ, vⱼ⟩ xᵢxⱼ + MLP(f₁ … fₙ), with one set of embeddings.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Builder, DeepSettings, Fields, Kind, Linear, Mlp, Model};
use crate::ops::Pass;

#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DeepFm(DeepSettings);

impl Kind for DeepFm {
    const NAME: &str = "deepfm";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.0.embedding_size)?;
        let (linear, mlp) = (Linear::new(builder), Mlp::new(builder, fields.width, &self.0.mlp));
        Ok(move |pass: &Pass| {
            let pairs = pass.row_sums(&pass.bi_interaction(fields.embeddings));
            pass.add(&[linear.forward(pass), pairs, mlp.forward(pass, &fields.forward(pass))])
        })
    }
}
