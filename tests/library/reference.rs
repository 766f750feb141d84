//! The papers' equations as plain `f64` loops. It shares no code with the library, and takes no shortcut:
//! pairs are enumerated, and gradients are central differences.

use repro::data::{Dataset, Task};
use repro::models::Settings;

use crate::support::{Row, Values};

const NORM_EPSILON: f64 = 1e-3;

pub type Matrix = Vec<Vec<f64>>;

pub struct Reference<'a> {
    pub kind: &'a str,
    pub settings: &'a Settings,
    pub fields: usize,
    pub k: usize,
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `matrix` is `[inputs, outputs]`.
pub fn times(vector: &[f64], matrix: &[f64]) -> Vec<f64> {
    let outputs = matrix.len() / vector.len();
    (0..outputs)
        .map(|output| (0..vector.len()).map(|input| vector[input] * matrix[input * outputs + output]).sum())
        .collect()
}

pub fn normalise(values: &Values, name: &str, batch: &mut Matrix, is_training: bool) {
    let part = |part: &str, column: usize| values[&format!("{name}.{part}")][column];
    for column in 0..batch[0].len() {
        let (mut mean, mut variance) = (part("mean", column), part("variance", column));
        if is_training {
            mean = batch.iter().map(|row| row[column]).sum::<f64>() / batch.len() as f64;
            variance = batch.iter().map(|row| (row[column] - mean).powi(2)).sum::<f64>() / batch.len() as f64;
        }
        for row in batch.iter_mut() {
            row[column] = part("scale", column) * (row[column] - mean) / (variance + NORM_EPSILON).sqrt()
                + part("shift", column);
        }
    }
}

impl Reference<'_> {
    pub fn text(&self, key: &str) -> &str {
        self.settings.get(key).and_then(|value| value.as_str()).unwrap_or_default()
    }

    /// xᵢvᵢ ⊙ xⱼvⱼ for each pair of entries that are present.
    fn pairs(&self, values: &Values, row: &Row) -> Matrix {
        let present = row.iter().filter(|entry| entry.2 != 0.0);
        let scaled: Matrix = present
            .map(|&(_, feature, x)| {
                (0..self.k)
                    .map(|d| f64::from(x) * values["embeddings"][feature as usize * self.k + d])
                    .collect()
            })
            .collect();
        let mut pairs = Matrix::new();
        for i in 0..scaled.len() {
            for j in i + 1..scaled.len() {
                pairs.push((0..self.k).map(|d| scaled[i][d] * scaled[j][d]).collect());
            }
        }
        pairs
    }

    pub fn attention(&self, values: &Values, row: &Row) -> Vec<f64> {
        let strength = |pair: &Vec<f64>| {
            if !values.contains_key("attention.weights") {
                return 1.0;
            }
            let hidden: Vec<f64> = times(pair, &values["attention.weights"])
                .iter()
                .zip(&values["attention.bias"])
                .map(|(z, b)| (z + b).max(0.0))
                .collect();
            dot(&hidden, &values["attention.projection"]).exp()
        };
        let strengths: Vec<f64> = self.pairs(values, row).iter().map(strength).collect();
        strengths.iter().map(|strength| strength / strengths.iter().sum::<f64>()).collect()
    }

    fn pooled(&self, values: &Values, row: &Row) -> Vec<f64> {
        let pairs = self.pairs(values, row);
        let weights = if self.kind == "afm" { self.attention(values, row) } else { vec![1.0; pairs.len()] };
        (0..self.k).map(|d| pairs.iter().zip(&weights).map(|(pair, weight)| weight * pair[d]).sum()).collect()
    }

    pub fn by_field(&self, table: &[f64], width: usize, row: &Row) -> Matrix {
        let mut fields = vec![vec![0.0; width]; self.fields];
        for &(field, feature, x) in row {
            for d in 0..width {
                fields[usize::from(field)][d] += f64::from(x) * table[feature as usize * width + d];
            }
        }
        fields
    }

    fn deep_input(&self, values: &Values, row: &Row) -> Vec<f64> {
        let f = self.by_field(values.get("deep.embeddings").unwrap_or(&values["embeddings"]), self.k, row);
        let mut input = f.concat();
        if self.kind == "fnn" {
            input =
                [values["bias"].clone(), self.by_field(&values["linear"], 1, row).concat(), input].concat();
        }
        if ["inner", "both"].contains(&self.text("product")) && !values.contains_key("product.theta") {
            for i in 0..self.fields {
                input.extend((i + 1..self.fields).map(|j| dot(&f[i], &f[j])));
            }
        }
        if ["outer", "both"].contains(&self.text("product")) {
            let sum = |d: usize| f.iter().map(|field| field[d]).sum::<f64>();
            for a in 0..self.k {
                input.extend((a..self.k).map(|b| sum(a) * sum(b)));
            }
        }
        input
    }

    pub fn mlp(&self, values: &Values, rows: &[Row], batch: Matrix, is_training: bool) -> Vec<f64> {
        self.hidden(values, rows, batch, is_training)
            .iter()
            .map(|row| dot(row, &values["projection"]))
            .collect()
    }

    pub fn hidden(&self, values: &Values, rows: &[Row], mut batch: Matrix, is_training: bool) -> Matrix {
        for depth in (0..).take_while(|depth| values.contains_key(&format!("hidden{depth}.weights"))) {
            batch = batch.iter().map(|row| times(row, &values[&format!("hidden{depth}.weights")])).collect();
            if let (0, Some(theta)) = (depth, values.get("product.theta")) {
                for (sums, row) in batch.iter_mut().zip(rows) {
                    let (f, units) = (self.by_field(&values["embeddings"], self.k, row), sums.len());
                    for (unit, sum) in sums.iter_mut().enumerate() {
                        *sum += (0..self.k)
                            .map(|d| {
                                (0..self.fields)
                                    .map(|i| theta[i * units + unit] * f[i][d])
                                    .sum::<f64>()
                                    .powi(2)
                            })
                            .sum::<f64>();
                    }
                }
            }
            match values.get(&format!("hidden{depth}.bias")) {
                Some(bias) => {
                    batch.iter_mut().for_each(|row| row.iter_mut().zip(bias).for_each(|(z, b)| *z += b))
                }
                None => normalise(values, &format!("hidden{depth}"), &mut batch, is_training),
            }
            for z in batch.iter_mut().flatten() {
                *z = match self.text("activation") {
                    "tanh" => z.tanh(),
                    "sigmoid" => 1.0 / (1.0 + (-*z).exp()),
                    "identity" => *z,
                    _ => z.max(0.0),
                };
            }
        }
        batch
    }

    pub fn scores(&self, values: &Values, rows: &[Row], is_training: bool) -> Vec<f64> {
        let linear = || {
            rows.iter()
                .map(|row| {
                    row.iter().map(|&(_, feature, x)| values["linear"][feature as usize] * f64::from(x)).sum()
                })
                .collect()
        };
        let pooled = || {
            let mut batch = rows.iter().map(|row| self.pooled(values, row)).collect();
            if values.contains_key("pooled.scale") {
                normalise(values, "pooled", &mut batch, is_training);
            }
            batch
        };
        let fm = || pooled().iter().map(|row| row.iter().sum()).collect();
        let deep = || {
            self.mlp(values, rows, rows.iter().map(|row| self.deep_input(values, row)).collect(), is_training)
        };
        let parts: Matrix = match self.kind {
            "lr" => vec![linear()],
            "fm" => vec![linear(), fm()],
            "nfm" | "afm" => vec![linear(), self.mlp(values, rows, pooled(), is_training)],
            "deepfm" => vec![linear(), fm(), deep()],
            "wide_deep" => vec![linear(), deep()],
            "fnn" | "pnn" | "dnn" => vec![deep()],
            _ => vec![self.successor(values, rows, is_training)],
        };
        let bias = values[if self.kind == "fnn" { "output.bias" } else { "bias" }][0];
        (0..rows.len()).map(|row| bias + parts.iter().map(|part| part[row]).sum::<f64>()).collect()
    }

    /// The weighted mean loss of the training split, whose rows are `rows`.
    pub fn loss(&self, values: &Values, rows: &[Row], data: &Dataset) -> f64 {
        let (mut sum, mut total) = (0.0, 0.0);
        for (row, score) in self.scores(values, rows, true).into_iter().enumerate() {
            let (label, weight) = (
                f64::from(data.train.labels[row]),
                data.train.weights.as_ref().map_or(1.0, |weights| f64::from(weights[row])),
            );
            let chance = 1.0 / (1.0 + (-score).exp());
            total += weight;
            sum += weight
                * match data.schema.task {
                    Task::Regression => 0.5 * (score - label).powi(2),
                    Task::Binary => -label * chance.ln() - (1.0 - label) * (1.0 - chance).ln(),
                };
        }
        sum / total
    }

    pub fn gradients(&self, values: &Values, rows: &[Row], data: &Dataset) -> Values {
        const STEP: f64 = 1e-6;
        let mut moved = values.clone();
        let mut slope = |name: &String, place: usize| {
            let [up, down, _] = [STEP, -STEP, 0.0].map(|step| {
                moved.get_mut(name).unwrap()[place] = values[name][place] + step;
                if step == 0.0 { 0.0 } else { self.loss(&moved, rows, data) }
            });
            (up - down) / (2.0 * STEP)
        };
        values
            .iter()
            .map(|(name, own)| (name.clone(), (0..own.len()).map(|place| slope(name, place)).collect()))
            .collect()
    }
}
