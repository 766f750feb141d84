//! Linear or logistic regression: ŷ = w₀ + Σ wᵢxᵢ.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Builder, Kind, Linear, Model};
use crate::ops::Pass;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Lr {}

impl Kind for Lr {
    const NAME: &str = "lr";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let linear = Linear::new(builder);
        Ok(move |pass: &Pass| linear.forward(pass))
    }
}
