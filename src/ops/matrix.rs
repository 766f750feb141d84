//! Matrix products on slices.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Device, Kind, Tensor};

use super::floats::Buffer;
use super::system::{for_each_block, prepare};

/// A product with this many multiplications is split into blocks that cores can share.
const SPLIT_WORK: usize = 1 << 24;
/// The fewest rows in a block: each block packs the right-hand matrix again.
const BLOCK_ROWS: usize = 192;
const MOST_BLOCKS: usize = 8;
/// `gemm` works on this many rows at a time, and is slower on a remainder.
pub(super) const ROWS_AT_ONCE: usize = 6;

/// A product with fewer multiplications is faster in fp32 than the call to libtorch is.
const LEAST_BF16_WORK: usize = 1 << 22;

/// What the factors of a matrix product are rounded to in training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    #[default]
    Fp32,
    /// Weights and sums stay in fp32, and so do validation and predictions.
    Bf16,
}

/// A view of a slice as a matrix.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    values: &'a [f32],
    rows: usize,
    columns: usize,
    row_stride: usize,
    column_stride: usize,
}

impl<'a> Matrix<'a> {
    /// `values` holds whole rows of `columns`.
    pub fn new(values: &'a [f32], columns: usize) -> Self {
        assert!(columns > 0 && values.len().is_multiple_of(columns));
        Self { values, rows: values.len() / columns, columns, row_stride: columns, column_stride: 1 }
    }

    pub fn transposed(self) -> Self {
        let Self { values, rows, columns, row_stride, column_stride } = self;
        Self { values, rows: columns, columns: rows, row_stride: column_stride, column_stride: row_stride }
    }

    /// Some of its columns.
    pub(super) fn columns(self, range: Range<usize>) -> Self {
        assert!(range.start < range.end && range.end <= self.columns);
        Self { values: &self.values[range.start * self.column_stride..], columns: range.len(), ..self }
    }

    fn rows(self, range: Range<usize>) -> Self {
        self.transposed().columns(range).transposed()
    }

    /// A copy, which keeps the order of the strides.
    fn to_bf16(self) -> Tensor {
        let shape = [self.rows as i64, self.columns as i64];
        let strides = [self.row_stride as i64, self.column_stride as i64];
        // SAFETY: a `Matrix` lies within its slice, and the view is only read, here.
        let view = unsafe {
            Tensor::from_blob(self.values.as_ptr().cast(), &shape, &strides, Kind::Float, Device::Cpu)
        };
        view.to_kind(Kind::BFloat16)
    }

    /// The values row by row. A product copies a transposed right side each time, and more slowly than this.
    pub(super) fn to_rows(self) -> Buffer {
        const SIDE: usize = 16;
        let mut copy = Buffer::zeros(self.rows * self.columns);
        for (band, rows) in copy.chunks_mut(SIDE * self.columns).enumerate() {
            for first in (0..self.columns).step_by(SIDE) {
                for (row, values) in rows.chunks_exact_mut(self.columns).enumerate() {
                    let from =
                        &self.values[(band * SIDE + row) * self.row_stride + first * self.column_stride..];
                    values[first..]
                        .iter_mut()
                        .take(SIDE)
                        .zip(from.chunks(self.column_stride))
                        .for_each(|(to, from)| *to = from[0]);
                }
            }
        }
        copy
    }
}

/// `out = left · right`, or `out += left · right` with `accumulate`.
pub fn multiply(out: &mut [f32], left: Matrix, right: Matrix, accumulate: bool) {
    Precision::Fp32.multiply(out, left, right, accumulate);
}

impl Precision {
    /// As [`multiply`]. The blocks depend on the shapes alone, so the result does not depend on the thread count.
    pub(super) fn multiply(self, out: &mut [f32], left: Matrix, right: Matrix, accumulate: bool) {
        let (rows, depth, columns) = (left.rows, left.columns, right.columns);
        assert!(right.rows == depth && out.len() == rows * columns);
        if out.is_empty() {
            return;
        }
        let work = rows * depth * columns;
        let is_rounded = self == Self::Bf16 && work >= LEAST_BF16_WORK;
        let least_rows = if is_rounded { 2 * BLOCK_ROWS } else { BLOCK_ROWS };
        let blocks = (work / SPLIT_WORK).min(rows / least_rows).clamp(1, MOST_BLOCKS);
        let block_rows = rows.div_ceil(1 << blocks.ilog2()).next_multiple_of(ROWS_AT_ONCE);
        let copy = (right.column_stride != 1 && !is_rounded).then(|| right.to_rows());
        let right = copy.as_ref().map_or(right, |copy| Matrix::new(copy, columns));
        for_each_block(out.chunks_mut(block_rows * columns).enumerate(), |(block, out)| {
            let left = left.rows(block * block_rows..block * block_rows + out.len() / columns);
            match is_rounded {
                true => block_in_bf16(out, left, right, accumulate),
                false => block_in_fp32(out, left, right, accumulate),
            }
        });
    }
}

fn block_in_fp32(out: &mut [f32], left: Matrix, right: Matrix, accumulate: bool) {
    assert!(right.rows == left.columns && out.len() == left.rows * right.columns);
    // SAFETY: a `Matrix` lies within its slice, and the assertion has matched the shapes.
    unsafe {
        gemm::gemm(
            left.rows,
            right.columns,
            left.columns,
            out.as_mut_ptr(),
            1,
            right.columns as isize,
            accumulate,
            left.values.as_ptr(),
            left.column_stride as isize,
            left.row_stride as isize,
            right.values.as_ptr(),
            right.column_stride as isize,
            right.row_stride as isize,
            1.0,
            1.0,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}

/// `gemm` has no bf16. libtorch sums in fp32, and rounds the result.
fn block_in_bf16(out: &mut [f32], left: Matrix, right: Matrix, accumulate: bool) {
    prepare();
    let product = left.to_bf16().mm(&right.to_bf16()).contiguous();
    // SAFETY: the tensor is contiguous, has two bytes for each number, and outlives the slice.
    let halves: &[u16] = unsafe { std::slice::from_raw_parts(product.data_ptr().cast(), product.numel()) };
    vectorized!(|_simd| for (out, &half) in out.iter_mut().zip(halves) {
        *out = f32::from_bits(u32::from(half) << 16) + if accumulate { *out } else { 0.0 };
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(count: usize) -> Vec<f32> {
        (0..count).map(|at| (at as f32 * 0.37).sin()).collect()
    }

    #[test]
    fn a_product_in_bf16_is_near_that_in_fp32_for_any_strides() {
        let (left, right) = (values(800 * 90), values(70 * 80));
        let (left, right) = (Matrix::new(&left, 90).columns(5..85), Matrix::new(&right, 80).transposed());
        for (left, right, accumulate) in [(left, right, true), (right.transposed(), left.transposed(), false)]
        {
            let [exact, rounded] = [Precision::Fp32, Precision::Bf16].map(|precision| {
                let mut out = vec![1.0; 800 * 70];
                precision.multiply(&mut out, left, right, accumulate);
                out
            });
            let error = exact.iter().zip(&rounded).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
            assert!(error > 1e-3 && error < 0.3, "{error}");
        }
    }

    #[test]
    fn a_product_matches_plain_loops_and_has_the_same_bits_on_any_number_of_threads() {
        for (rows, depth, columns) in [(1, 1, 1), (7, 3, 19), (801, 333, 257)] {
            let (left, right) = (values(depth * rows), values(depth * columns));
            let [alone, shared] = [1, 3].map(|threads| {
                super::super::system::set_threads(threads);
                let mut out = vec![1.0; rows * columns];
                multiply(&mut out, Matrix::new(&left, rows).transposed(), Matrix::new(&right, columns), true);
                out
            });
            assert_eq!(alone, shared);
            for at in (0..rows * columns).step_by(13) {
                let terms = (0..depth)
                    .map(|inner| left[inner * rows + at / columns] * right[inner * columns + at % columns]);
                assert!((alone[at] - 1.0 - terms.sum::<f32>()).abs() < 1e-3);
            }
        }
    }
}
