use super::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DcnV2 {
    #[serde(flatten)]
    deep: DeepSettings,
    /// How many cross layers.
    cross_layers: Depth,
    /// Whether the MLP follows the cross layers, and does not run beside them.
    stacked: bool,
    /// Whether W x is a mixture of low-rank experts, Σₑ softmax(G x)ₑ Uₑ tanh(Cₑ tanh(Vₑ x)).
    low_rank: bool,
    /// How many experts the mixture has.
    experts: Size,
    /// Each expert's rank.
    rank: Size,
}

impl Default for DcnV2 {
    fn default() -> Self {
        Self {
            deep: DeepSettings::default(),
            cross_layers: Depth(3),
            stacked: false,
            low_rank: false,
            experts: Size(4),
            rank: Size(32),
        }
    }
}

impl Kind for DcnV2 {
    const NAME: &str = "dcnv2";
    const TITLE: &str = "DCNv2";
    const PAPER: &str = "DCN-V2 (Wang et al. 2021)";
    const EQUATION: &str =
        "w₀ + pᵀx + MLP(x₀), or stacked w₀ + MLP(x), after x ← x + x₀ ⊙ (W x + b) for each cross layer";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.deep.embedding_size)?;
        let (width, experts, rank) = (fields.width, self.experts.0, self.rank.0);
        let gate = self.low_rank.then(|| builder.weights("cross.gate", Group::Network, [width, experts]));
        let layer = |depth| {
            let name = format!("cross{depth}");
            let Some(gate) = gate else { return (None, Affine::new(builder, &name, [width, width])) };
            let mut scope = builder.scope(&name);
            let down = scope.weights("down", Group::Network, [width, experts * rank]);
            let mixture = Mixture { gate, down, core: scope.matrices("core", experts, [rank, rank]) };
            // The gates sum to 1, so one affine map of all the gated experts is the mixture.
            (Some(mixture), Affine::new(builder, &name, [experts * rank, width]))
        };
        let layers = (0..self.cross_layers.0).map(layer).collect_vec();
        let beside = if self.stacked { None } else { Mlp::optional(builder, width, &self.deep.mlp) };
        let hidden = if self.stacked { self.deep.mlp.hidden.clone() } else { Vec::new() };
        let after = Mlp::new(&mut builder.scope("cross"), width, &MlpSettings { hidden, ..self.deep.mlp });
        let bias = builder.bias();
        Ok(move |pass: &Pass| {
            let x0 = fields.forward(pass);
            let crossed = layers.iter().fold(x0.clone(), |x, (mixture, affine)| {
                let mixed = mixture.as_ref().map_or(x.clone(), |mixture| mixture.forward(pass, &x));
                pass.cross(&x, &x0, &affine.forward(pass, &mixed))
            });
            let score = pass.first_order(bias, None) + after.forward(pass, &crossed);
            beside.iter().fold(score, |score, mlp| score + mlp.forward(pass, &x0))
        })
    }
}

struct Mixture {
    /// G, which all layers share.
    gate: Parameter,
    /// Each expert's V, side by side.
    down: Parameter,
    /// Each expert's C.
    core: Parameter,
}

impl Mixture {
    /// softmax(G x)ₑ tanh(Cₑ tanh(Vₑ x)) for each expert: `[experts · rank]`.
    fn forward(&self, pass: &Pass, x: &Value) -> Value {
        let (gates, core) = (pass.linear(x, self.gate).softmax(), pass.parameter(self.core));
        let low = pass.linear(x, self.down).tanh().reshape([gates.size(), core.width()]);
        (low.each_times(&core).tanh() * gates.reshape([gates.size(), 1])).flatten()
    }
}
