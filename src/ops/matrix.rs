//! Matrix products on slices.

use super::floats::Buffer;
use super::system::for_each_block;

/// A product with this many multiplications is split into blocks that cores can share.
const SPLIT_WORK: usize = 1 << 24;
/// The fewest rows in a block: each block packs the right-hand matrix again.
const BLOCK_ROWS: usize = 192;
const MOST_BLOCKS: usize = 8;
/// `gemm` works on this many rows at a time, and is slower on a remainder.
pub(super) const ROWS_AT_ONCE: usize = 6;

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
/// The blocks depend on the shapes alone, so the result does not depend on the thread count.
pub fn multiply(out: &mut [f32], left: Matrix, right: Matrix, accumulate: bool) {
    let (rows, depth, columns) = (left.rows, left.columns, right.columns);
    assert!(right.rows == depth && out.len() == rows * columns);
    if out.is_empty() {
        return;
    }
    let blocks = (rows * depth * columns / SPLIT_WORK).min(rows / BLOCK_ROWS).clamp(1, MOST_BLOCKS);
    let block_rows = rows.div_ceil(1 << blocks.ilog2()).next_multiple_of(ROWS_AT_ONCE);
    let copy = (right.column_stride != 1).then(|| right.to_rows());
    let right = copy.as_ref().map_or(right, |copy| Matrix::new(copy, columns));
    for_each_block(out.chunks_mut(block_rows * columns).enumerate(), |(block, out)| {
        // SAFETY: a `Matrix` lies within its slice, the assertion above matched the shapes,
        // and this block's rows of `left` are those of `out`.
        unsafe {
            gemm::gemm(
                out.len() / columns,
                columns,
                depth,
                out.as_mut_ptr(),
                1,
                columns as isize,
                accumulate,
                left.values.as_ptr().wrapping_add(block * block_rows * left.row_stride),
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
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(count: usize) -> Vec<f32> {
        (0..count).map(|at| (at as f32 * 0.37).sin()).collect()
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
