use super::prelude::*;

/// The kind that reports measure a winner against.
pub const LINEAR_KIND: &str = Lr::NAME;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Lr {}

impl Kind for Lr {
    const NAME: &str = "lr";
    const TITLE: &str = "LR";
    const PAPER: &str = "Linear or logistic regression";
    const EQUATION: &str = "w₀ + Σ wᵢxᵢ";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let linear = Linear::new(builder);
        Ok(move |pass: &Pass| linear.forward(pass))
    }
}
