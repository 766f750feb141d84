use super::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AutoInt {
    #[serde(flatten)]
    deep: DeepSettings,
    /// How many layers of self-attention.
    attention_layers: Depth,
    /// Their width, over all heads.
    attention_size: Size,
    /// How many heads.
    heads: Size,
    /// The probability of dropping an attention weight.
    attention_dropout: Probability,
    /// Whether Q Kᵀ is divided by the root of a head's width.
    scaled_attention: bool,
    /// Whether each layer has layer norm before its ReLU.
    layer_norm: bool,
}

impl Default for AutoInt {
    fn default() -> Self {
        Self {
            deep: DeepSettings::default(),
            attention_layers: Depth(2),
            attention_size: Size(16),
            heads: Size(2),
            attention_dropout: Probability(0.0),
            scaled_attention: false,
            layer_norm: false,
        }
    }
}

impl Kind for AutoInt {
    const NAME: &str = "autoint";
    const TITLE: &str = "AutoInt";
    const PAPER: &str = "AutoInt, and with an MLP AutoInt+ (Song et al. 2019)";
    const EQUATION: &str =
        "w₀ + pᵀX + MLP(f₁ … fₙ), after X ← ReLU(X + each head's softmax(Q Kᵀ) V) for each layer, from X = f";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.deep.embedding_size)?;
        let (n, k, size, heads) =
            (fields.count, self.deep.embedding_size.0, self.attention_size.0, self.heads.0);
        ensure!(size.is_multiple_of(heads), "attention_size must be a multiple of heads");
        let layer = |depth| {
            let (mut scope, inputs) =
                (builder.scope(format!("attention{depth}")), if depth == 0 { k } else { size });
            let norm = self.layer_norm.then(|| LayerNorm::new(&mut scope, "norm", size));
            let mut matrix = |name| scope.weights(name, Group::Attention, [inputs, size]);
            (["query", "key", "value"].map(&mut matrix), (inputs != size).then(|| matrix("residual")), norm)
        };
        let layers = (0..self.attention_layers.0).map(layer).collect_vec();
        let projection = builder.weights("attention.projection", Group::Network, [n * size, 1]);
        let (bias, mlp) = (builder.bias(), Mlp::optional(builder, fields.width, &self.deep.mlp));
        let dropout = builder.rate(self.attention_dropout.0);
        let scale = if self.scaled_attention { (heads as f64 / size as f64).sqrt() } else { 1.0 };
        Ok(move |pass: &Pass| {
            let vectors = fields.matrix(pass);
            let last = layers.iter().fold(vectors.clone(), |x, (matrices, residual, norm)| {
                let projected = matrices.map(|matrix| pass.linear(&x, matrix));
                let joined = pass.self_attention(projected.each_ref(), heads, scale, Some(dropout));
                let sum = joined + residual.map_or(x.clone(), |matrix| pass.linear(&x, matrix));
                norm.iter().fold(sum, |sum, norm| norm.forward(pass, &sum)).relu()
            });
            let score = pass.first_order(bias, None) + pass.linear(&last.flatten(), projection);
            mlp.iter().fold(score, |score, mlp| score + mlp.forward(pass, &vectors.flatten()))
        })
    }
}
