use super::prelude::*;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct DeepCrossing(DeepSettings);

impl Kind for DeepCrossing {
    const NAME: &str = "deep_crossing";
    const TITLE: &str = "Deep Crossing";
    const PAPER: &str = "Deep Crossing (Shan et al. 2016)";
    const EQUATION: &str = "w₀ + pᵀx, after x ← ReLU(x + W₂ ReLU(W₁x + b₁) + b₂) for each inner width in `hidden`, from x = (f₁ … fₙ)";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.0.embedding_size)?;
        let MlpSettings { ref hidden, activation, hidden_dropout, batch_norm } = self.0.mlp;
        let unit = |(depth, inner): (usize, &Size)| {
            let mut scope = builder.scope(format!("unit{depth}"));
            let shift =
                if batch_norm { Shift::Norm(scope.batch_norm("norm", fields.width)) } else { Shift::None };
            let first = Affine::new(&mut scope, "inner", [fields.width, inner.0]);
            (first, Affine::new(&mut scope, "outer", [inner.0, fields.width]), shift)
        };
        let units = hidden.iter().enumerate().map(unit).collect_vec();
        let (bias, dropout) = (builder.bias(), builder.rate(hidden_dropout.0));
        let projection = builder.weights("projection", Group::Network, [fields.width, 1]);
        Ok(move |pass: &Pass| {
            let last = units.iter().fold(fields.forward(pass), |x, (inner, outer, shift)| {
                let residual = outer.forward(pass, &inner.activated(pass, &x, activation));
                pass.activate(&(x + residual), *shift, activation, Some(dropout))
            });
            pass.first_order(bias, None) + pass.linear(&last, projection)
        })
    }
}
