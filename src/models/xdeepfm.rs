use super::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct XDeepFm {
    #[serde(flatten)]
    deep: DeepSettings,
    /// How many maps each layer of the compressed interaction network (CIN) has.
    feature_maps: Vec<Size>,
}

impl Default for XDeepFm {
    fn default() -> Self {
        Self { deep: DeepSettings::default(), feature_maps: vec![Size(16), Size(16)] }
    }
}

impl Kind for XDeepFm {
    const NAME: &str = "xdeepfm";
    const TITLE: &str = "xDeepFM";
    const PAPER: &str = "xDeepFM (Lian et al. 2018)";
    const EQUATION: &str =
        "w₀ + Σ wᵢxᵢ + pᵀs + MLP(f₁ … fₙ), where s sums each map Xˡₕ = bₕ + Σᵢₘ Wₕᵢₘ fᵢ ⊙ Xˡ⁻¹ₘ, from X⁰ = f";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.deep.embedding_size)?;
        let n = fields.count;
        ensure!(!self.feature_maps.is_empty(), "`feature_maps` needs a layer");
        let maps = self.feature_maps.iter().map(|size| size.0).collect_vec();
        // A map's bias enters the score k times, so a random one would start far from the base rate.
        let layer =
            |(depth, (before, own))| Affine::from_zero(builder, &format!("cin{depth}"), [n * before, own]);
        let layers = [n].iter().chain(&maps).copied().tuple_windows().enumerate().map(layer).collect_vec();
        let projection = builder.weights("cin.projection", Group::Network, [maps.iter().sum(), 1]);
        let (linear, mlp) = (Linear::new(builder), Mlp::optional(builder, fields.width, &self.deep.mlp));
        Ok(move |pass: &Pass| {
            // Each of the k dimensions is treated alike, so they go first: `[k, maps]`.
            let vectors = fields.matrix(pass);
            let first = vectors.transpose(0, 1);
            let (mut last, mut sums) = (first.clone(), Vec::new());
            for layer in &layers {
                last = layer.of_products(pass, &first, &last);
                sums.push(last.sum(0));
            }
            let score = linear.forward(pass) + pass.linear(&pass.concatenate(&sums), projection);
            mlp.iter().fold(score, |score, mlp| score + mlp.forward(pass, &vectors.flatten()))
        })
    }
}
