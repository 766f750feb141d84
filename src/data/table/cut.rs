//! Cutting checked records into polars columns. Records have been split and unquoted already, so polars' CSV
//! parser would do that work again, and copy every cell: it took a quarter of the time on Criteo.

use polars::prelude::{ArrowDataType, StringChunked};
use polars_arrow::array::{Utf8ViewArray, View};

use super::records::BETWEEN;

const BLOCK: usize = 64;

/// A bit for each byte of the block that ends a cell.
#[inline]
fn ends(block: &[u8; BLOCK]) -> u64 {
    let flags = block.map(|byte| u8::from(byte == BETWEEN));
    // The product gathers eight bytes' lowest bits in its top byte.
    let gather = |word: &[u8; 8]| u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, word| bits << 8 | gather(word))
}

/// The columns at `positions` of `text`, in which [`BETWEEN`] ends each cell, and a row has `width` cells.
pub fn cut(text: String, width: usize, positions: &[usize], rows: usize) -> Vec<StringChunked> {
    let mut bytes = text.into_bytes();
    bytes.resize(bytes.len().next_multiple_of(BLOCK) + BLOCK, 0);
    assert!(u32::try_from(bytes.len()).is_ok(), "a batch is far smaller than a view's reach");
    let masks: [u128; 13] = std::array::from_fn(|length| (1 << (8 * length)) - 1);
    let mut columns: Vec<Vec<View>> = (0..width).map(|_| Vec::with_capacity(rows)).collect();
    let (mut start, mut column) = (0, 0);
    for (number, block) in bytes.as_chunks().0.iter().enumerate() {
        let mut left = ends(block);
        while left != 0 {
            let end = number * BLOCK + left.trailing_zeros() as usize;
            columns[column].push(match (masks.get(end - start), bytes[start..].first_chunk()) {
                // A short cell lies in its view, after its length. A mask makes that with no branch on the length.
                (Some(mask), Some(&ahead)) if cfg!(target_endian = "little") => {
                    bytemuck::cast((u128::from_le_bytes(ahead) & mask) << 32 | (end - start) as u128)
                }
                _ => View::new_from_bytes(&bytes[start..end], 0, start as u32),
            });
            (left, start, column) =
                (left & (left - 1), end + 1, if column + 1 == width { 0 } else { column + 1 });
        }
    }
    let buffers = [bytes.into()];
    let array = |&at: &usize| {
        let (views, buffers) = (std::mem::take(&mut columns[at]).into(), buffers.to_vec().into());
        // SAFETY: each view is a stretch of a `String` between two ASCII bytes, so it is in bounds and is UTF-8.
        unsafe {
            Utf8ViewArray::new_unchecked_unknown_md(ArrowDataType::Utf8View, views, buffers, None, None)
        }
    };
    positions.iter().map(array).map(|array| StringChunked::with_chunk("".into(), array)).collect()
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_columns_hold_the_cells_and_pass_polars_own_checks(
            rows in prop::collection::vec(prop::array::uniform3("[a1 é日\0]{0,15}"), 1..30)
        ) {
            let text = rows.iter().flatten().map(|cell| format!("{cell}{}", char::from(BETWEEN))).join("");
            for (column, at) in cut(text, 3, &[0, 2], rows.len()).iter().zip_eq([0, 2]) {
                let array = column.downcast_as_array();
                let (views, buffers) = (array.views().clone(), array.data_buffers().clone());
                prop_assert!(Utf8ViewArray::try_new(ArrowDataType::Utf8View, views, buffers, None).is_ok());
                prop_assert!(array.values_iter().eq(rows.iter().map(|row| &row[at])));
            }
        }
    }
}
