//! The look-ups' libtorch forms, on rows that are padded to one length. Each gives `[trials, rows, width]`.

use tch::{Kind, Tensor};

use super::state::Run;
use crate::ops::dropout::{Draw, POSITIONS};
use crate::ops::graph::{AttentionNetwork, Dropout, Lookup, Side};
use crate::ops::store::Parameter;

impl Run<'_> {
    pub fn lookup(&mut self, lookup: &Lookup) -> Tensor {
        let padded = self.padded;
        match *lookup {
            Lookup::FirstOrder { bias, weights } => {
                let bias = self.parameter(bias).expand_as(&padded.labels);
                let Some(weights) = weights else { return bias };
                let terms = self.gather(weights).squeeze_dim(-1) * &padded.linear;
                bias + terms.sum_dim_intlist(-1, true, Kind::Float)
            }
            Lookup::FieldVectors { table, fields } => {
                let scaled = self.scaled(table);
                let mut shape = scaled.size();
                shape[2] = fields as i64;
                let index = padded.fields.unsqueeze(-1).expand_as(&scaled);
                Tensor::zeros(shape, (Kind::Float, scaled.device()))
                    .scatter_add(2, &index, &scaled)
                    .flatten(2, 3)
            }
            // ½[(Σ xᵢvᵢ)² − Σ (xᵢvᵢ)²]
            Lookup::BiInteraction(embeddings) => {
                let scaled = self.scaled(embeddings);
                let sum = |terms: &Tensor| terms.sum_dim_intlist(2, false, Kind::Float);
                (sum(&scaled).square() - sum(&scaled.square())) * 0.5
            }
            Lookup::AttentionPooling { embeddings, network, dropout } => {
                self.attention(embeddings, network, dropout)
            }
            Lookup::Crossed { memory, ref sides } => self.crossed(memory, sides),
            Lookup::PairCounts => {
                let entries = padded.embedded.ne(0.0).sum_dim_intlist(-1, true, Kind::Float);
                (&entries - 1.0) * entries / 2.0
            }
        }
    }

    /// xᵢvᵢ for each entry.
    fn scaled(&mut self, table: Parameter) -> Tensor {
        self.gather(table) * self.padded.embedded.unsqueeze(-1)
    }

    fn attention(
        &mut self,
        embeddings: Parameter,
        network: AttentionNetwork,
        dropout: Option<Dropout>,
    ) -> Tensor {
        let (size, options) = (self.padded.features.size(), (Kind::Int64, self.store.device));
        let places = Tensor::triu_indices(size[2], size[2], 1, options);
        let paired =
            |each: &Tensor| each.index_select(2, &places.get(0)) * each.index_select(2, &places.get(1));
        let pairs = paired(&self.scaled(embeddings));
        let absent = paired(&self.padded.embedded.ne(0.0)).logical_not();
        let hidden =
            pairs.flatten(1, 2).matmul(&self.parameter(network.weights)) + self.parameter(network.bias);
        let scores = hidden.relu().matmul(&self.parameter(network.projection)).view_as(&absent);
        let mut weights = scores.masked_fill(&absent, -1e30).softmax(2, Kind::Float);
        if let Some(draw) = Draw::new(self.store, dropout, self.step) {
            let base = POSITIONS as i64;
            let indices =
                (Tensor::arange(size[1], options).unsqueeze(1) * base + places.get(0)) * base + places.get(1);
            weights = draw.mask_tensor(self.store, &indices) * weights;
        }
        weights.unsqueeze(2).matmul(&pairs).squeeze_dim(2)
    }

    fn crossed(&mut self, memory: Parameter, [a, b]: &[Side; 2]) -> Tensor {
        let padded = self.padded;
        let own = |side: &Side, axis: i64| {
            let is_own = padded.fields.eq(i64::from(side.place)).logical_and(&padded.embedded.ne(0.0));
            let index = (&padded.features - i64::from(side.features.start)) * &is_own;
            (index.unsqueeze(axis), (&padded.embedded * is_own).unsqueeze(axis))
        };
        let ((row, x), (column, y)) = (own(a, 3), own(b, 2));
        let index = row * b.features.len() as i64 + column;
        let found = self.parameter(memory).flatten(1, 2).gather(1, &index.flatten(1, 3), false);
        (found.view_as(&index) * x * y).flatten(2, 3).sum_dim_intlist(2, true, Kind::Float)
    }
}
