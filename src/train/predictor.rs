//! A trained model, ready to score rows.

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;

use super::feed::Reader;
use super::network::KERNEL_EVALUATION_ROWS;
use super::ranking::Scorer;
use super::wiring::wired_rows;
use super::{Engine, Feed, Network, PairAttention, Setup, Weights};
use crate::data::{Log, Rows, Schema, WiredField, spread};
use crate::models::Registry;
use crate::onnx::Wire;
use crate::ops::system;

/// Mean attention is taken over this many rows at most.
const ATTENTION_SAMPLE: usize = 5000;

/// The rows that a core takes at a time: whole batches, so that scores have the same bits as in training.
const SHARE: usize = 16 * KERNEL_EVALUATION_ROWS;

pub struct Predictor {
    network: Network,
}

impl Predictor {
    pub fn new(registry: &Registry, schema: &Schema, setup: Setup, weights: &Weights) -> Result<Self> {
        let mut network = Network::new(registry, schema, &[setup], Engine::Kernels)?;
        weights.copy_to(&mut network.store, 0, schema, |_| true)?;
        Ok(Self { network })
    }

    /// Logits, or predictions before clipping. It uses every core.
    pub fn scores(&self, rows: &Rows) -> Vec<f32> {
        let score = |start: usize| {
            system::prepare();
            let share = (start as u32..rows.len().min(start + SHARE) as u32).collect();
            self.network
                .scores(&mut Feed::of_some(self.schema(), rows, share, Engine::Kernels, 1))
                .swap_remove(0)
        };
        (0..rows.len()).into_par_iter().step_by(SHARE).flat_map_iter(score).collect()
    }

    /// [`Self::scores`] in an ONNX graph: `[rows]`.
    pub fn to_onnx(&self, wired: &[WiredField]) -> Result<Wire> {
        let rows = wired_rows(self.schema(), wired);
        let scores = self.network.graph.to_onnx(&self.network.store, &rows)?;
        Ok(scores.with_row_shape(&[]) * self.label_unit())
    }

    pub fn scorer<'a>(&'a self, log: &'a Log) -> Scorer<'a> {
        Scorer::new(&self.network.graph, &self.network.store, self.schema(), log)
    }

    /// As the model sees it.
    pub fn schema(&self) -> &Schema {
        &self.network.schema
    }

    /// What the model's own output is multiplied by.
    pub fn label_unit(&self) -> f32 {
        self.network.label_unit
    }

    /// See [`Model::sums_attended_pairs`](crate::models::Model::sums_attended_pairs).
    pub fn sums_attended_pairs(&self) -> bool {
        self.has_attention() && self.network.model.sums_attended_pairs()
    }

    pub fn has_attention(&self) -> bool {
        self.network.has_attention()
    }

    /// Row after row, a weight for each pair (a, b), a < b, of the entries that are present and embedded.
    /// Empty for a model without attention.
    pub fn attention(&self, rows: &Rows, chosen: Vec<u32>) -> Vec<f32> {
        let (mut feed, mut weights) =
            (Feed::of_some(self.schema(), rows, chosen, Engine::Kernels, 1), Vec::new());
        self.network.evaluate(&mut feed, |batch| weights.extend(batch.attention));
        weights
    }

    /// The attention that each pair of fields gets in a row, on average.
    pub fn mean_attention(&self, rows: &Rows) -> Vec<PairAttention> {
        let (Ok(fields), true) = (&self.schema().fields, self.has_attention()) else { return Vec::new() };
        let names: Vec<&str> =
            fields.iter().filter(|field| field.embedded).map(|field| field.name.as_str()).collect();
        let (chosen, reader) = (
            spread(rows.len(), ATTENTION_SAMPLE).map(|row| row as u32).collect_vec(),
            Reader::new(self.schema(), rows),
        );
        let mut weights = self.attention(rows, chosen.clone()).into_iter();
        let mut totals = vec![0.0; names.len() * names.len()];
        for &row in &chosen {
            let present = reader
                .entries(row as usize)
                .filter(|entry| entry.1 != 0.0)
                .filter_map(|entry| entry.2.embedded);
            for ([a, b], weight) in
                present.map(usize::from).collect_vec().into_iter().array_combinations().zip(&mut weights)
            {
                totals[a * names.len() + b] += f64::from(weight) / chosen.len() as f64;
            }
        }
        let seen = totals.into_iter().enumerate().filter(|(_, weight)| *weight > 0.0);
        seen.map(|(at, weight)| PairAttention {
            fields: (names[at / names.len()].into(), names[at % names.len()].into()),
            weight,
        })
        .collect()
    }
}
