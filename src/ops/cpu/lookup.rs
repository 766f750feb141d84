//! Ops that read tables. A row's entries are (i, xᵢ), and vᵢ is row i of the table.

use super::tape::{Operand, Run};
use crate::ops::batch::Listed;
use crate::ops::floats::{Buffer, Floats};
use crate::ops::simd::{add_scaled, prefetch};
use crate::ops::store::Parameter;

/// Tables of more values than this miss the processor's near caches, so their rows are asked for early.
pub const PREFETCH_ABOVE: usize = 1 << 18;

/// Asks for the table rows of the row that comes a little after `row`.
#[inline(always)]
pub fn prefetch_ahead(table: &[f32], width: usize, rows: &Listed, row: usize) {
    let ahead = row + (64 / width).clamp(1, 8);
    if table.len() > PREFETCH_ABOVE && ahead < rows.len() {
        for entry in rows.row(ahead) {
            let start = entry.feature as usize * width;
            prefetch(table, start..start + width.min(256));
        }
    }
}

impl Run<'_> {
    /// w₀ + Σ wᵢxᵢ, or w₀ alone without `weights`.
    pub fn first_order(&mut self, bias: Parameter, weights: Option<Parameter>) -> Operand {
        let rows = self.batch.linear();
        let mut output = Floats::output(rows.len(), 1);
        output.fill(self.store.slice(bias)[0]);
        if let Some(table) = weights.map(|weights| self.store.slice(weights)) {
            for (row, score) in output.iter_mut().enumerate() {
                prefetch_ahead(table, 1, rows, row);
                *score += rows
                    .row(row)
                    .iter()
                    .map(|entry| table[entry.feature as usize] * entry.value)
                    .sum::<f32>();
            }
        }
        self.record(output, move |gradient, flow| {
            flow.parameter(bias)[0] += gradient.iter().sum::<f32>();
            let Some(table) = weights.map(|weights| flow.table(weights)) else { return };
            for (row, gradient) in gradient.iter().enumerate() {
                rows.row(row).iter().for_each(|entry| table[entry.slot as usize] += gradient * entry.value);
            }
        })
    }

    /// Bi-Interaction pooling, Σᵢ<ⱼ xᵢvᵢ ⊙ xⱼvⱼ.
    pub fn bi_interaction(&mut self, embeddings: Parameter) -> Operand {
        let rows = &self.batch.embedded;
        let (table, k) = (self.store.slice(embeddings), self.store.shape(embeddings)[1]);
        let (mut output, mut sums) = (Floats::output(rows.len(), k), Floats::output(rows.len(), k));
        vectorized!(|simd| for (row, (pooled, sums)) in
            output.chunks_mut(k).zip(sums.chunks_mut(k)).enumerate()
        {
            prefetch_ahead(table, k, rows, row);
            spans!(wide simd, k, |span| {
                // Each vector meets the sum of those before it, which avoids the identity's cancellation.
                let (mut sum, mut pairs) = (span.splat(0.0), span.splat(0.0));
                for entry in rows.row(row) {
                    let scaled = span.plus(entry.feature as usize * k).load(table) * entry.value;
                    pairs = scaled.mul_add(sum, pairs);
                    sum = sum + scaled;
                }
                span.store(pooled, pairs);
                span.store(sums, sum);
            });
        });
        // ∂/∂vᵢ = xᵢ (Σ xⱼvⱼ − xᵢvᵢ)
        self.record(output, move |gradient, flow| {
            let totals = flow.table(embeddings);
            vectorized!(|simd| for (row, (gradient, sums)) in gradient.chunks(k).zip(sums.chunks(k)).enumerate() {
                spans!(wide simd, k, |span| {
                    let (gradient, sum) = (span.load(gradient), span.load(sums));
                    for entry in rows.row(row) {
                        let own = span.plus(entry.feature as usize * k).load(table);
                        let (others, slot) = (own.mul_add(span.splat(-entry.value), sum), span.plus(entry.slot as usize * k));
                        slot.store(totals, (others * entry.value).mul_add(gradient, slot.load(totals)));
                    }
                });
            });
        })
    }

    /// Σ xᵢvᵢ within each of the embedded fields, side by side.
    pub fn field_vectors(&mut self, table: Parameter, fields: usize) -> Operand {
        let (rows, k) = (&self.batch.embedded, self.store.shape(table)[1]);
        let values = self.store.slice(table);
        let mut output = Floats::output(rows.len(), fields * k);
        vectorized!(|simd| for (row, vectors) in output.chunks_mut(fields * k).enumerate() {
            prefetch_ahead(values, k, rows, row);
            vectors.fill(0.0);
            spans!(wide simd, k, |span| {
                // Entries come in field order, so a field's sum stays in a register.
                let (mut field, mut sum) = (0, span.splat(0.0));
                for entry in rows.row(row) {
                    if entry.field != field {
                        (field, sum) = (entry.field, span.splat(0.0));
                    }
                    sum = span.plus(entry.feature as usize * k).load(values).mul_add(span.splat(entry.value), sum);
                    span.plus(usize::from(field) * k).store(vectors, sum);
                }
            });
        });
        self.record(output, move |gradient: Buffer, flow| {
            let totals = flow.table(table);
            vectorized!(|simd| for (row, gradient) in gradient.chunks(fields * k).enumerate() {
                for entry in rows.row(row) {
                    let own = &gradient[usize::from(entry.field) * k..][..k];
                    add_scaled(simd, &mut totals[entry.slot as usize * k..], entry.value, own);
                }
            });
        })
    }
}
