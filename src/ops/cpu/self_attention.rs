//! softmax(scale · Q Kᵀ) V, for each head of each row. These matrices are too small for `gemm`.

use pulp::Simd;

use super::tape::{Operand, Run};
use crate::ops::dropout::{Draw, Mask};
use crate::ops::floats::{Buffer, Floats};
use crate::ops::graph::SelfAttention;
use crate::ops::simd::{dot, softmax};

/// Rows of a product that share each load of its right side.
const ROWS_AT_ONCE: usize = 5;

/// A matrix within a slice, with the strides of its rows and its columns.
type Strided<'a> = (&'a [f32], [usize; 2]);

/// `out = left · right`, for `[rows, depth, columns]`. `out` and `right` come with the stride of their rows.
#[inline(always)]
fn product<S: Simd>(
    simd: S,
    (out, out_stride): (&mut [f32], usize),
    (left, [row_stride, depth_stride]): Strided,
    (right, right_stride): (&[f32], usize),
    [rows, depth, columns]: [usize; 3],
) {
    for first in (0..rows).step_by(ROWS_AT_ONCE) {
        // The last row repeats to fill a block.
        let own: [usize; ROWS_AT_ONCE] = std::array::from_fn(|row| (first + row).min(rows - 1));
        spans!(simd, columns, |span| {
            let mut sums = [span.splat(0.0); ROWS_AT_ONCE];
            for inner in 0..depth {
                let factor = span.plus(inner * right_stride).load(right);
                for (sum, row) in sums.iter_mut().zip(own) {
                    *sum = factor.mul_add(span.splat(left[row * row_stride + inner * depth_stride]), *sum);
                }
            }
            for (sum, row) in sums.into_iter().zip(own) {
                span.plus(row * out_stride).store(out, sum);
            }
        });
    }
}

#[derive(Clone, Copy)]
struct Heads {
    fields: usize,
    count: usize,
    /// Of one head.
    width: usize,
    /// Of all heads.
    size: usize,
    mask: Option<Mask>,
}

impl Heads {
    /// Where a head begins in Q, K and V. Heads are counted through the batch.
    #[inline(always)]
    fn start(self, head: usize) -> usize {
        head / self.count * self.fields * self.size + head % self.count * self.width
    }

    /// `square` = A Bᵀ, of two heads. `scratch` is as large as a head.
    #[inline(always)]
    fn inner<S: Simd>(self, simd: S, square: &mut [f32], a: &[f32], b: &[f32], scratch: &mut [f32]) {
        let Self { fields, width, size, .. } = self;
        for field in 0..fields {
            for (column, &value) in scratch.chunks_exact_mut(fields).zip(&b[field * size..][..width]) {
                column[field] = value;
            }
        }
        product(simd, (square, fields), (a, [size, 1]), (scratch, fields), [fields, width, fields]);
    }

    /// A head of `out` = `square` times a head.
    #[inline(always)]
    fn mix<S: Simd>(self, simd: S, out: &mut [f32], square: Strided, head: &[f32]) {
        product(simd, (out, self.size), square, (head, self.size), [self.fields, self.fields, self.width]);
    }

    #[inline(always)]
    fn drop_out<S: Simd>(self, simd: S, square: &mut [f32], head: usize) {
        let (Some(mask), len) = (self.mask, square.len()) else { return };
        spans!(simd, len, |span| span.store(square, mask.apply(span.load(square), head * len + span.at)));
    }
}

impl Run<'_> {
    pub fn self_attention(&mut self, inputs: [Operand; 3], settings: SelfAttention) -> Operand {
        let SelfAttention { fields, heads: count, scale, dropout } = settings;
        let (size, area) = (inputs[0].width, fields * fields);
        let mask = Draw::new(self.store, dropout, self.step).map(|draw| draw.mask(self.store));
        let heads = Heads { fields, count, width: size / count, size, mask };
        let (by_rows, by_columns) = ([fields, 1], [1, fields]);
        let mut output = Floats::output(inputs[0].rows(), size);
        let mut weights = Floats::output(inputs[0].rows() * count, fields);
        let (mut square, mut scratch) = (vec![0.0; area], vec![0.0; fields * heads.width]);
        let [query, key, value] = inputs.each_ref().map(|input| &input.values[..]);
        vectorized!(|simd| for (head, weights) in weights.chunks_exact_mut(area).enumerate() {
            let start = heads.start(head);
            heads.inner(simd, &mut square, &query[start..], &key[start..], &mut scratch);
            spans!(simd, area, |span| span.store(weights, span.load(&square) * scale));
            for row in weights.chunks_exact_mut(fields) {
                softmax(simd, row);
            }
            square.copy_from_slice(weights);
            heads.drop_out(simd, &mut square, head);
            heads.mix(simd, &mut output[start..], (&square, by_rows), &value[start..]);
        });
        self.record(output, move |mut gradient, flow| {
            let [query, key, value] = inputs.each_ref().map(|input| &input.values[..]);
            let (mut key_back, mut value_back) = (Buffer::zeros(key.len()), Buffer::zeros(value.len()));
            vectorized!(|simd| for (head, weights) in weights.chunks_exact(area).enumerate() {
                let start = heads.start(head);
                square.copy_from_slice(weights);
                heads.drop_out(simd, &mut square, head);
                heads.mix(simd, &mut value_back[start..], (&square, by_columns), &gradient[start..]);

                heads.inner(simd, &mut square, &gradient[start..], &value[start..], &mut scratch);
                heads.drop_out(simd, &mut square, head);
                for (pulls, weights) in square.chunks_exact_mut(fields).zip(weights.chunks_exact(fields)) {
                    let mean = dot(simd, pulls, weights);
                    spans!(simd, fields, |span| span
                        .store(pulls, (span.load(pulls) - mean) * span.load(weights) * scale));
                }
                heads.mix(simd, &mut key_back[start..], (&square, by_columns), &query[start..]);
                // This head's gradient is spent, so Q's takes its place.
                heads.mix(simd, &mut gradient[start..], (&square, by_rows), &key[start..]);
            });
            inputs
                .iter()
                .zip([gradient, key_back, value_back])
                .for_each(|(input, back)| flow.send(input, back));
        })
    }
}
