//! The values that rows are grouped by.

use itertools::Itertools;

/// What a cell's code is multiplied by before its next slot is added.
pub const SLOT_FACTOR: u32 = 0x9e37_79b9;

/// One column's value in each of some rows, as a number.
pub struct KeyColumn {
    pub codes: Vec<u32>,
    /// Above every code.
    pub radix: u64,
}

/// One code for a cell of several slots. Their order does not count, and one slot is its own code.
pub fn code_of_slots(slots: impl Iterator<Item = u32>) -> u32 {
    slots.sorted_unstable().fold(0, |code, slot| code.wrapping_mul(SLOT_FACTOR).wrapping_add(slot))
}

/// An odd radix loses no digit's bits when a key overflows.
pub fn odd_radix(radix: u64) -> u64 {
    radix | 1
}

/// Each row's key: the codes of the `chosen` columns, as the digits of one number.
pub fn combined(columns: &[KeyColumn], chosen: &[usize]) -> Vec<u64> {
    let mut keys = vec![0u64; columns[0].codes.len()];
    for column in chosen.iter().map(|&index| &columns[index]) {
        let radix = odd_radix(column.radix);
        for (key, &code) in keys.iter_mut().zip(&column.codes) {
            *key = key.wrapping_mul(radix).wrapping_add(code.into());
        }
    }
    keys
}
