use super::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FinalMlp {
    #[serde(flatten)]
    deep: DeepSettings,
    /// The second stream's layers; `hidden` has the first's.
    second_hidden: Vec<Size>,
    /// The columns that the first stream's gate reads. With none, it reads a learned vector.
    first_context: Vec<String>,
    /// The same for the second stream.
    second_context: Vec<String>,
    /// A gate's inner width.
    gate_size: Size,
    /// How many equal slices of u and v are paired.
    heads: Size,
}

impl Default for FinalMlp {
    fn default() -> Self {
        Self {
            deep: DeepSettings::default(),
            second_hidden: vec![Size(64)],
            first_context: Vec::new(),
            second_context: Vec::new(),
            gate_size: Size(64),
            heads: Size(2),
        }
    }
}

impl Kind for FinalMlp {
    const NAME: &str = "finalmlp";
    const TITLE: &str = "FinalMLP";
    const PAPER: &str = "FinalMLP (Mao et al. 2023)";
    const EQUATION: &str =
        "w₀ + pᵀu + qᵀv + Σₕ uₕᵀ Wₕ vₕ, where u and v are two stacks of layers on x₀ ⊙ 2σ(gate(context))";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.deep.embedding_size)?;
        let has_context = !(self.first_context.is_empty() && self.second_context.is_empty());
        let table = has_context
            .then(|| Fields::new(&mut builder.scope("gate"), self.deep.embedding_size))
            .transpose()?;
        let second = MlpSettings { hidden: self.second_hidden.clone(), ..self.deep.mlp };
        let streams = [
            self.stream(&mut builder.scope("first"), &fields, &self.first_context, &self.deep.mlp)?,
            self.stream(&mut builder.scope("second"), &fields, &self.second_context, &second)?,
        ];
        let ([left, right], heads) = (streams.each_ref().map(|stream| stream.hidden.width), self.heads.0);
        ensure!(left % heads + right % heads == 0, "both streams' last widths must be multiples of heads");
        let init = Init::Normal { deviation: (2.0 / (left * right / heads + 1) as f32).sqrt() };
        let fusion = builder.parameter("fusion", Group::Network, Role::Weights, [left, right / heads], init);
        let (bias, projection) =
            (builder.bias(), builder.weights("projection", Group::Network, [left + right, 1]));
        Ok(move |pass: &Pass| {
            let (x0, contexts) = (fields.forward(pass), table.as_ref().map(|table| table.matrix(pass)));
            let [u, v] = streams.each_ref().map(|stream| stream.forward(pass, &x0, contexts.as_ref()));
            let turned = u.reshape([heads, left / heads]).each_times(&pass.parameter(fusion)).flatten();
            pass.first_order(bias, None)
                + (turned * &v).sum(0)
                + pass.linear(&pass.concatenate(&[u, v]), projection)
        })
    }
}

struct Stream {
    /// The fields that its gate reads, or else the vector.
    context: Vec<usize>,
    learned: Option<Parameter>,
    gate: [Affine; 2],
    hidden: Hidden,
}

impl FinalMlp {
    fn stream(
        &self,
        scope: &mut Builder,
        fields: &Fields,
        names: &[String],
        layers: &MlpSettings,
    ) -> Result<Stream> {
        let (k, inner) = (self.deep.embedding_size.0, self.gate_size.0);
        Ok(Stream {
            context: names.iter().map(|name| scope.field_index(name)).try_collect()?,
            learned: names.is_empty().then(|| scope.offsets("context", k, 0.0)),
            gate: [
                Affine::new(scope, "gate0", [names.len().max(1) * k, inner]),
                Affine::new(scope, "gate1", [inner, fields.width]),
            ],
            hidden: Hidden::new(scope, fields.width, layers),
        })
    }
}

impl Stream {
    fn forward(&self, pass: &Pass, x0: &Value, contexts: Option<&Value>) -> Value {
        let read = || contexts.map(|all| all.select(0, self.context.clone()));
        let context =
            self.learned.map(|vector| pass.parameter(vector)).or_else(read).expect("one of the two");
        let inner = self.gate[0].activated(pass, &context.flatten(), Activation::Relu);
        self.hidden.forward(pass, &(x0 * (self.gate[1].activated(pass, &inner, Activation::Sigmoid) * 2.0)))
    }
}
