//! PNN's products of the field vectors f₁ … fₙ, which arrive as `[trials, rows, n · k]`.

use tch::{Kind, Tensor};

use super::Pass;
use super::floats::{Buffer, Floats};
use super::simd::{add_scaled, dot};

/// The entries of each square matrix from the `diagonal`-th diagonal up, row by row.
fn upper_triangle(matrices: &Tensor, diagonal: i64) -> Tensor {
    let side = matrices.size()[3];
    let places = Tensor::triu_indices(side, side, diagonal, (Kind::Int64, matrices.device()));
    matrices.flatten(2, 3).index_select(2, &(places.get(0) * side + places.get(1)))
}

impl Pass<'_> {
    /// ⟨fᵢ, fⱼ⟩ for i < j: `[trials, rows, n (n − 1) / 2]`.
    pub fn inner_products(&self, vectors: &Tensor, fields: usize) -> Tensor {
        if self.listed().is_none() {
            let vectors = vectors.unflatten(2, [fields as i64, -1]);
            return upper_triangle(&vectors.matmul(&vectors.transpose(2, 3)), 1);
        }
        let input = self.operand(vectors);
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

    /// The upper triangle of s sᵀ, where s = Σ fᵢ: `[trials, rows, k (k + 1) / 2]`.
    /// A linear layer on it is sᵀ W s with a symmetric W, the outer product by superposition.
    pub fn outer_product(&self, vectors: &Tensor, fields: usize) -> Tensor {
        if self.listed().is_none() {
            let sum = vectors.unflatten(2, [fields as i64, -1]).sum_dim_intlist(2, true, Kind::Float);
            return upper_triangle(&(sum.transpose(2, 3) * sum), 0);
        }
        let input = self.operand(vectors);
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
