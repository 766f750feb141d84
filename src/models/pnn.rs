use super::prelude::*;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Pnn {
    #[serde(flatten)]
    deep: DeepSettings,
    /// Which products of the fields the MLP gets.
    product: Product,
    /// The paper's form of the inner products, in place of the distinct pairs.
    low_rank: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Product {
    #[default]
    Inner,
    Outer,
    Both,
}

impl Kind for Pnn {
    const NAME: &str = "pnn";
    const TITLE: &str = "PNN";
    const PAPER: &str = "The product-based network (Qu et al. 2016)";
    const EQUATION: &str = "w₀ + MLP(f₁ … fₙ and their products)";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, self.deep.embedding_size)?;
        let (n, k) = (fields.count, self.deep.embedding_size.0);
        let (inner, outer) = (self.product != Product::Outer, self.product != Product::Inner);
        let (pairs, mut theta) = (inner && !self.low_rank, None);
        ensure!(
            !pairs || n > 1,
            "inner products need two columns, and there is one; set product = \"outer\""
        );
        if inner && self.low_rank {
            let units =
                self.deep.mlp.hidden.first().ok_or(anyhow::anyhow!("low_rank needs a hidden layer"))?;
            theta = Some(builder.weights("product.theta", Group::Network, [n, units.0]));
        }
        let inputs =
            fields.width + usize::from(pairs) * n * (n - 1) / 2 + usize::from(outer) * k * (k + 1) / 2;
        let (bias, mlp) = (builder.bias(), Mlp::new(builder, inputs, &self.deep.mlp));
        Ok(move |pass: &Pass| {
            let vectors = fields.forward(pass);
            let mut parts = vec![vectors.clone()];
            parts.extend(pairs.then(|| pass.inner_products(&vectors, n)));
            parts.extend(outer.then(|| pass.outer_product(&vectors, n)));
            let signal = theta.map(|theta| low_rank(&vectors.reshape([n, k]), &pass.parameter(theta)));
            pass.first_order(bias, None) + mlp.forward_with(pass, &pass.concatenate(&parts), signal)
        })
    }
}

/// ‖Σᵢ θᵢᵤ fᵢ‖² = Σᵢⱼ θᵢᵤ θⱼᵤ ⟨fᵢ, fⱼ⟩ for each unit u.
fn low_rank(vectors: &Value, theta: &Value) -> Value {
    let (n, units) = (theta.shape()[0], theta.width());
    let products = vectors.matmul(&vectors.transpose(0, 1)).reshape([1, n * n]);
    products.matmul(&(theta.reshape([n, 1, units]) * theta).reshape([n * n, units])).flatten()
}
