use super::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FwFm {
    /// The size k of an embedding.
    embedding_size: Size,
    /// Σ wᵢxᵢ, or Σ ⟨fᵢ, uᵢ⟩ with a vector u for each feature or for each field.
    linear_term: LinearTerm,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum LinearTerm {
    Weights,
    FeatureVectors,
    FieldVectors,
}

impl Default for FwFm {
    fn default() -> Self {
        Self { embedding_size: Size(10), linear_term: LinearTerm::Weights }
    }
}

impl Kind for FwFm {
    const NAME: &str = "fwfm";
    const TITLE: &str = "FwFM";
    const PAPER: &str = "The field-weighted factorization machine (Pan et al. 2018)";
    const EQUATION: &str = "w₀ + a linear term + Σᵢ<ⱼ rᵢⱼ ⟨fᵢ, fⱼ⟩";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.embedding_size)?;
        let strengths = builder.weights("pairs", Group::Network, [fields.pairs()?.0.len(), 1]);
        let (bias, term) = (builder.bias(), self.linear_term);
        let weights = match term {
            LinearTerm::Weights => builder.linear_weights(),
            LinearTerm::FeatureVectors => builder.named_embeddings("linear.vectors", self.embedding_size),
            LinearTerm::FieldVectors => builder.weights("linear.vectors", Group::Network, [fields.width, 1]),
        };
        Ok(move |pass: &Pass| {
            let (vectors, w0) = (fields.forward(pass), pass.first_order(bias, None));
            let linear = match term {
                LinearTerm::Weights => pass.first_order(bias, Some(weights)),
                LinearTerm::FeatureVectors => {
                    w0 + (&vectors * pass.field_vectors(weights, fields.count)).sum(0)
                }
                LinearTerm::FieldVectors => w0 + pass.linear(&vectors, weights),
            };
            linear + pass.linear(&pass.inner_products(&vectors, fields.count), strengths)
        })
    }
}
