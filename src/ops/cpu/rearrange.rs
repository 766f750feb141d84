//! Primitives that pick, join or sum slices.

use super::tape::{Operand, Run};
use crate::ops::floats::{Buffer, Floats};
use crate::ops::simd::{add_scaled, sum};

impl Run<'_> {
    /// Of each `length` rows of `input`, those at `indices`.
    pub fn select(&mut self, input: Operand, length: usize, indices: Vec<usize>) -> Operand {
        let width = input.width;
        let (given, chosen) = (length * width, indices.len() * width);
        let mut output = Floats::output(input.rows() / length, chosen);
        vectorized!(
            |simd| for (output, input) in output.chunks_mut(chosen).zip(input.values.chunks(given)) {
                if width == 1 {
                    output.iter_mut().zip(&indices).for_each(|(own, &index)| *own = input[index]);
                    continue;
                }
                for (slice, index) in output.chunks_exact_mut(width).zip(&indices) {
                    spans!(simd, width, |span| span.store(slice, span.plus(index * width).load(input)));
                }
            }
        );
        self.record(output, move |gradient, flow| {
            flow.add_to(&input, |back| {
                vectorized!(
                    |simd| for (back, gradient) in back.chunks_mut(given).zip(gradient.chunks(chosen)) {
                        if width == 1 {
                            gradient.iter().zip(&indices).for_each(|(own, &index)| back[index] += own);
                            continue;
                        }
                        for (slice, index) in gradient.chunks_exact(width).zip(&indices) {
                            add_scaled(simd, &mut back[index * width..], 1.0, slice);
                        }
                    }
                )
            });
        })
    }

    /// The sum of each `length` rows of `input`.
    pub fn sum_rows(&mut self, input: Operand, length: usize) -> Operand {
        let width = input.width;
        let mut output = Floats::output(input.rows() / length, width);
        vectorized!(|simd| for (total, rows) in
            output.chunks_mut(width).zip(input.values.chunks(length * width))
        {
            total.fill(0.0);
            for row in rows.chunks_exact(width) {
                add_scaled(simd, total, 1.0, row);
            }
        });
        self.record(output, move |gradient, flow| {
            flow.add_to(&input, |back| {
                vectorized!(|simd| for (rows, gradient) in
                    back.chunks_mut(length * width).zip(gradient.chunks(width))
                {
                    for row in rows.chunks_exact_mut(width) {
                        add_scaled(simd, row, 1.0, gradient);
                    }
                })
            });
        })
    }

    /// Sums over the last axis.
    pub fn row_sums(&mut self, input: Operand) -> Operand {
        let mut output = Floats::output(input.rows(), 1);
        vectorized!(|simd| for (total, row) in output.iter_mut().zip(input.values.chunks(input.width)) {
            *total = sum(simd, row);
        });
        self.record(output, move |gradient, flow| {
            let mut back = Buffer::zeros(input.values.len());
            vectorized!(|simd| for (row, &gradient) in back.chunks_mut(input.width).zip(&*gradient) {
                spans!(wide simd, input.width, |span| span.store(row, span.splat(gradient)));
            });
            flow.send(&input, back);
        })
    }

    /// The parts side by side, along the last axis.
    pub fn concatenate(&mut self, parts: Vec<Operand>) -> Operand {
        let width = parts.iter().map(|part| part.width).sum();
        let (mut output, mut start) = (Floats::output(parts[0].rows(), width), 0);
        for part in &parts {
            for (whole, own) in output.chunks_mut(width).zip(part.values.chunks(part.width)) {
                whole[start..start + part.width].copy_from_slice(own);
            }
            start += part.width;
        }
        self.record(output, move |gradient, flow| {
            let mut start = 0;
            for part in &parts {
                let mut back = Buffer::zeros(part.values.len());
                for (own, whole) in back.chunks_mut(part.width).zip(gradient.chunks(width)) {
                    own.copy_from_slice(&whole[start..start + part.width]);
                }
                flow.send(part, back);
                start += part.width;
            }
        })
    }
}
