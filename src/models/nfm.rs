use super::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Nfm {
    /// The size k of an embedding.
    embedding_size: Size,
    /// One layer as wide as the embedding, if left out.
    hidden: Option<Vec<Size>>,
    activation: Activation,
    /// The probability of dropping a number of the pooled vector.
    dropout: Probability,
    /// The probability of dropping a hidden unit.
    hidden_dropout: Probability,
    /// Whether each hidden layer has batch norm.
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
    const TITLE: &str = "NFM";
    const PAPER: &str = "The neural factorization machine (He and Chua 2017)";
    const EQUATION: &str = "w₀ + Σ wᵢxᵢ + MLP(Σᵢ<ⱼ xᵢvᵢ ⊙ xⱼvⱼ)";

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
            linear.forward(pass) + mlp.forward(pass, &pooled)
        })
    }
}
