//! The ANOVA kernel. In each of the k dimensions, eₜ is the sum of the products of all sets of t fields.

use pulp::Simd;

use super::tape::{Operand, Run};
use crate::ops::floats::Floats;
use crate::ops::simd::{Lanes, Span};

/// Fills `sums` with e₁, e₂ and so on.
#[inline(always)]
fn symmetric_sums<S: Simd, const PARTIAL: bool>(
    span: Span<S, 1, PARTIAL>,
    vectors: &[f32],
    k: usize,
    sums: &mut [Lanes<S>],
) {
    sums.fill(span.splat(0.0));
    for vector in vectors.chunks_exact(k) {
        let (own, mut lower) = (span.load(vector), span.splat(1.0));
        for sum in sums.iter_mut() {
            lower = std::mem::replace(sum, own.mul_add(lower, *sum));
        }
    }
}

impl Run<'_> {
    pub fn anova(&mut self, vectors: Operand, fields: usize, order: usize) -> Operand {
        let (k, width) = (vectors.width, fields * vectors.width);
        let mut output = Floats::output(vectors.rows() / fields, 1);
        vectorized!(|simd| {
            let mut sums = vec![Lanes::splat(simd, 0.0); order];
            for (score, row) in output.iter_mut().zip(vectors.values.chunks(width)) {
                let mut total = Lanes::splat(simd, 0.0);
                spans!(simd, k, |span| {
                    symmetric_sums(span, row, k, &mut sums);
                    total = total + sums[order - 1];
                });
                *score = total.sum();
            }
        });
        // The slope in fⱼ is the order below without j, and eₜ without j is eₜ − fⱼ (eₜ₋₁ without j).
        self.record(output, move |gradient, flow| {
            flow.add_to(&vectors, |back| {
                vectorized!(|simd| {
                    let mut sums = vec![Lanes::splat(simd, 0.0); order - 1];
                    for ((back, row), &gradient) in
                        back.chunks_mut(width).zip(vectors.values.chunks(width)).zip(&*gradient)
                    {
                        spans!(simd, k, |span| {
                            symmetric_sums(span, row, k, &mut sums);
                            for (back, vector) in back.chunks_exact_mut(k).zip(row.chunks_exact(k)) {
                                let (own, mut without) = (span.load(vector), span.splat(1.0));
                                for &sum in &sums {
                                    without = sum - own * without;
                                }
                                span.add_to(back, without * gradient);
                            }
                        });
                    }
                })
            });
        })
    }
}
