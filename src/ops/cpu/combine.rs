//! Element-wise primitives. libtorch's own would do, but entering autograd costs more than a small model's whole step.

use itertools::izip;

use super::tape::{Operand, Run};
use crate::ops::floats::{Buffer, Floats};
use crate::ops::simd::{add_scaled, dot};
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
            flow.add_to(&tile, |back| {
                vectorized!(|simd| for gradient in gradient.chunks(len) {
                    add_scaled(simd, back, 1.0, gradient);
                })
            });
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

    pub fn scale(&mut self, input: Operand, factor: f32) -> Operand {
        let mut output = Floats::output(input.rows(), input.width);
        vectorized!(|_simd| output
            .iter_mut()
            .zip(&**input.values)
            .for_each(|(own, value)| *own = factor * value));
        self.record(output, move |gradient, flow| {
            flow.add_to(&input, |back| vectorized!(|simd| add_scaled(simd, back, factor, &gradient)));
        })
    }

    /// `base` + `input` ⊙ `gate`, or the product alone. The gate is as wide as the input, or has one number a row.
    pub fn gated(&mut self, base: Option<Operand>, input: Operand, gate: Operand) -> Operand {
        let (width, gate_width) = (input.width, gate.width);
        let mut output = Floats::output(input.rows(), width);
        match &base {
            Some(base) => output.copy_from_slice(&base.values),
            None => output.fill(0.0),
        }
        add_gated(&mut output, &input.values, &gate, width);
        self.record(output, move |gradient, flow| {
            flow.add_to(&input, |back| add_gated(back, &gradient, &gate, width));
            flow.add_to(&gate, |back| match gate_width {
                1 => vectorized!(|simd| {
                    for (back, gradient, input) in
                        izip!(back, gradient.chunks(width), input.values.chunks(width))
                    {
                        *back += dot(simd, gradient, input);
                    }
                }),
                _ => add_gated(back, &gradient, &input, width),
            });
            if let Some(base) = base {
                flow.send(&base, gradient);
            }
        })
    }
}

/// `totals += values ⊙ gate`, for rows of `width`.
fn add_gated(totals: &mut [f32], values: &[f32], gate: &Operand, width: usize) {
    let gates = &gate.values[..];
    vectorized!(|simd| if gate.width == 1 {
        for (totals, values, &gate) in izip!(totals.chunks_mut(width), values.chunks(width), gates) {
            add_scaled(simd, totals, gate, values);
        }
    } else {
        spans!(wide simd, values.len(), |span| span.add_to(totals, span.load(values) * span.load(gates)));
    });
}
