//! The ANOVA kernel. In each of the k dimensions, eₜ is the sum of the products of all sets of t fields.

use itertools::izip;
use pulp::Simd;

use super::tape::{Operand, Run};
use crate::ops::floats::{Buffer, Floats};
use crate::ops::simd::{Lanes, Span};

/// Runs `$body` with `$count` sums. A few stay in registers, if the compiler knows how many.
macro_rules! with_sums {
    ($simd:ident, $count:expr, |$sums:ident| $body:expr) => {
        match ($count, Lanes::splat($simd, 0.0)) {
            (1, zero) => with_sums!(@in [zero; 1], $sums, $body),
            (2, zero) => with_sums!(@in [zero; 2], $sums, $body),
            (3, zero) => with_sums!(@in [zero; 3], $sums, $body),
            (count, zero) => with_sums!(@in vec![zero; count], $sums, $body),
        }
    };
    (@in $index:expr, $sums:ident, $body:expr) => {{
        let $sums = &mut $index[..];
        $body
    }};
}

/// Fills `sums` with e₁, e₂ and so on.
#[inline(always)]
fn symmetric_sums<S: Simd, const PARTIAL: bool>(
    span: Span<S, 1, PARTIAL>,
    vectors: &[f32],
    [fields, k]: [usize; 2],
    sums: &mut [Lanes<S>],
) {
    sums.fill(span.splat(0.0));
    for field in 0..fields {
        let (own, mut lower) = (span.plus(field * k).load(vectors), span.splat(1.0));
        for sum in sums.iter_mut() {
            lower = std::mem::replace(sum, own.mul_add(lower, *sum));
        }
    }
}

impl Run<'_> {
    pub fn anova(&mut self, vectors: Operand, fields: usize, order: usize) -> Operand {
        let (k, width) = (vectors.width, fields * vectors.width);
        let mut output = Floats::output(vectors.rows() / fields, 1);
        vectorized!(|simd| with_sums!(simd, order, |sums| {
            for (score, row) in output.iter_mut().zip(vectors.values.chunks(width)) {
                let mut total = Lanes::splat(simd, 0.0);
                spans!(simd, k, |span| {
                    symmetric_sums(span, row, [fields, k], sums);
                    total = total + sums[sums.len() - 1];
                });
                *score = total.sum();
            }
        }));
        // The slope in fⱼ is the order below without j, and eₜ without j is eₜ − fⱼ (eₜ₋₁ without j).
        self.record(output, move |gradient, flow| {
            let mut back = Buffer::zeros(vectors.values.len());
            vectorized!(|simd| with_sums!(simd, order - 1, |sums| {
                for (back, row, &gradient) in
                    izip!(back.chunks_mut(width), vectors.values.chunks(width), &*gradient)
                {
                    spans!(simd, k, |span| {
                        symmetric_sums(span, row, [fields, k], sums);
                        for field in 0..fields {
                            let own = span.plus(field * k);
                            let (vector, mut without) = (own.load(row), span.splat(1.0));
                            for &sum in &*sums {
                                without = sum - vector * without;
                            }
                            own.store(back, without * gradient);
                        }
                    });
                }
            }));
            flow.send(&vectors, back);
        })
    }
}
