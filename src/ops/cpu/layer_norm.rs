//! y = γ ⊙ (x − μ) / √(σ² + ε) + β, with μ and σ² over the last axis. γ and β may span several rows of it.

use itertools::izip;

use super::tape::{Operand, Run};
use crate::ops::floats::{Buffer, Floats};
use crate::ops::graph::LAYER_NORM_EPSILON;
use crate::ops::simd::{Lanes, add_scaled, dot, sum};
use crate::ops::store::Parameter;

impl Run<'_> {
    pub fn layer_norm(&mut self, input: Operand, scale: Parameter, shift: Parameter) -> Operand {
        let (scales, shifts) = (self.store.slice(scale), self.store.slice(shift));
        let (width, share) = (input.width, 1.0 / input.width as f32);
        let starts = move || (0..scales.len()).step_by(width).cycle();
        let mut output = Floats::output(input.rows(), width);
        // μ and 1 / √(σ² + ε) of each row.
        let mut moments = Vec::with_capacity(input.rows());
        vectorized!(|simd| for (output, row, start) in
            izip!(output.chunks_mut(width), input.values.chunks(width), starts())
        {
            let mean = sum(simd, row) * share;
            spans!(wide simd, width, |span| span.store(output, span.load(row) - mean));
            let slope = (dot(simd, output, output) * share + LAYER_NORM_EPSILON as f32).sqrt().recip();
            spans!(wide simd, width, |span| {
                let own = span.plus(start);
                span.store(output, (span.load(output) * slope).mul_add(own.load(scales), own.load(shifts)));
            });
            moments.push((mean, slope));
        });
        // With z standardised and h = γ ⊙ g: ∂x = slope · (h − mean(h) − z · mean(h ⊙ z))
        self.record(output, move |mut gradient, flow| {
            let (mut scale_total, mut shift_total) = (Buffer::zeros(scales.len()), Buffer::zeros(scales.len()));
            let (scale_total, shift_total) = (&mut scale_total[..], &mut shift_total[..]);
            vectorized!(|simd| {
                for (gradient, row, (mean, slope), start) in izip!(gradient.chunks_mut(width), input.values.chunks(width), moments, starts()) {
                    let (mut total, mut along) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 0.0));
                    spans!(wide simd, width, |span| {
                        let (own, standard, pull) = (span.plus(start), (span.load(row) - mean) * slope, span.load(gradient));
                        own.add_to(scale_total, pull * standard);
                        own.add_to(shift_total, pull);
                        let scaled = pull * own.load(scales);
                        total = total + scaled.fold();
                        along = along + (scaled * standard).fold();
                    });
                    let (total, along) = (total.sum() * share, along.sum() * share);
                    spans!(wide simd, width, |span| {
                        let scaled = span.load(gradient) * span.plus(start).load(scales);
                        span.store(gradient, (scaled - total - (span.load(row) - mean) * (slope * along)) * slope);
                    });
                }
                add_scaled(simd, flow.parameter(scale), 1.0, scale_total);
                add_scaled(simd, flow.parameter(shift), 1.0, shift_total);
            });
            flow.send(&input, gradient);
        })
    }
}
