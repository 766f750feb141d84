use super::prelude::*;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Fnn(DeepSettings);

impl Kind for Fnn {
    const NAME: &str = "fnn";
    const TITLE: &str = "FNN";
    const PAPER: &str = "FNN, an MLP on all that a trained FM holds (Zhang, Du and Wang 2016)";
    const EQUATION: &str = "b + MLP(w₀, w₁ … wₙ, f₁ … fₙ)";
    const STARTS_FROM_FM: bool = true;

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.0.embedding_size)?;
        let linear = Linear::new(builder);
        let mlp = Mlp::new(builder, 1 + fields.count + fields.width, &self.0.mlp);
        let bias = builder.score_bias("output.bias", Group::Network);
        Ok(move |pass: &Pass| {
            let weights = pass.field_vectors(linear.weights, fields.count);
            let input =
                pass.concatenate(&[pass.first_order(linear.bias, None), weights, fields.forward(pass)]);
            pass.first_order(bias, None) + mlp.forward(pass, &input)
        })
    }
}
