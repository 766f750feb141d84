use super::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FmFm {
    /// The size k of an embedding.
    embedding_size: Size,
    /// Whether each M is diagonal: the vectorized form.
    diagonal: bool,
}

impl Default for FmFm {
    fn default() -> Self {
        Self { embedding_size: Size(10), diagonal: false }
    }
}

impl Kind for FmFm {
    const NAME: &str = "fmfm";
    const TITLE: &str = "FmFM";
    const PAPER: &str = "The field-matrixed factorization machine (Sun et al. 2021)";
    const EQUATION: &str = "w₀ + Σ wᵢxᵢ + Σᵢ<ⱼ fᵢᵀ Mᵢⱼ fⱼ";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.embedding_size)?;
        let (firsts, seconds) = fields.pairs()?;
        let pairs = firsts.into_iter().zip(seconds).map(|(i, j)| [i, j]).collect_vec();
        let (k, diagonal) = (self.embedding_size.0, self.diagonal);
        let linear = Linear::new(builder);
        let matrices = builder.matrices("pairs", pairs.len(), [if diagonal { 1 } else { k }, k]);
        Ok(move |pass: &Pass| {
            let vectors = fields.matrix(pass);
            let interactions = match diagonal {
                true => pass.pair_sum(&vectors, &pairs, Some(&pass.parameter(matrices))),
                false => pass.pair_forms(&vectors, matrices),
            };
            linear.forward(pass) + interactions
        })
    }
}
