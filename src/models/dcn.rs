use super::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Dcn {
    #[serde(flatten)]
    deep: DeepSettings,
    /// How many cross layers.
    cross_layers: Depth,
}

impl Default for Dcn {
    fn default() -> Self {
        Self { deep: DeepSettings::default(), cross_layers: Depth(3) }
    }
}

impl Kind for Dcn {
    const NAME: &str = "dcn";
    const TITLE: &str = "DCN";
    const PAPER: &str = "The deep and cross network (Wang et al. 2017)";
    const EQUATION: &str =
        "w₀ + pᵀx + MLP(x₀), after x ← x + x₀ (wᵀx) + b for each cross layer, from x = x₀ = (f₁ … fₙ)";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.deep.embedding_size)?;
        let layer = |depth| {
            let mut scope = builder.scope(format!("cross{depth}"));
            (
                scope.weights("weights", Group::Network, [fields.width, 1]),
                scope.offsets("bias", fields.width, 0.0),
            )
        };
        let layers = (0..self.cross_layers.0).map(layer).collect_vec();
        let projection = builder.weights("cross.projection", Group::Network, [fields.width, 1]);
        let (bias, mlp) = (builder.bias(), Mlp::optional(builder, fields.width, &self.deep.mlp));
        Ok(move |pass: &Pass| {
            let x0 = fields.forward(pass);
            let crossed = layers.iter().fold(x0.clone(), |x, &(w, b)| {
                pass.cross(&x, &x0, &pass.linear(&x, w)) + pass.parameter(b).flatten()
            });
            let score = pass.first_order(bias, None) + pass.linear(&crossed, projection);
            mlp.iter().fold(score, |score, mlp| score + mlp.forward(pass, &x0))
        })
    }
}
