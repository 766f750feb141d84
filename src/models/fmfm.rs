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
        let (pairs, k, diagonal) = (firsts.len(), self.embedding_size.0, self.diagonal);
        let linear = Linear::new(builder);
        let matrices = builder.matrices("pairs", pairs, [if diagonal { 1 } else { k }, k]);
        Ok(move |pass: &Pass| {
            let (vectors, matrices) = (fields.matrix(pass), pass.parameter(matrices));
            let left = vectors.select(0, firsts.clone());
            let turned = if diagonal { left * matrices } else { left.each_times(&matrices) };
            linear.forward(pass) + pass.row_sums(&(turned * vectors.select(0, seconds.clone())))
        })
    }
}
