use super::prelude::*;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeepFm {
    #[serde(flatten)]
    deep: DeepSettings,
    /// The paper's FM&DNN baseline, whose two parts have a table each.
    separate_embeddings: bool,
}

impl Kind for DeepFm {
    const NAME: &str = "deepfm";
    const TITLE: &str = "DeepFM";
    const PAPER: &str = "DeepFM (Guo et al. 2017)";
    const EQUATION: &str = "w₀ + Σ wᵢxᵢ + Σᵢ<ⱼ ⟨vᵢ, vⱼ⟩ xᵢxⱼ + MLP(f₁ … fₙ)";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let mut fields = Fields::new(builder, self.deep.embedding_size)?;
        let embeddings = fields.embeddings;
        if self.separate_embeddings {
            fields.embeddings = builder.named_embeddings("deep.embeddings", self.deep.embedding_size);
        }
        let (linear, mlp) = (Linear::new(builder), Mlp::new(builder, fields.width, &self.deep.mlp));
        Ok(move |pass: &Pass| {
            let pairs = pass.bi_interaction(embeddings).sum(0);
            linear.forward(pass) + pairs + mlp.forward(pass, &fields.forward(pass))
        })
    }
}
