//! The neural factorization machine (He and Chua 2017): ŷ = w₀ + Σ wᵢxᵢ + hᵀ MLP(Σᵢ<ⱼ xᵢvᵢ ⊙ xⱼvⱼ).

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Builder, Kind, Linear, Mlp, MlpSettings, Model, Probability, Regulariser, Size};
use crate::ops::{Activation, Init, Pass};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Nfm {
    embedding_size: Size,
    /// One layer as wide as the embedding, if left out.
    hidden: Option<Vec<Size>>,
    activation: Activation,
    dropout: Probability,
    hidden_dropout: Probability,
    batch_norm: bool,
    /// As `batch_norm`, if left out. BARS has none on the pooled vector.
    pooled_batch_norm: Option<bool>,
}

impl Default for Nfm {
    fn default() -> Self {
        let MlpSettings { activation, hidden_dropout, batch_norm, .. } = MlpSettings::default();
        let (embedding_size, dropout) = (Size(64), Probability(0.0));
        Self {
            embedding_size,
            hidden: None,
            activation,
            dropout,
            hidden_dropout,
            batch_norm,
            pooled_batch_norm: None,
        }
    }
}

impl Kind for Nfm {
    const NAME: &str = "nfm";

    fn complete(&mut self) {
        self.hidden.get_or_insert(vec![self.embedding_size]);
        self.pooled_batch_norm.get_or_insert(self.batch_norm);
    }

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let Self { embedding_size, activation, hidden_dropout, batch_norm, .. } = *self;
        let layers = MlpSettings {
            hidden: self.hidden.clone().unwrap_or_default(),
            activation,
            hidden_dropout,
            batch_norm,
        };
        let linear = Linear::new(builder);
        let embeddings = builder.embeddings(embedding_size);
        let regulariser =
            Regulariser::new(builder, embedding_size, self.pooled_batch_norm == Some(true), self.dropout);
        let as_fm = layers.hidden.is_empty().then_some(Init::Constant(1.0));
        let mlp = Mlp::with_projection(builder, embedding_size.0, &layers, as_fm);
        Ok(move |pass: &Pass| {
            let pooled = regulariser.forward(pass, &pass.bi_interaction(embeddings));
            pass.add(&[linear.forward(pass), mlp.forward(pass, &pooled)])
        })
    }
}
