use super::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ffm {
    /// The size k of an embedding.
    embedding_size: Size,
}

impl Default for Ffm {
    fn default() -> Self {
        Self { embedding_size: Size(10) }
    }
}

impl Kind for Ffm {
    const NAME: &str = "ffm";
    const TITLE: &str = "FFM";
    const PAPER: &str = "The field-aware factorization machine (Juan et al. 2016)";
    const EQUATION: &str =
        "w₀ + Σ wᵢxᵢ + Σᵢ<ⱼ ⟨fᵢ→ⱼ, fⱼ→ᵢ⟩, where a feature has a vector for each other field";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let (n, k) = (builder.field_count()?, self.embedding_size.0);
        let fields = Fields::new(builder, Size((n - 1) * k))?;
        let (firsts, seconds) = fields.pairs()?;
        // A field has no vector for itself, so those for later fields come one place early.
        let pairs =
            firsts.iter().zip(&seconds).map(|(i, j)| [i * (n - 1) + j - 1, j * (n - 1) + i]).collect_vec();
        let linear = Linear::new(builder);
        Ok(move |pass: &Pass| {
            let vectors = fields.forward(pass).reshape([n * (n - 1), k]);
            linear.forward(pass) + pass.pair_sum(&vectors, &pairs, None)
        })
    }
}
