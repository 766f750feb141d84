use itertools::iproduct;

use super::prelude::*;
use crate::data::Rows;
use crate::ops::Side;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Lookup {
    /// The two columns whose pairs are remembered; the first two, if left out.
    pair: Option<[String; 2]>,
}

struct Pairs {
    /// Their indices among all fields.
    fields: [u16; 2],
    sides: [Side; 2],
    label_range: (f32, f32),
    memory: Parameter,
    bias: Parameter,
    slope: Parameter,
}

impl Kind for Lookup {
    const NAME: &str = "lookup";
    const PAPER: &str = "A baseline that only remembers pairs";
    const EQUATION: &str = "w₀ + β M(user, item), where M is the pair's highest training label, from 0 to 1";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        ensure!(builder.field_count()? > 1, "it needs two columns with embeddings");
        let schema = builder.schema();
        let embedded = schema.fields.iter().flatten().zip(0..).filter(|(own, _)| own.embedded).collect_vec();
        let index =
            |which: usize| self.pair.as_ref().map_or(Ok(which), |pair| builder.field_index(&pair[which]));
        let indices = [index(0)?, index(1)?];
        let sides = indices.map(|at| Side { field: at as u16, features: embedded[at].0.features.clone() });
        let (shape, zero) = (sides.each_ref().map(|side| side.features.len()), Init::Constant(0.0));
        Ok(Pairs {
            fields: indices.map(|at| embedded[at].1),
            sides,
            label_range: schema.label_range,
            memory: builder.parameter("pairs", Group::Network, Role::Memory, shape, zero),
            bias: builder.bias(),
            slope: builder.parameter("slope", Group::Network, Role::Weights, [1, 1], zero),
        })
    }
}

impl Model for Pairs {
    fn score(&self, pass: &Pass) -> Value {
        let remembered = pass.crossed(self.memory, &self.sides);
        pass.first_order(self.bias, None) + pass.linear(&remembered, self.slope)
    }

    fn memorise(&self, train: &Rows) -> Vec<(Parameter, Vec<f32>)> {
        let ([height, width], (low, high)) =
            (self.sides.each_ref().map(|side| side.features.len()), self.label_range);
        let mut highest = vec![0f32; height * width];
        for (row, label) in train.labels.iter().enumerate() {
            let own = |which: usize| {
                let is_present = |entry: usize| train.values.as_ref().is_none_or(|all| all[entry] != 0.0);
                let is_own =
                    move |&entry: &usize| train.field(entry) == Some(self.fields[which]) && is_present(entry);
                let first = self.sides[which].features.start;
                train.entries(row).filter(is_own).map(move |entry| (train.features[entry] - first) as usize)
            };
            for (i, j) in iproduct!(own(0), own(1)) {
                highest[i * width + j] = highest[i * width + j].max((label - low) / (high - low));
            }
        }
        vec![(self.memory, highest)]
    }
}
