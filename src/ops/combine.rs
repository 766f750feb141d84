//! Sums and concatenation. libtorch's own would do, but these keep a chain of kernels out of autograd.

use tch::{Kind, Tensor};

use super::Pass;
use super::floats::{Buffer, Floats};
use super::simd::{Lanes, add_scaled};

impl Pass<'_> {
    /// The sum of tensors of one shape.
    pub fn add(&self, terms: &[Tensor]) -> Tensor {
        if self.listed().is_none() {
            return terms[1..].iter().fold(terms[0].shallow_clone(), |sum, term| sum + term);
        }
        let terms: Vec<_> = terms.iter().map(|term| self.operand(term)).collect();
        let mut output = Floats::output(terms[0].rows(), terms[0].width);
        output.fill(0.0);
        for term in &terms {
            assert_eq!(term.values.len(), output.len(), "the terms differ in shape");
            vectorized!(|simd| add_scaled(simd, &mut output, 1.0, &term.values));
        }
        self.record(output, move |gradient, flow| {
            terms.iter().for_each(|term| flow.send(term, gradient.clone()))
        })
    }

    /// `[trials, rows, width]` → `[trials, rows, 1]`.
    pub fn row_sums(&self, input: &Tensor) -> Tensor {
        if self.listed().is_none() {
            return input.sum_dim_intlist(-1, true, Kind::Float);
        }
        let input = self.operand(input);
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
    pub fn concatenate(&self, parts: &[Tensor]) -> Tensor {
        if self.listed().is_none() {
            return Tensor::cat(parts, -1);
        }
        let parts: Vec<_> = parts.iter().map(|part| self.operand(part)).collect();
        let width = parts.iter().map(|part| part.width).sum();
        let (mut output, mut start) = (Floats::output(parts[0].rows(), width), 0);
        for part in &parts {
            assert_eq!(part.rows(), parts[0].rows(), "the parts differ in their rows");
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
