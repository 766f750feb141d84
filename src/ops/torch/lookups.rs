//! The look-ups' libtorch forms, on rows that are padded to one length.

use tch::{Kind, Tensor};

use super::state::Run;
use crate::ops::graph::{AttentionNetwork, Dropout, Lookup, Side};
use crate::ops::store::Parameter;

impl Run<'_> {
    pub fn lookup(&self, lookup: &Lookup) -> Tensor {
        let padded = self.padded;
        match *lookup {
            Lookup::FirstOrder { bias, weights: None } => self.parameter(bias).expand_as(&padded.labels),
            Lookup::FirstOrder { bias, weights: Some(weights) } => {
                let weights = self.gather(weights).view(&padded.features.size()[..]);
                let terms = match &padded.linear {
                    Some(values) => weights * values,
                    None => weights,
                };
                self.parameter(bias) + terms.sum_dim_intlist(-1, true, Kind::Float)
            }
            Lookup::FieldVectors { table, fields } => {
                let scaled = self.scaled(table);
                let Some(indices) = &padded.fields else { return scaled };
                let mut shape = scaled.size();
                shape[2] = fields as i64;
                let index = indices.unsqueeze(-1).expand_as(&scaled);
                Tensor::zeros(shape, (Kind::Float, scaled.device())).scatter_add(2, &index, &scaled)
            }
            Lookup::BiInteraction(embeddings) => {
                let scaled = self.scaled(embeddings);
                // Σ eᵢ ⊙ (the others' sum) counts each pair twice. With that sum held fixed, its gradient counts
                // each once, which is the pooling's own.
                let others = tch::no_grad(|| scaled.sum_dim_intlist(2, true, Kind::Float) - &scaled);
                let twice = (scaled * others).sum_dim_intlist(2, true, Kind::Float);
                let once = tch::no_grad(|| &twice * 0.5);
                twice - once
            }
            Lookup::AttentionPooling { embeddings, network, dropout } => {
                self.attention(embeddings, network, dropout)
            }
            Lookup::Crossed { memory, ref sides } => self.crossed(memory, sides),
            Lookup::PairCounts => {
                let entries = self.embedded().ne(0.0).sum_dim_intlist(-1, true, Kind::Float);
                (&entries - 1.0) * entries / 2.0
            }
        }
    }

    /// xᵢ for each entry.
    fn embedded(&self) -> Tensor {
        let ones = || Tensor::ones(self.padded.features.size(), (Kind::Float, self.store.device));
        self.padded.embedded.as_ref().map_or_else(ones, Tensor::shallow_clone)
    }

    /// xᵢvᵢ for each entry: `[trials, rows, length, columns]`.
    fn scaled(&self, table: Parameter) -> Tensor {
        let vectors = self.gather(table).view(&[self.padded.features.size(), vec![-1]].concat()[..]);
        match &self.padded.embedded {
            Some(values) => vectors * values.unsqueeze(-1),
            None => vectors,
        }
    }

    fn attention(
        &self,
        embeddings: Parameter,
        network: AttentionNetwork,
        dropout: Option<Dropout>,
    ) -> Tensor {
        let length = self.padded.features.size()[2];
        let indices = Tensor::triu_indices(length, length, 1, (Kind::Int64, self.store.device));
        let paired =
            |each: &Tensor| each.index_select(2, &indices.get(0)) * each.index_select(2, &indices.get(1));
        let pairs = paired(&self.scaled(embeddings));
        let absent = paired(&self.embedded().ne(0.0)).logical_not();
        let hidden = pairs.flatten(1, 2).bmm(self.parameter(network.weights)) + self.parameter(network.bias);
        let scores = hidden.relu().bmm(self.parameter(network.projection)).view_as(&absent);
        let mut weights = scores.masked_fill(&absent, -1e30).softmax(2, Kind::Float);
        if let Some(mask) = self.mask(dropout) {
            weights = mask * weights;
        }
        weights.unsqueeze(2).matmul(&pairs)
    }

    fn crossed(&self, memory: Parameter, [a, b]: &[Side; 2]) -> Tensor {
        let (features, embedded) = (&self.padded.features, self.embedded());
        let in_order = || Tensor::arange(features.size()[2], (Kind::Int64, self.store.device));
        let fields = self.padded.fields.as_ref().map_or_else(in_order, Tensor::shallow_clone);
        let own = |side: &Side, axis: i64| {
            let is_own = fields.eq(i64::from(side.field)).logical_and(&embedded.ne(0.0));
            let index = (features - i64::from(side.features.start)) * &is_own;
            (index.unsqueeze(axis), (&embedded * is_own).unsqueeze(axis))
        };
        let ((row, x), (column, y)) = (own(a, 3), own(b, 2));
        let index = row * b.features.len() as i64 + column;
        let found = self.parameter(memory).flatten(1, 2).gather(1, &index.flatten(1, 3), false);
        (found.view_as(&index) * x * y).flatten(2, 3).sum_dim_intlist(2, true, Kind::Float)
    }
}
