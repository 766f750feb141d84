use super::prelude::*;
use super::registry::{Settings, to_settings};
use crate::ops::AttentionNetwork;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Afm {
    /// The size k of an embedding.
    embedding_size: Size,
    /// The attention network's width.
    attention_factor: Size,
    /// The L2 penalty on its matrix.
    attention_l2: NonNegative,
    /// The probability of dropping a number of the pooled vector.
    dropout: Probability,
    /// Of the attention weights, as in BARS.
    attention_dropout: Probability,
    /// The first stage of the paper's study of attention: every pair of a row has the same weight.
    uniform_attention: bool,
    projection_init: ProjectionInit,
}

/// The start of the output vector p.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ProjectionInit {
    /// As `dense_init` says.
    Protocol,
    /// The same values, each with a negative sign.
    Negative,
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
            projection_init: ProjectionInit::Protocol,
        }
    }
}

impl Kind for Afm {
    const NAME: &str = "afm";
    const TITLE: &str = "AFM";
    const PAPER: &str = "The attentional factorization machine (Xiao et al. 2017)";
    const EQUATION: &str = "w₀ + Σ wᵢxᵢ + pᵀ Σᵢ<ⱼ aᵢⱼ xᵢvᵢ ⊙ xⱼvⱼ, where a is a softmax over the row's pairs";
    const STARTS_FROM_FM: bool = true;

    fn neutral() -> Settings {
        to_settings(&serde_json::json!({ "projection_init": ProjectionInit::Protocol }))
    }

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let linear = Linear::new(builder);
        let embeddings = builder.embeddings(self.embedding_size);
        let network = (!self.uniform_attention).then(|| self.network(builder));
        let attention_dropout = builder.rate(self.attention_dropout.0);
        let regulariser = Regulariser::new(builder, self.embedding_size, false, self.dropout);
        let projection =
            builder.projection("projection", Group::Network, self.embedding_size.0, Init::Constant(1.0));
        if self.projection_init == ProjectionInit::Negative {
            builder.start_negative(projection);
        }
        Ok(AttendedPairs(move |pass: &Pass| {
            let pooled = match network {
                Some(network) => pass.attention_pooling(embeddings, network, Some(attention_dropout)),
                None => pass.bi_interaction(embeddings) / pass.pair_counts().at_least(1.0),
            };
            let pooled = regulariser.forward(pass, &pooled);
            linear.forward(pass) + pass.linear(&pooled, projection)
        }))
    }
}

struct AttendedPairs<F>(F);

impl<F: Model> Model for AttendedPairs<F> {
    fn score(&self, pass: &Pass) -> Value {
        self.0.score(pass)
    }

    fn sums_attended_pairs(&self) -> bool {
        true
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
