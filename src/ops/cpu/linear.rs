//! y = x W, with W of `[inputs, outputs]`.

use super::tape::{Operand, Run};
use crate::ops::floats::{Buffer, Floats};
use crate::ops::matrix::{Matrix, multiply};
use crate::ops::simd::dot;
use crate::ops::store::Parameter;

impl Run<'_> {
    pub fn linear(&mut self, input: Operand, weights: Parameter) -> Operand {
        let (matrix, [inputs, outputs]) = (self.store.slice(weights), self.store.shape(weights));
        let mut output = Floats::output(input.rows(), outputs);
        if outputs == 1 {
            vectorized!(|simd| for (score, row) in output.iter_mut().zip(input.values.chunks(inputs)) {
                *score = dot(simd, row, matrix);
            });
        } else {
            multiply(&mut output, Matrix::new(&input.values, inputs), Matrix::new(matrix, outputs), false);
        }
        self.record(output, move |gradient, flow| {
            let (mut back, totals) = (Buffer::zeros(input.values.len()), flow.parameter(weights));
            if outputs == 1 {
                vectorized!(|simd| for ((back, row), &gradient) in
                    back.chunks_mut(inputs).zip(input.values.chunks(inputs)).zip(&*gradient)
                {
                    spans!(wide simd, inputs, |span| {
                        span.store(back, span.load(matrix) * gradient);
                        span.add_to(totals, span.load(row) * gradient);
                    });
                });
            } else {
                let gradient = Matrix::new(&gradient, outputs);
                multiply(totals, Matrix::new(&input.values, inputs).transposed(), gradient, true);
                multiply(&mut back, gradient, Matrix::new(matrix, outputs).transposed(), false);
            }
            flow.send(&input, back);
        })
    }
}
