use super::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FiBiNet {
    #[serde(flatten)]
    deep: DeepSettings,
    /// Whether there is one W for all, one for each field, or one for each pair.
    bilinear: Bilinear,
    /// How many times narrower than the fields the layer that weighs them is.
    reduction: Size,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Bilinear {
    All,
    Field,
    Pair,
}

impl Default for FiBiNet {
    fn default() -> Self {
        Self { deep: DeepSettings::default(), bilinear: Bilinear::Pair, reduction: Size(2) }
    }
}

impl Kind for FiBiNet {
    const NAME: &str = "fibinet";
    const TITLE: &str = "FiBiNET";
    const PAPER: &str = "FiBiNET (Huang, Zhang and Zhang 2019)";
    const EQUATION: &str = "w₀ + Σ wᵢxᵢ + MLP(each pᵢⱼ = W fᵢ ⊙ fⱼ, and each aᵢaⱼ pᵢⱼ), where a = ReLU(W₂ ReLU(W₁ (each field's mean)))";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.deep.embedding_size)?;
        let (firsts, seconds) = fields.pairs()?;
        let (n, k, pairs, bilinear) = (fields.count, self.deep.embedding_size.0, firsts.len(), self.bilinear);
        let inner = (n / self.reduction.0).max(1);
        let squeeze = builder.weights("squeeze", Group::Network, [n, inner]);
        let excite = builder.weights("excite", Group::Network, [inner, n]);
        let count = match bilinear {
            Bilinear::All => 1,
            Bilinear::Field => n - 1,
            Bilinear::Pair => pairs,
        };
        let init = Init::Normal { deviation: (1.0 / k as f32).sqrt() };
        let matrices = builder.parameter("bilinear", Group::Network, Role::Weights, [count * k, k], init);
        let (linear, mlp) = (Linear::new(builder), Mlp::new(builder, 2 * pairs * k, &self.deep.mlp));
        Ok(move |pass: &Pass| {
            let (vectors, each) = (fields.matrix(pass), pass.parameter(matrices));
            let turned = match bilinear {
                Bilinear::All => pass.linear(&vectors, matrices).select(0, firsts.clone()),
                Bilinear::Field => vectors.select(0, 0..n - 1).each_times(&each).select(0, firsts.clone()),
                Bilinear::Pair => vectors.select(0, firsts.clone()).each_times(&each),
            };
            let products = turned * vectors.select(0, seconds.clone());
            let a = pass.linear(&pass.linear(&vectors.mean(1), squeeze).relu(), excite).relu();
            let weights = (a.select(0, firsts.clone()) * a.select(0, seconds.clone())).reshape([pairs, 1]);
            let input = pass.concatenate(&[products.flatten(), (products * weights).flatten()]);
            linear.forward(pass) + mlp.forward(pass, &input)
        })
    }
}
