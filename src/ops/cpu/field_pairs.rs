//! Sums over pairs of field vectors, with no pair's product ever stored.

use itertools::{Itertools, iproduct, izip};

use super::tape::{Operand, Run};
use crate::ops::floats::{Buffer, Floats};
use crate::ops::graph::PairSum;
use crate::ops::matrix::Matrix;
use crate::ops::simd::{Lanes, add_scaled, dot};
use crate::ops::store::Parameter;

impl Run<'_> {
    /// Σ ⟨w ⊙ vᵢ, vⱼ⟩ over the pairs of each row's vectors.
    pub fn pair_sum(&mut self, vectors: Operand, kernel: PairSum, weights: Option<Operand>) -> Operand {
        let PairSum { vectors: count, pairs, are_disjoint } = kernel;
        let (k, width) = (vectors.width, count * vectors.width);
        let factors =
            weights.as_ref().map_or_else(|| vec![1.0; pairs.len() * k], |weights| weights.values.to_vec());
        let mut output = Floats::output(vectors.rows() / count, 1);
        vectorized!(|simd| for (score, row) in output.iter_mut().zip(vectors.values.chunks(width)) {
            let mut total = Lanes::splat(simd, 0.0);
            spans!(simd, k, |span| for ([i, j], factor) in pairs.iter().zip(factors.chunks_exact(k)) {
                total = total + span.plus(i * k).load(row) * span.plus(j * k).load(row) * span.load(factor);
            });
            *score = total.sum();
        });
        self.record(output, move |gradient, flow| {
            let values = &vectors.values[..];
            let mut back = Buffer::zeros(values.len());
            let rows = izip!(back.chunks_mut(width), values.chunks(width), &*gradient);
            if weights.is_none() && are_disjoint {
                // As in FFM, where a vector's slope is just its one partner.
                vectorized!(|simd| for (back, row, &gradient) in rows {
                    spans!(simd, k, |span| for [i, j] in &*pairs {
                        let (first, second) = (span.plus(i * k), span.plus(j * k));
                        first.store(back, second.load(row) * gradient);
                        second.store(back, first.load(row) * gradient);
                    });
                });
                return flow.send(&vectors, back);
            }
            let partners = partners(&pairs, count);
            vectorized!(|simd| for (back, row, &gradient) in rows {
                spans!(simd, k, |span| for (own, partners) in partners.iter().enumerate() {
                    let mut total = span.splat(0.0);
                    for [other, pair] in partners {
                        total =
                            span.plus(other * k).load(row).mul_add(span.plus(pair * k).load(&factors), total);
                    }
                    span.plus(own * k).store(back, total * gradient);
                });
            });
            flow.send(&vectors, back);
            let Some(weights) = weights else { return };
            flow.add_to(&weights, |totals| {
                // Few enough rows stay in the nearest cache while each pair is summed over them.
                const ROWS_AT_ONCE: usize = 32;
                vectorized!(|simd| for (rows, gradient) in
                    values.chunks(ROWS_AT_ONCE * width).zip(gradient.chunks(ROWS_AT_ONCE))
                {
                    spans!(simd, k, |span| for ([i, j], totals) in
                        pairs.iter().zip(totals.chunks_exact_mut(k))
                    {
                        let mut total = span.splat(0.0);
                        for (row, &gradient) in rows.chunks_exact(width).zip(gradient) {
                            total =
                                total + span.plus(i * k).load(row) * span.plus(j * k).load(row) * gradient;
                        }
                        span.add_to(totals, total);
                    });
                })
            });
        })
    }

    /// Σᵢ<ⱼ fᵢᵀ Mᵢⱼ fⱼ, as ½ xᵀ S x. The row x has all the vectors, and the symmetric S has each M as a block.
    /// So the slope in x is x S, which the forward pass has already.
    pub fn pair_forms(&mut self, vectors: Operand, fields: usize, matrices: Parameter) -> Operand {
        let (k, width, precision) = (vectors.width, fields * vectors.width, self.precision());
        let mut square = Buffer::zeros(width * width);
        for ([row, column], entries) in block_rows(fields, k).zip(self.store.slice(matrices).chunks_exact(k))
        {
            square[row * width + column..][..k].copy_from_slice(entries);
            square[column * width + row..]
                .iter_mut()
                .step_by(width)
                .zip(entries)
                .for_each(|(own, entry)| *own = *entry);
        }
        let mut slopes = Floats::output(vectors.rows() / fields, width);
        precision.multiply(
            &mut slopes,
            Matrix::new(&vectors.values, width),
            Matrix::new(&square, width),
            false,
        );
        let mut output = Floats::output(vectors.rows() / fields, 1);
        vectorized!(|simd| for (score, row, slopes) in
            izip!(&mut *output, vectors.values.chunks(width), slopes.chunks(width))
        {
            *score = 0.5 * dot(simd, row, slopes);
        });
        self.record(output, move |gradient, flow| {
            flow.add_to(&vectors, |back| {
                vectorized!(|simd| for (back, slopes, &gradient) in
                    izip!(back.chunks_mut(width), slopes.chunks(width), &*gradient)
                {
                    add_scaled(simd, back, gradient, slopes);
                })
            });
            let mut scaled = slopes;
            vectorized!(|simd| for (scaled, row, &gradient) in
                izip!(scaled.chunks_mut(width), vectors.values.chunks(width), &*gradient)
            {
                spans!(wide simd, width, |span| span.store(scaled, span.load(row) * gradient));
            });
            precision.multiply(
                &mut square,
                Matrix::new(&scaled, width).transposed(),
                Matrix::new(&vectors.values, width),
                false,
            );
            let totals = flow.parameter(matrices);
            vectorized!(|simd| for ([row, column], totals) in
                block_rows(fields, k).zip(totals.chunks_exact_mut(k))
            {
                add_scaled(simd, totals, 1.0, &square[row * width + column..][..k]);
            });
        })
    }
}

/// For each vector, the other one and the index of each pair that it is in.
fn partners(pairs: &[[usize; 2]], count: usize) -> Vec<Vec<[usize; 2]>> {
    let mut partners = vec![Vec::new(); count];
    for (pair, &[i, j]) in pairs.iter().enumerate() {
        partners[i].push([j, pair]);
        partners[j].push([i, pair]);
    }
    partners
}

/// Where in S each row of each pair's matrix begins, as a row and a column.
fn block_rows(fields: usize, k: usize) -> impl Iterator<Item = [usize; 2]> {
    iproduct!((0..fields).array_combinations(), 0..k).map(move |([i, j], row)| [i * k + row, j * k])
}
