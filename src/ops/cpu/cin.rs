//! A layer of the compressed interaction network: (first ⊗ last) W. The outer products are made a cache-sized tile at
//! a time, and made again for the backward pass.

use itertools::izip;

use super::tape::{Operand, Run};
use crate::ops::floats::{Buffer, Floats};
use crate::ops::matrix::{Matrix, ROWS_AT_ONCE};
use crate::ops::simd::dot;
use crate::ops::store::Parameter;

/// Values in a tile.
const TILE: usize = 1 << 17;

/// Writes each row's outer product, of `[n]` and `[m]`.
fn fill_tile(tile: &mut Buffer, firsts: &[f32], lasts: &[f32], [n, m]: [usize; 2]) {
    tile.resize(firsts.len() * m);
    vectorized!(|simd| for (products, first, last) in
        izip!(tile.chunks_exact_mut(n * m), firsts.chunks_exact(n), lasts.chunks_exact(m))
    {
        spans!(wide simd, m, |span| {
            let last = span.load(last);
            for (products, &first) in products.chunks_exact_mut(m).zip(first) {
                span.store(products, last * first);
            }
        });
    });
}

impl Run<'_> {
    pub fn compressed_interaction(&mut self, first: Operand, last: Operand, weights: Parameter) -> Operand {
        let (n, m, maps) = (first.width, last.width, self.store.shape(weights)[1]);
        let (matrix, precision) = (Matrix::new(self.store.slice(weights), maps), self.precision());
        let rows = (TILE / (n * m)).max(96).next_multiple_of(ROWS_AT_ONCE);
        let (mut output, mut tile) = (Floats::output(first.rows(), maps), Buffer::default());
        for (output, firsts, lasts) in
            izip!(output.chunks_mut(rows * maps), first.values.chunks(rows * n), last.values.chunks(rows * m))
        {
            fill_tile(&mut tile, firsts, lasts, [n, m]);
            precision.multiply(output, Matrix::new(&tile, n * m), matrix, false);
        }
        self.record(output, move |gradient, flow| {
            let transposed = matrix.transposed().to_rows();
            let (mut first_back, mut last_back) =
                (Buffer::zeros(first.values.len()), Buffer::zeros(last.values.len()));
            let inputs = izip!(
                gradient.chunks(rows * maps),
                first.values.chunks(rows * n),
                last.values.chunks(rows * m)
            );
            let backs = first_back.chunks_mut(rows * n).zip(last_back.chunks_mut(rows * m));
            for ((gradient, firsts, lasts), (first_back, last_back)) in inputs.zip(backs) {
                let gradient = Matrix::new(gradient, maps);
                fill_tile(&mut tile, firsts, lasts, [n, m]);
                precision.multiply(
                    flow.parameter(weights),
                    Matrix::new(&tile, n * m).transposed(),
                    gradient,
                    true,
                );
                precision.multiply(&mut tile, gradient, Matrix::new(&transposed, n * m), false);
                vectorized!(|simd| for (row, slopes) in tile.chunks_exact(n * m).enumerate() {
                    let (first, last) = (&firsts[row * n..][..n], &lasts[row * m..][..m]);
                    for (back, slopes) in first_back[row * n..].iter_mut().zip(slopes.chunks_exact(m)) {
                        *back = dot(simd, slopes, last);
                    }
                    spans!(wide simd, m, |span| {
                        let mut total = span.splat(0.0);
                        for (slopes, &first) in slopes.chunks_exact(m).zip(first) {
                            total = span.load(slopes).mul_add(span.splat(first), total);
                        }
                        span.plus(row * m).store(last_back, total);
                    });
                });
            }
            flow.send(&first, first_back);
            flow.send(&last, last_back);
        })
    }
}
