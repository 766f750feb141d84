//! What follows a product, in one op: y = dropout(activation(z + b)), or with batch norm
//! y = dropout(activation(γ ⊙ (z − μ) / √(σ² + ε) + β)).

use pulp::Simd;

use super::tape::{Flow, Operand, Run};
use crate::ops::dropout::{Draw, Mask};
use crate::ops::floats::{Buffer, Floats};
use crate::ops::graph::{Activation, Dropout, Norm, Shift};
use crate::ops::simd::{Lanes, add_scaled};

impl Activation {
    #[inline(always)]
    fn of<S: Simd, const N: usize>(self, input: Lanes<S, N>) -> Lanes<S, N> {
        match self {
            Self::Relu => input.filled(0.0).max(input),
            Self::Tanh => (input * 2.0).sigmoid() * 2.0 - 1.0,
            Self::Sigmoid => input.sigmoid(),
            Self::Identity => input,
        }
    }

    /// `gradient` times the slope at `input`.
    #[inline(always)]
    fn back<S: Simd, const N: usize>(self, input: Lanes<S, N>, gradient: Lanes<S, N>) -> Lanes<S, N> {
        let (stretch, height) = match self {
            Self::Relu => return gradient.where_positive(input),
            Self::Identity => return gradient,
            Self::Tanh => (2.0, 4.0),
            Self::Sigmoid => (1.0, 1.0),
        };
        let sigmoid = (input * stretch).sigmoid();
        gradient * height * (sigmoid - sigmoid * sigmoid)
    }
}

impl Run<'_> {
    pub fn activate(
        &mut self,
        input: Operand,
        shift: Shift,
        activation: Activation,
        dropout: Option<Dropout>,
    ) -> Operand {
        let mask = Draw::new(self.store, dropout, self.step).map(|draw| draw.mask(self.store));
        if matches!((shift, activation, mask), (Shift::None, Activation::Identity, None)) {
            return input;
        }
        let kernel = Kernel::new(self, input, shift, activation, mask);
        self.record(kernel.forward(), move |gradient, flow| kernel.backward(gradient, flow))
    }
}

/// Every case is activation(slope ⊙ (z − mean) + offset), with a value of each per column.
struct Kernel {
    input: Operand,
    shift: Shift,
    activation: Activation,
    mask: Option<Mask>,
    mean: Buffer,
    variance: Buffer,
    slope: Buffer,
    offset: Buffer,
}

impl Kernel {
    fn new(run: &Run, input: Operand, shift: Shift, activation: Activation, mask: Option<Mask>) -> Self {
        let [mut mean, mut variance, mut slope, mut offset] = [(); 4].map(|()| Buffer::zeros(input.width));
        let stored = |parameter| run.store.slice(parameter);
        slope.fill(1.0);
        match shift {
            Shift::None => {}
            Shift::Bias(bias) => offset.copy_from_slice(stored(bias)),
            Shift::Norm(norm) => {
                if run.step.is_some() {
                    moments(&input, &mut mean, &mut variance);
                } else {
                    mean.copy_from_slice(stored(norm.mean));
                    variance.copy_from_slice(stored(norm.variance));
                }
                offset.copy_from_slice(stored(norm.shift));
                for ((slope, scale), variance) in slope.iter_mut().zip(stored(norm.scale)).zip(&*variance) {
                    *slope = scale / (variance + norm.epsilon).sqrt();
                }
            }
        }
        Self { input, shift, activation, mask, mean, variance, slope, offset }
    }

    fn forward(&self) -> Floats {
        let (width, activation, mask) = (self.input.width, self.activation, self.mask);
        let (mean, slope, offset) = (&self.mean[..width], &self.slope[..width], &self.offset[..width]);
        let mut output = Floats::output(self.input.rows(), width);
        vectorized!(|simd| for (row, (output, input)) in
            output.chunks_exact_mut(width).zip(self.input.values.chunks_exact(width)).enumerate()
        {
            spans!(wide simd, width, |span| {
                let mut value = activation.of((span.load(input) - span.load(mean)).mul_add(span.load(slope), span.load(offset)));
                if let Some(mask) = mask {
                    value = mask.apply(value, row * width + span.at);
                }
                span.store(output, value);
            });
        });
        output
    }

    fn backward(self, mut gradient: Buffer, flow: &mut Flow) {
        let (width, activation, mask, values) =
            (self.input.width, self.activation, self.mask, &self.input.values[..]);
        let (mean, slope, offset) = (&self.mean[..width], &self.slope[..width], &self.offset[..width]);
        // Σ g and Σ g ⊙ (z − μ) over the rows, where g is the gradient before the activation.
        let (mut sums, mut products) = (Buffer::zeros(width), Buffer::zeros(width));
        let (sums, products) = (&mut sums[..width], &mut products[..width]);
        vectorized!(|simd| for (row, (gradient, input)) in
            gradient.chunks_exact_mut(width).zip(values.chunks_exact(width)).enumerate()
        {
            spans!(wide simd, width, |span| {
                let (mut value, centred) = (span.load(gradient), span.load(input) - span.load(mean));
                if let Some(mask) = mask {
                    value = mask.apply(value, row * width + span.at);
                }
                value = activation.back(centred.mul_add(span.load(slope), span.load(offset)), value);
                span.store(gradient, value);
                span.add_to(sums, value);
                span.store(products, value.mul_add(centred, span.load(products)));
            });
        });
        if let Shift::Bias(offset) | Shift::Norm(Norm { shift: offset, .. }) = self.shift {
            vectorized!(|simd| add_scaled(simd, flow.parameter(offset), 1.0, sums));
        }
        if let Shift::Norm(norm) = self.shift {
            flow.parameter(norm.mean).copy_from_slice(mean);
            flow.parameter(norm.variance).copy_from_slice(&self.variance);
            let (scales, share) = (flow.parameter(norm.scale), 1.0 / self.input.rows() as f32);
            // ∂z = slope ⊙ (g − mean(g) − (z − μ) ⊙ mean(g ⊙ (z − μ)) / (σ² + ε))
            vectorized!(|simd| {
                spans!(simd, width, |span| {
                    let (product, spread) = (span.load(products), span.load(&self.variance) + norm.epsilon);
                    span.add_to(scales, product / spread.sqrt());
                    span.store(products, product * -share / spread);
                    span.store(sums, span.load(sums) * share);
                });
                for (gradient, input) in gradient.chunks_exact_mut(width).zip(values.chunks_exact(width)) {
                    spans!(wide simd, width, |span| {
                        let centred = span.load(input) - span.load(mean);
                        span.store(gradient, centred.mul_add(span.load(products), span.load(gradient) - span.load(sums)) * span.load(slope));
                    });
                }
            });
        }
        flow.send(&self.input, gradient);
    }
}

/// Each column's mean and biased variance in one pass, taken around the first row so that little cancels.
fn moments(input: &Operand, mean: &mut [f32], variance: &mut [f32]) {
    const ROWS_AT_ONCE: usize = 8;
    let (width, values, share) = (input.width, &input.values[..], 1.0 / input.rows() as f32);
    vectorized!(|simd| {
        for rows in values.chunks(ROWS_AT_ONCE * width) {
            spans!(wide simd, width, |span| {
                let (first, mut sum, mut squares) = (span.load(values), span.load(mean), span.load(variance));
                for row in rows.chunks_exact(width) {
                    let distance = span.load(row) - first;
                    (sum, squares) = (sum + distance, distance.mul_add(distance, squares));
                }
                span.store(mean, sum);
                span.store(variance, squares);
            });
        }
        spans!(simd, width, |span| {
            let distance = span.load(mean) * share;
            span.store(mean, span.load(values) + distance);
            span.store(variance, span.splat(0.0).max(span.load(variance) * share - distance * distance));
        });
    });
}
