//! PNN's products of the field vectors f₁ … fₙ, which arrive as rows of n · k.

use super::tape::{Operand, Run};
use crate::ops::floats::{Buffer, Floats};
use crate::ops::simd::{add_scaled, dot};

impl Run<'_> {
    /// ⟨fᵢ, fⱼ⟩ for i < j.
    pub fn inner_products(&mut self, input: Operand, fields: usize) -> Operand {
        let (width, k, pairs) = (input.width, input.width / fields, fields * (fields - 1) / 2);
        let mut output = Floats::output(input.rows(), pairs);
        vectorized!(
            |simd| for (products, vectors) in output.chunks_mut(pairs).zip(input.values.chunks(width)) {
                let mut products = products.iter_mut();
                for (field, first) in vectors.chunks(k).enumerate() {
                    for (second, product) in vectors[(field + 1) * k..].chunks_exact(k).zip(&mut products) {
                        *product = dot(simd, first, second);
                    }
                }
            }
        );
        self.record(output, move |gradient, flow| {
            let mut back = Buffer::zeros(input.values.len());
            let mut square = vec![0.0; fields * fields];
            vectorized!(|simd| for ((back, vectors), gradient) in
                back.chunks_mut(width).zip(input.values.chunks(width)).zip(gradient.chunks(pairs))
            {
                super::pairs::fill_symmetric(&mut square, fields, gradient);
                spans!(wide simd, k, |span| for (field, weights) in square.chunks_exact(fields).enumerate() {
                    let mut sum = span.splat(0.0);
                    for (other, &weight) in weights.iter().enumerate() {
                        sum = span.plus(other * k).load(vectors).mul_add(span.splat(weight), sum);
                    }
                    span.plus(field * k).store(back, sum);
                });
            });
            flow.send(&input, back);
        })
    }

    /// The upper triangle of s sᵀ, where s = Σ fᵢ.
    pub fn outer_product(&mut self, input: Operand, fields: usize) -> Operand {
        let (width, k) = (input.width, input.width / fields);
        let entries = k * (k + 1) / 2;
        let (mut output, mut sums) = (Floats::output(input.rows(), entries), Buffer::zeros(input.rows() * k));
        vectorized!(|simd| for ((triangle, sum), vectors) in
            output.chunks_mut(entries).zip(sums.chunks_mut(k)).zip(input.values.chunks(width))
        {
            spans!(simd, k, |span| {
                let mut total = span.splat(0.0);
                for vector in vectors.chunks_exact(k) {
                    total = total + span.load(vector);
                }
                span.store(sum, total);
            });
            let mut start = 0;
            for row in 0..k {
                spans!(simd, k - row, |span| span
                    .plus(start)
                    .store(triangle, span.plus(row).load(sum) * sum[row]));
                start += k - row;
            }
        });
        self.record(output, move |gradient, flow| {
            let (mut back, mut total) = (Buffer::zeros(input.values.len()), Buffer::zeros(k));
            vectorized!(|simd| for ((back, sum), triangle) in
                back.chunks_mut(width).zip(sums.chunks(k)).zip(gradient.chunks(entries))
            {
                total.fill(0.0);
                let mut start = 0;
                for row in 0..k {
                    let gradient = &triangle[start..start + k - row];
                    add_scaled(simd, &mut total[row..], sum[row], gradient);
                    total[row] += dot(simd, gradient, &sum[row..]);
                    start += k - row;
                }
                back.chunks_mut(k).for_each(|field| field.copy_from_slice(&total));
            });
            flow.send(&input, back);
        })
    }
}
