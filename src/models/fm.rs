//! The factorization machine (Rendle 2010): ŷ = w₀ + Σ wᵢxᵢ + Σᵢ<ⱼ ⟨vᵢ, vⱼ⟩ xᵢxⱼ.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Builder, Kind, Linear, Model, Probability, Regulariser, Size};
use crate::ops::Pass;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Fm {
    embedding_size: Size,
    dropout: Probability,
    batch_norm: bool,
}

impl Default for Fm {
    fn default() -> Self {
        Self { embedding_size: Size(64), dropout: Probability(0.0), batch_norm: false }
    }
}

impl Kind for Fm {
    const NAME: &str = "fm";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let linear = Linear::new(builder);
        let embeddings = builder.embeddings(self.embedding_size);
        let regulariser = Regulariser::new(builder, self.embedding_size, self.batch_norm, self.dropout);
        Ok(move |pass: &Pass| {
            let pooled = regulariser.forward(pass, &pass.bi_interaction(embeddings));
            pass.add(&[linear.forward(pass), pass.row_sums(&pooled)])
        })
    }
}
