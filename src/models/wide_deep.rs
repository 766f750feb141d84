use super::prelude::*;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct WideDeep(DeepSettings);

impl Kind for WideDeep {
    const NAME: &str = "wide_deep";
    const TITLE: &str = "Wide&Deep";
    const PAPER: &str = "Wide&Deep without hand-made crosses (Cheng et al. 2016)";
    const EQUATION: &str = "w₀ + Σ wᵢxᵢ + MLP(f₁ … fₙ)";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.0.embedding_size)?;
        let (wide, deep) = (Linear::new(builder), Mlp::new(builder, fields.width, &self.0.mlp));
        Ok(move |pass: &Pass| wide.forward(pass) + deep.forward(pass, &fields.forward(pass)))
    }
}
