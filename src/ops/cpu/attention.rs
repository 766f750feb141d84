//! AFM's pooling: Σᵢ<ⱼ aᵢⱼ eᵢⱼ, where eᵢⱼ = xᵢvᵢ ⊙ xⱼvⱼ and a = softmax over the row's pairs of
//! hᵀ ReLU(eᵢⱼ W + b). The kernel never holds all of e: it makes it again, a cache-sized tile at a time.

use super::attention_by_rows;
use super::lookup::prefetch_ahead;
use super::pairs::{Pair, Pairs, fill_symmetric, pair_count};
use super::tape::{Flow, Operand, Run};
use crate::ops::batch::{Entry, Listed};
use crate::ops::dropout::{Draw, Mask, POSITIONS};
use crate::ops::floats::{Buffer, Floats};
use crate::ops::graph::{AttentionNetwork, Dropout};
use crate::ops::matrix::{Matrix, Precision, ROWS_AT_ONCE};
use crate::ops::simd::{Lanes, add_scaled, dot, softmax};
use crate::ops::store::{Parameter, Store};

/// Values in a tile of pair vectors.
const TILE: usize = 1 << 14;

impl Run<'_> {
    pub fn attention_pooling(
        &mut self,
        embeddings: Parameter,
        network: AttentionNetwork,
        dropout: Option<Dropout>,
    ) -> Operand {
        let rows = &self.batch.embedded;
        let [k, t] = self.store.shape(network.weights);
        let mask = Draw::new(self.store, dropout, self.step).map(|draw| draw.mask(self.store));
        if mask.is_none() && attention_by_rows::suits(rows, t) {
            return self.attention_by_rows(embeddings, network);
        }
        let mut kernel = Kernel {
            store: self.store,
            rows,
            embeddings,
            network,
            precision: self.precision(),
            mask,
            k,
            t,
            pairs: Pairs::of(self.batch),
            hidden: Floats::output(0, t),
            weights: Vec::new(),
        };
        kernel.weigh_pairs();
        let output = kernel.pool();
        if self.step.is_none() {
            self.attention = std::mem::take(&mut kernel.weights);
        }
        self.record(output, move |gradient, flow| {
            let scores = kernel.pool_backward(&gradient, flow);
            kernel.network_backward(&scores, flow);
        })
    }
}

struct Kernel<'a> {
    store: &'a Store,
    rows: &'a Listed,
    embeddings: Parameter,
    network: AttentionNetwork,
    precision: Precision,
    mask: Option<Mask>,
    k: usize,
    t: usize,
    pairs: Pairs,
    /// e W for each distinct pair.
    hidden: Floats,
    /// a for each row's pairs.
    weights: Vec<f32>,
}

impl Kernel<'_> {
    fn tile_pairs(&self) -> usize {
        (TILE / self.k.max(self.t)).max(self.t).max(24).next_multiple_of(ROWS_AT_ONCE)
    }

    /// Writes e for each of `pairs`.
    fn fill_tile(&self, tile: &mut Buffer, pairs: &[Pair]) {
        let (table, k) = (self.store.slice(self.embeddings), self.k);
        tile.resize(pairs.len() * k);
        vectorized!(|simd| for (vector, pair) in tile.chunks_exact_mut(k).zip(pairs) {
            let (a, b) =
                (&table[pair.features[0] as usize * k..][..k], &table[pair.features[1] as usize * k..][..k]);
            spans!(wide simd, k, |span| span.store(vector, span.load(a) * span.load(b) * pair.scale));
        });
    }

    /// Fills `hidden` and `weights`.
    fn weigh_pairs(&mut self) {
        let (k, t, size) = (self.k, self.t, self.tile_pairs());
        let matrix = Matrix::new(self.store.slice(self.network.weights), t);
        let (bias, projection) =
            (self.store.slice(self.network.bias), self.store.slice(self.network.projection));
        let mut hidden = Floats::output(self.pairs.distinct.len(), t);
        let (mut tile, mut scores) = (Buffer::default(), Vec::with_capacity(self.pairs.distinct.len()));
        for (pairs, hidden) in self.pairs.distinct.chunks(size).zip(hidden.chunks_mut(size * t)) {
            self.fill_tile(&mut tile, pairs);
            self.precision.multiply(hidden, Matrix::new(&tile, k), matrix, false);
            vectorized!(|simd| for hidden in hidden.chunks_exact(t) {
                let mut score = Lanes::splat(simd, 0.0);
                spans!(wide simd, t, |span| {
                    score = score + (span.splat(0.0).max(span.load(hidden) + span.load(bias)) * span.load(projection)).fold();
                });
                scores.push(score.sum());
            });
        }
        self.hidden = hidden;
        self.weights = self.pairs.indices.iter().map(|&index| scores[index as usize]).collect();
        let mut rest = &mut self.weights[..];
        vectorized!(|simd| for row in 0..self.rows.len() {
            let weights = rest.split_off_mut(..pair_count(self.rows.row(row).len())).unwrap_or_default();
            softmax(simd, weights);
        });
    }

    /// What multiplies aᵢⱼ vᵢ ⊙ vⱼ for each pair of a row: xᵢxⱼ, times the dropout mask.
    #[inline(always)]
    fn factors(&self, factors: &mut Vec<f32>, row: usize, entries: &[Entry]) {
        factors.resize(pair_count(entries.len()), 0.0);
        let mut each = factors.iter_mut();
        for (at, a) in entries.iter().enumerate() {
            let start = (row * POSITIONS + usize::from(a.position)) * POSITIONS;
            for (b, factor) in entries[at + 1..].iter().zip(&mut each) {
                *factor = a.value * b.value;
                if let Some(mask) = self.mask {
                    *factor *= mask.at(start + usize::from(b.position));
                }
            }
        }
    }

    fn pool(&self) -> Floats {
        let (table, k) = (self.store.slice(self.embeddings), self.k);
        let (mut output, mut factors, mut start) = (Floats::output(self.rows.len(), k), Vec::new(), 0);
        vectorized!(|simd| for (row, pooled) in output.chunks_exact_mut(k).enumerate() {
            prefetch_ahead(table, k, self.rows, row);
            let entries = self.rows.row(row);
            self.factors(&mut factors, row, entries);
            factors.iter_mut().zip(&self.weights[start..]).for_each(|(factor, weight)| *factor *= weight);
            start += factors.len();
            spans!(wide simd, k, |span| {
                let (mut total, mut factors) = (span.splat(0.0), factors.iter());
                for (at, a) in entries.iter().enumerate() {
                    let mut partners = span.splat(0.0);
                    for (b, &factor) in entries[at + 1..].iter().zip(&mut factors) {
                        partners = span.plus(b.feature as usize * k).load(table).mul_add(span.splat(factor), partners);
                    }
                    total = span.plus(a.feature as usize * k).load(table).mul_add(partners, total);
                }
                span.store(pooled, total);
            });
        });
        output
    }

    /// Adds the embeddings' gradient through the weighted sum, and returns that of each distinct pair's score.
    fn pool_backward(&self, gradient: &[f32], flow: &mut Flow) -> Vec<f32> {
        let (table, k, totals) = (self.store.slice(self.embeddings), self.k, flow.table(self.embeddings));
        let (mut scores, mut gated) = (vec![0.0; self.pairs.distinct.len()], Buffer::zeros(k));
        let (mut factors, mut pulls, mut square, mut start) = (Vec::new(), Vec::new(), Vec::new(), 0);
        vectorized!(|simd| for (row, gradient) in gradient.chunks_exact(k).enumerate() {
            let entries = self.rows.row(row);
            self.factors(&mut factors, row, entries);
            let (weights, indices) = (&self.weights[start..][..factors.len()], &self.pairs.indices[start..]);
            start += factors.len();

            // The gradient of each weight, then through the softmax.
            pulls.resize(factors.len(), 0.0);
            let mut each = pulls.iter_mut().zip(&factors);
            for (at, a) in entries.iter().enumerate() {
                spans!(wide simd, k, |span| span.store(&mut gated, span.plus(a.feature as usize * k).load(table) * span.load(gradient)));
                for (b, (pull, factor)) in entries[at + 1..].iter().zip(&mut each) {
                    *pull = factor * dot(simd, &gated, &table[b.feature as usize * k..]);
                }
            }
            let mean = dot(simd, weights, &pulls);
            for (((&index, weight), pull), factor) in
                indices.iter().zip(weights).zip(&pulls).zip(&mut factors)
            {
                scores[index as usize] += weight * (pull - mean);
                *factor *= weight;
            }

            square.resize(entries.len() * entries.len(), 0.0);
            fill_symmetric(&mut square, entries.len(), &factors);
            spans!(wide simd, k, |span| for (at, a) in entries.iter().enumerate() {
                let mut partners = span.splat(0.0);
                for (b, &factor) in entries.iter().zip(&square[at * entries.len()..]) {
                    partners = span.plus(b.feature as usize * k).load(table).mul_add(span.splat(factor), partners);
                }
                span.plus(a.slot as usize * k).add_to(totals, partners * span.load(gradient));
            });
        });
        scores
    }

    fn network_backward(&self, scores: &[f32], flow: &mut Flow) {
        let (k, t, size, table) = (self.k, self.t, self.tile_pairs(), self.store.slice(self.embeddings));
        let transposed = Matrix::new(self.store.slice(self.network.weights), t).transposed().to_rows();
        let (bias, projection) =
            (self.store.slice(self.network.bias), self.store.slice(self.network.projection));
        let (mut tile, mut inner) = (Buffer::default(), Buffer::default());
        let (mut bias_total, mut projection_total) = (Buffer::zeros(t), Buffer::zeros(t));
        for ((pairs, hidden), scores) in
            self.pairs.distinct.chunks(size).zip(self.hidden.chunks(size * t)).zip(scores.chunks(size))
        {
            inner.resize(hidden.len());
            vectorized!(|simd| spans!(wide simd, t, |span| {
                let (bias, projection) = (span.load(bias), span.load(projection));
                let (mut bias_sum, mut projection_sum) = (span.splat(0.0), span.splat(0.0));
                for ((inner, hidden), &score) in inner.chunks_exact_mut(t).zip(hidden.chunks_exact(t)).zip(scores) {
                    let before = span.load(hidden) + bias;
                    let passed = span.splat(score).where_positive(before);
                    (bias_sum, projection_sum) = (bias_sum + passed, passed.mul_add(before, projection_sum));
                    span.store(inner, passed * projection);
                }
                span.add_to(&mut bias_total, bias_sum * projection);
                span.add_to(&mut projection_total, projection_sum);
            }));
            self.fill_tile(&mut tile, pairs);
            self.precision.multiply(
                flow.parameter(self.network.weights),
                Matrix::new(&tile, k).transposed(),
                Matrix::new(&inner, t),
                true,
            );
            self.precision.multiply(&mut tile, Matrix::new(&inner, t), Matrix::new(&transposed, k), false);
            let totals = flow.table(self.embeddings);
            vectorized!(|simd| for (gradient, pair) in tile.chunks_exact(k).zip(pairs) {
                let (a, b) = (
                    &table[pair.features[0] as usize * k..][..k],
                    &table[pair.features[1] as usize * k..][..k],
                );
                spans!(wide simd, k, |span| {
                    let gradient = span.load(gradient) * pair.scale;
                    span.plus(pair.slots[0] as usize * k).add_to(totals, gradient * span.load(b));
                    span.plus(pair.slots[1] as usize * k).add_to(totals, gradient * span.load(a));
                });
            });
        }
        for (parameter, total) in
            [(self.network.bias, bias_total), (self.network.projection, projection_total)]
        {
            vectorized!(|simd| add_scaled(simd, flow.parameter(parameter), 1.0, &total));
        }
    }
}
