use super::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MaskNet {
    #[serde(flatten)]
    deep: DeepSettings,
    /// Each block's width.
    blocks: Vec<Size>,
    /// Whether each block reads the one before, and no MLP follows.
    serial: bool,
    /// A mask's inner width, as a multiple of its own.
    mask_ratio: Positive,
    /// Whether each block has layer norm.
    layer_norm: bool,
    /// Whether each field's embedding has a layer norm of its own.
    embedding_norm: bool,
}

impl Default for MaskNet {
    fn default() -> Self {
        Self {
            deep: DeepSettings::default(),
            blocks: vec![Size(32); 2],
            serial: false,
            mask_ratio: Positive(1.0),
            layer_norm: true,
            embedding_norm: false,
        }
    }
}

/// A mask's two layers, W, and the norm.
type Block = ([Affine; 2], Parameter, Option<LayerNorm>);

impl Kind for MaskNet {
    const NAME: &str = "masknet";
    const TITLE: &str = "MaskNet";
    const PAPER: &str = "MaskNet (Wang, She and Zhang 2021)";
    const EQUATION: &str = "w₀ + MLP(blocks side by side), or serial w₀ + pᵀ(blocks in turn); a block is ReLU(LN(W (mask(x₀) ⊙ v)))";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.deep.embedding_size)?;
        ensure!(!self.blocks.is_empty(), "`blocks` needs a block");
        let embedding_norm =
            self.embedding_norm.then(|| LayerNorm::new(builder, "embeddings.norm", fields.width));
        let (mut blocks, mut inputs, serial) = (Vec::new(), fields.width, self.serial);
        for (index, &Size(width)) in self.blocks.iter().enumerate() {
            let mut scope = builder.scope(format!("block{index}"));
            let inner = (self.mask_ratio.0 * inputs as f64).clamp(1.0, 1e9) as usize;
            let mask = [
                Affine::new(&mut scope, "mask0", [fields.width, inner]),
                Affine::new(&mut scope, "mask1", [inner, inputs]),
            ];
            let norm = self.layer_norm.then(|| LayerNorm::new(&mut scope, "norm", width));
            blocks.push((mask, scope.weights("weights", Group::Network, [inputs, width]), norm));
            inputs = if serial { width } else { inputs };
        }
        let mlp = match serial {
            true => Mlp::new(builder, inputs, &MlpSettings { hidden: Vec::new(), ..self.deep.mlp }),
            false => Mlp::new(builder, self.blocks.iter().map(|size| size.0).sum(), &self.deep.mlp),
        };
        let (bias, dropout) = (builder.bias(), builder.rate(self.deep.mlp.hidden_dropout.0));
        Ok(move |pass: &Pass| {
            let vectors = fields.matrix(pass);
            let block = |v: &Value, ([first, second], weights, norm): &Block| {
                let mask = second.forward(pass, &first.activated(pass, &vectors.flatten(), Activation::Relu));
                let sum = norm
                    .iter()
                    .fold(pass.linear(&(mask * v), *weights), |sum, norm| norm.forward(pass, &sum));
                pass.activate(&sum, Shift::None, Activation::Relu, Some(dropout))
            };
            let v0 = embedding_norm.iter().fold(vectors.clone(), |v, norm| norm.forward(pass, &v)).flatten();
            let last = match serial {
                true => blocks.iter().fold(v0, |v, own| block(&v, own)),
                false => pass.concatenate(&blocks.iter().map(|own| block(&v0, own)).collect_vec()),
            };
            pass.first_order(bias, None) + mlp.forward(pass, &last)
        })
    }
}
