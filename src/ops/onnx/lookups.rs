//! The look-ups' ONNX forms.

use itertools::Itertools;

use super::state::Export;
use crate::onnx::{Type, Wire};
use crate::ops::graph::{AttentionNetwork, Lookup, Side};
use crate::ops::store::Parameter;

impl Export<'_> {
    /// Its first axis is the rows.
    pub fn lookup(&self, lookup: &Lookup) -> Wire {
        let linear = &self.rows.linear;
        match *lookup {
            Lookup::FirstOrder { bias, weights } => {
                let terms = match weights {
                    Some(weights) => {
                        self.parameter(weights).gather(0, &linear.features) * linear.values.unsqueeze(2)
                    }
                    None => linear.values.filled(0f32).unsqueeze(2),
                };
                terms.sum(1) + self.parameter(bias)
            }
            Lookup::FieldVectors { table, fields } => {
                let Some(owners) = &self.rows.fields else { return self.scaled(table) };
                let each_field = owners.vector(&(0..fields as i64).collect_vec()).unsqueeze(1);
                let is_own = owners.unsqueeze(1).equals(each_field); // [rows, fields, length]
                is_own.cast(Type::Float32).matmul(&self.scaled(table))
            }
            Lookup::BiInteraction(embeddings) => {
                let scaled = self.scaled(embeddings);
                let others = scaled.sum(1).unsqueeze(1) - &scaled;
                (scaled * others).sum(1) * 0.5f32
            }
            Lookup::AttentionPooling { embeddings, network, .. } => self.attention(embeddings, network),
            Lookup::Crossed { memory, ref sides } => self.crossed(memory, sides),
            Lookup::PairCounts => {
                let entries = self.presence().sum(1);
                (&entries - 1f32) * entries * 0.5f32
            }
        }
    }

    /// 1 for each embedded entry that is present, and 0 for the others: `[rows, length]`.
    fn presence(&self) -> Wire {
        self.rows.embedded.values.equals(0f32).choose(0f32, 1f32)
    }

    /// xᵢvᵢ for each entry: `[rows, length, columns]`.
    fn scaled(&self, table: Parameter) -> Wire {
        let embedded = &self.rows.embedded;
        self.parameter(table).gather(0, &embedded.features) * embedded.values.unsqueeze(2)
    }

    fn attention(&self, embeddings: Parameter, network: AttentionNetwork) -> Wire {
        let indices = self.rows.embedded.features.indices_along(1);
        // With the pair (0, 0), which counts as absent, a row of one entry has no empty axis.
        let is_paired = indices.unsqueeze(1).is_below(indices.max(1i64)).unary("NonZero");
        let [firsts, seconds] = [0i64, 1].map(|side| is_paired.gather(0, side));
        let paired = |each: &Wire| each.gather(1, &firsts) * each.gather(1, &seconds);
        let presence = paired(&self.presence()) * firsts.is_below(&seconds).cast(Type::Float32); // [rows, pairs]
        let pairs = paired(&self.scaled(embeddings));
        let hidden = pairs.matmul(self.parameter(network.weights)) + self.parameter(network.bias);
        let scores = hidden.unary("Relu").matmul(self.parameter(network.projection)).sum(2);
        let weights = presence.equals(0f32).choose(-1e30f32, scores).unary("Softmax") * presence;
        weights.unsqueeze(1).matmul(&pairs)
    }

    fn crossed(&self, memory: Parameter, [a, b]: &[Side; 2]) -> Wire {
        let embedded = &self.rows.embedded;
        let fields = self.rows.fields.clone().unwrap_or_else(|| embedded.features.indices_along(1));
        let own = |side: &Side, axis: i64| {
            let values = fields.equals(i64::from(side.field)).choose(&embedded.values, 0f32);
            let index = values.equals(0f32).choose(0i64, &embedded.features - i64::from(side.features.start));
            (index.unsqueeze(axis), values.unsqueeze(axis))
        };
        let (row, x) = own(a, 2);
        let (column, y) = own(b, 1);
        let flat = self.parameter(memory).binary("Reshape", row.vector(&[-1i64]));
        let found = flat.gather(0, row * b.features.len() as i64 + column);
        (found * x * y).sum(2).sum(1)
    }
}
