//! y = x W, with W of `[inputs, outputs]`.

use super::tape::{Operand, Run};
use crate::ops::floats::{Buffer, Floats};
use crate::ops::matrix::Matrix;
use crate::ops::simd::{add_scaled, dot};
use crate::ops::store::Parameter;

impl Run<'_> {
    pub fn linear(&mut self, input: Operand, weights: Parameter) -> Operand {
        let (matrix, [inputs, outputs]) = (self.store.slice(weights), self.store.shape(weights));
        let mut output = Floats::output(input.rows(), outputs);
        let precision = self.precision();
        if outputs == 1 {
            vectorized!(|simd| for (score, row) in output.iter_mut().zip(input.values.chunks(inputs)) {
                *score = dot(simd, row, matrix);
            });
        } else {
            precision.multiply(
                &mut output,
                Matrix::new(&input.values, inputs),
                Matrix::new(matrix, outputs),
                false,
            );
        }
        self.record(output, move |gradient, flow| {
            if outputs == 1 {
                let totals = flow.parameter(weights);
                vectorized!(|simd| for (row, &gradient) in input.values.chunks(inputs).zip(&*gradient) {
                    add_scaled(simd, totals, gradient, row);
                });
                return flow.add_to(&input, |back| {
                    vectorized!(|simd| for (back, &gradient) in back.chunks_mut(inputs).zip(&*gradient) {
                        add_scaled(simd, back, gradient, matrix);
                    })
                });
            }
            let (gradient, values) = (Matrix::new(&gradient, outputs), Matrix::new(&input.values, inputs));
            precision.multiply(flow.parameter(weights), values.transposed(), gradient, true);
            let transposed = Matrix::new(matrix, outputs).transposed();
            flow.add_to(&input, |back| precision.multiply(back, gradient, transposed, true));
        })
    }

    /// Each of a row's `count` vectors times a matrix of its own. All rows share the `matrices`.
    pub fn each_times(&mut self, vectors: Operand, matrices: Operand, count: usize) -> Operand {
        let (inputs, outputs, precision) = (vectors.width, matrices.width, self.precision());
        let rows = vectors.rows() / count;
        let (mut output, mut own) = (Floats::output(rows, count * outputs), Buffer::zeros(rows * outputs));
        for (index, matrix) in matrices.values.chunks(inputs * outputs).enumerate() {
            precision.multiply(
                &mut own,
                part(&vectors.values, [count, inputs], index),
                Matrix::new(matrix, outputs),
                false,
            );
            for (row, own) in output.chunks_mut(count * outputs).zip(own.chunks(outputs)) {
                row[index * outputs..][..outputs].copy_from_slice(own);
            }
        }
        self.record(output, move |gradient, flow| {
            flow.add_to(&matrices, |totals| {
                for (index, total) in totals.chunks_mut(inputs * outputs).enumerate() {
                    let values = part(&vectors.values, [count, inputs], index).transposed();
                    precision.multiply(total, values, part(&gradient, [count, outputs], index), true);
                }
            });
            flow.add_to(&vectors, |back| {
                let mut own = Buffer::zeros(rows * inputs);
                for (index, matrix) in matrices.values.chunks(inputs * outputs).enumerate() {
                    let transposed = Matrix::new(matrix, outputs).transposed();
                    precision.multiply(&mut own, part(&gradient, [count, outputs], index), transposed, false);
                    vectorized!(|simd| for (row, own) in
                        back.chunks_mut(count * inputs).zip(own.chunks(inputs))
                    {
                        add_scaled(simd, &mut row[index * inputs..], 1.0, own);
                    });
                }
            });
        })
    }
}

/// Each row's vector at `index`.
fn part(all: &[f32], [count, width]: [usize; 2], index: usize) -> Matrix<'_> {
    Matrix::new(all, count * width).columns(index * width..(index + 1) * width)
}
