//! Light primitives. libtorch's own would do, but entering autograd costs more than a small model's whole step.

use super::tape::{Operand, Run};
use crate::ops::floats::{Buffer, Floats};
use crate::ops::simd::{Lanes, add_scaled};
use crate::ops::store::Parameter;

impl Run<'_> {
    pub fn parameter(&mut self, parameter: Parameter) -> Operand {
        let values = self.store.values[parameter.0].clone();
        if !self.store.declarations[parameter.0].role.is_learned() {
            return Operand::constant(values);
        }
        self.record(values, move |gradient, flow| {
            vectorized!(|simd| add_scaled(simd, flow.parameter(parameter), 1.0, &gradient));
        })
    }

    /// `tile` is as long as `whole`, or repeats all through it.
    pub fn add(&mut self, whole: Operand, tile: Operand) -> Operand {
        let (mut output, len) = (Floats::output(whole.rows(), whole.width), tile.values.len());
        let second = &tile.values[..];
        vectorized!(|simd| for (sums, first) in output.chunks_mut(len).zip(whole.values.chunks(len)) {
            spans!(wide simd, len, |span| span.store(sums, span.load(first) + span.load(second)));
        });
        self.record(output, move |gradient, flow| {
            let mut back = Buffer::from_slice(&gradient[..len]);
            vectorized!(|simd| for gradient in gradient[len..].chunks(len) {
                add_scaled(simd, &mut back, 1.0, gradient);
            });
            flow.send(&tile, back);
            flow.send(&whole, gradient);
        })
    }

    /// Element by element, with `tile` as in [`Self::add`].
    pub fn multiply(&mut self, whole: Operand, tile: Operand) -> Operand {
        let (mut output, len) = (Floats::output(whole.rows(), whole.width), tile.values.len());
        let second = &tile.values[..];
        vectorized!(|simd| for (products, first) in output.chunks_mut(len).zip(whole.values.chunks(len)) {
            spans!(wide simd, len, |span| span.store(products, span.load(first) * span.load(second)));
        });
        self.record(output, move |mut gradient, flow| {
            let mut back = Buffer::zeros(len);
            let (totals, second) = (&mut back[..], &tile.values[..]);
            vectorized!(
                |simd| for (gradient, first) in gradient.chunks_mut(len).zip(whole.values.chunks(len)) {
                    spans!(wide simd, len, |span| {
                        let own = span.load(gradient);
                        span.add_to(totals, own * span.load(first));
                        span.store(gradient, own * span.load(second));
                    });
                }
            );
            flow.send(&tile, back);
            flow.send(&whole, gradient);
        })
    }

    /// Of each `length` rows of `input`, those at `indices`.
    pub fn select(&mut self, input: Operand, length: usize, indices: Vec<usize>) -> Operand {
        let width = input.width;
        let (given, chosen) = (length * width, indices.len() * width);
        let mut output = Floats::output(input.rows() / length, chosen);
        vectorized!(
            |simd| for (output, input) in output.chunks_mut(chosen).zip(input.values.chunks(given)) {
                for (slice, index) in output.chunks_exact_mut(width).zip(&indices) {
                    spans!(simd, width, |span| span.store(slice, span.plus(index * width).load(input)));
                }
            }
        );
        self.record(output, move |gradient, flow| {
            let mut back = Buffer::zeros(input.values.len());
            vectorized!(|simd| for (back, gradient) in back.chunks_mut(given).zip(gradient.chunks(chosen)) {
                for (slice, index) in gradient.chunks_exact(width).zip(&indices) {
                    add_scaled(simd, &mut back[index * width..], 1.0, slice);
                }
            });
            flow.send(&input, back);
        })
    }

    /// Sums over the last axis.
    pub fn row_sums(&mut self, input: Operand) -> Operand {
        let mut output = Floats::output(input.rows(), 1);
        vectorized!(|simd| for (sum, row) in output.iter_mut().zip(input.values.chunks(input.width)) {
            let mut total = Lanes::splat(simd, 0.0);
            spans!(wide simd, row.len(), |span| total = total + span.load(row).fold());
            *sum = total.sum();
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
