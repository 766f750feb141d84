use super::prelude::*;
use crate::data::{Rows, Schema, feature_effects};
use crate::suggest::suggestion;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ColumnMean {
    /// The column; if left out, the one that explains most of the training labels.
    column: Option<String>,
}

struct Means {
    schema: Schema,
    /// The features of each column that it may take. Without fields, each feature is a column.
    columns: Vec<std::ops::Range<usize>>,
    label_unit: f32,
    linear: Linear,
}

impl Kind for ColumnMean {
    const NAME: &str = "column_mean";
    const PAPER: &str = "A floor that knows one column";
    const EQUATION: &str = "the smoothed mean of the training labels with the row's value in that column";
    const IS_FLOOR: bool = true;

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let schema = builder.schema().clone();
        let fields = schema.fields.iter().flatten().filter(|field| field.linear);
        let named =
            fields.clone().filter(|field| self.column.as_ref().is_none_or(|name| *name == field.name));
        let mut columns =
            named.map(|field| field.features.start as usize..field.features.end as usize).collect_vec();
        if let Some(name) = &self.column {
            let hint = suggestion(name, fields.map(|field| field.name.as_str()));
            ensure!(!columns.is_empty(), "`{name}` is no column of the linear part; {hint}");
        } else if schema.fields.is_err() {
            columns = (0..schema.feature_count as usize).map(|feature| feature..feature + 1).collect();
        }
        let linear = Linear { bias: builder.mean_bias(), weights: builder.linear_weights() };
        Ok(Means { schema, columns, label_unit: builder.label_unit(), linear })
    }
}

impl Model for Means {
    fn score(&self, pass: &Pass) -> Value {
        self.linear.forward(pass)
    }

    fn memorise(&self, train: &Rows) -> Vec<(Parameter, Vec<f32>)> {
        let effects = feature_effects(&self.schema, train);
        // A feature removes about one row's squared error by chance.
        let chance = f64::from(self.schema.label_deviation).powi(2);
        let gain = |column: &std::ops::Range<usize>| -> f64 {
            effects[column.clone()].iter().map(|effect| effect.gain - chance).sum()
        };
        let best = self.columns.iter().max_by(|a, b| gain(a).total_cmp(&gain(b)));
        let mut weights = vec![0.0; effects.len()];
        for feature in best.cloned().unwrap_or_default() {
            weights[feature] = effects[feature].shift / self.label_unit;
        }
        vec![(self.linear.weights, weights)]
    }
}
