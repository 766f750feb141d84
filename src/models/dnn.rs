use super::prelude::*;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Dnn(DeepSettings);

impl Kind for Dnn {
    const NAME: &str = "dnn";
    const TITLE: &str = "DNN";
    const PAPER: &str = "An MLP on the fields' embeddings";
    const EQUATION: &str = "w₀ + MLP(f₁ … fₙ)";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.0.embedding_size)?;
        let (bias, mlp) = (builder.bias(), Mlp::new(builder, fields.width, &self.0.mlp));
        Ok(move |pass: &Pass| pass.first_order(bias, None) + mlp.forward(pass, &fields.forward(pass)))
    }
}
