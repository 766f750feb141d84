use super::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Hofm {
    /// The size k of an embedding.
    embedding_size: Size,
    /// The most fields in one product.
    order: Depth,
    /// Whether all orders use one table, and not one each.
    shared_embeddings: bool,
}

impl Default for Hofm {
    fn default() -> Self {
        Self { embedding_size: Size(10), order: Depth(3), shared_embeddings: false }
    }
}

impl Kind for Hofm {
    const NAME: &str = "hofm";
    const TITLE: &str = "HOFM";
    const PAPER: &str = "The higher-order factorization machine (Blondel et al. 2016)";
    const EQUATION: &str =
        "w₀ + Σ wᵢxᵢ + for each order m from 2, the sum of fᵢ ⊙ … ⊙ fⱼ over all sets of m fields";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let (fields, linear) = (Fields::new(builder, self.embedding_size)?, Linear::new(builder));
        fields.require_pair()?;
        ensure!(self.order.0 > 1, "`order` must be 2 or more");
        let table = |order| match order == 2 || self.shared_embeddings {
            true => fields.embeddings,
            false => builder.scope(format!("order{order}")).embeddings(self.embedding_size),
        };
        let tables = (2..=self.order.0).map(table).collect_vec();
        Ok(move |pass: &Pass| {
            let of_order =
                |(&embeddings, order)| pass.anova(&Fields { embeddings, ..fields }.matrix(pass), order);
            linear.forward(pass) + pass.add(&tables.iter().zip(2..).map(of_order).collect_vec())
        })
    }
}
