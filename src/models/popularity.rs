use std::ops::Range;

use super::prelude::*;
use crate::data::Rows;

/// The kind that every ranking task has.
pub const POPULARITY_KIND: &str = Popularity::NAME;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Popularity {}

struct Counts {
    /// The item's features.
    items: Range<u32>,
    feature_count: usize,
    linear: Linear,
}

impl Kind for Popularity {
    const NAME: &str = "popularity";
    const TITLE: &str = "Popularity";
    const PAPER: &str = "A floor for ranking, which gives every user the same order";
    const EQUATION: &str = "the logarithm of the item's share of the training rows";
    const IS_FLOOR: bool = true;

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let schema = builder.schema();
        ensure!(
            schema.is_ranking(),
            "it is for ranking tasks; set data.split_last or data.negatives.candidates"
        );
        let item = &schema.fields.as_deref().unwrap_or_default()[schema.item_fields[0]];
        ensure!(item.linear, "it needs `{}` in the linear part", item.name);
        let feature_count = schema.feature_count as usize;
        Ok(Counts { items: item.features.clone(), feature_count, linear: Linear::new(builder) })
    }
}

impl Model for Counts {
    fn score(&self, pass: &Pass) -> Value {
        self.linear.forward(pass)
    }

    fn memorise(&self, train: &Rows) -> Vec<(Parameter, Vec<f32>)> {
        let mut counts = vec![0u32; self.feature_count];
        // The first feature stands for all rare items together.
        let is_counted = |feature: &&u32| self.items.contains(feature) && **feature != self.items.start;
        train.features.iter().filter(is_counted).for_each(|&feature| counts[feature as usize] += 1);
        let mut weights = vec![0.0; self.feature_count];
        for item in self.items.clone().map(|item| item as usize) {
            weights[item] = ((f64::from(counts[item]) + 0.5) / train.len() as f64).ln() as f32;
        }
        vec![(self.linear.weights, weights), (self.linear.bias, vec![0.0])]
    }
}
