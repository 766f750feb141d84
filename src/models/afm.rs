//! The attentional factorization machine (Xiao et al. 2017): ŷ = w₀ + Σ wᵢxᵢ + pᵀ Σᵢ<ⱼ aᵢⱼ xᵢvᵢ ⊙ xⱼvⱼ,
//! where a is a softmax over the row's pairs.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Builder, Kind, Linear, Model, NonNegative, Probability, Regulariser, Size};
use crate::ops::{AttentionNetwork, Group, Init, Pass};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Afm {
    embedding_size: Size,
    attention_factor: Size,
    attention_l2: NonNegative,
    dropout: Probability,
    /// Of the attention weights, as in BARS.
    attention_dropout: Probability,
    /// The first stage of the paper's study of attention: every pair of a row has the same weight.
    uniform_attention: bool,
}

impl Default for Afm {
    fn default() -> Self {
        let none = Probability(0.0);
        Self {
            embedding_size: Size(64),
            attention_factor: Size(16),
            attention_l2: NonNegative(0.0),
            dropout: none,
            attention_dropout: none,
            uniform_attention: false,
        }
    }
}

impl Kind for Afm {
    const NAME: &str = "afm";
    const STARTS_FROM_FM: bool = true;

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let linear = Linear::new(builder);
        let embeddings = builder.embeddings(self.embedding_size);
        let network = (!self.uniform_attention).then(|| self.network(builder));
        let attention_dropout = builder.rate(self.attention_dropout.0);
        let regulariser = Regulariser::new(builder, self.embedding_size, false, self.dropout);
        let projection =
            builder.projection("projection", Group::Network, self.embedding_size.0, Init::Constant(1.0));
        Ok(move |pass: &Pass| {
            let pooled = match network {
                Some(network) => pass.attention_pooling(embeddings, network, Some(attention_dropout)),
                None => pass.bi_interaction(embeddings) / pass.pair_counts().clamp_min(1.0),
            };
            let pooled = regulariser.forward(pass, &pooled);
            pass.add(&[linear.forward(pass), pass.linear(&pooled, projection)])
        })
    }
}

impl Afm {
    fn network(&self, builder: &mut Builder) -> AttentionNetwork {
        let (k, t) = (self.embedding_size.0, self.attention_factor.0);
        let network = AttentionNetwork {
            weights: builder.weights("attention.weights", Group::Attention, [k, t]),
            bias: builder.layer_bias("attention.bias", Group::Attention, [k, t]),
            projection: builder.projection(
                "attention.projection",
                Group::Attention,
                t,
                Init::Normal { deviation: 1.0 },
            ),
        };
        builder.penalise("attention.weights", self.attention_l2.0);
        network
    }
}
