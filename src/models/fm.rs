use super::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Fm {
    /// The size k of an embedding.
    embedding_size: Size,
    /// The probability of dropping a number of the pooled vector.
    dropout: Probability,
    /// Whether the pooled vector has batch norm.
    batch_norm: bool,
}

impl Default for Fm {
    fn default() -> Self {
        Self { embedding_size: Size(64), dropout: Probability(0.0), batch_norm: false }
    }
}

impl Kind for Fm {
    const NAME: &str = "fm";
    const TITLE: &str = "FM";
    const PAPER: &str = "The factorization machine (Rendle 2010)";
    const EQUATION: &str = "w₀ + Σ wᵢxᵢ + Σᵢ<ⱼ ⟨vᵢ, vⱼ⟩ xᵢxⱼ";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let linear = Linear::new(builder);
        let embeddings = builder.embeddings(self.embedding_size);
        let regulariser = Regulariser::new(builder, self.embedding_size, self.batch_norm, self.dropout);
        Ok(move |pass: &Pass| {
            let pooled = regulariser.forward(pass, &pass.bi_interaction(embeddings));
            linear.forward(pass) + pooled.sum(0)
        })
    }
}
