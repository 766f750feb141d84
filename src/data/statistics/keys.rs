//! The values that rows are grouped by.

use itertools::Itertools;

/// One column's value in each of some rows, as a number.
pub struct KeyColumn {
    pub codes: Vec<u32>,
    /// Above every code.
    pub radix: u64,
}

/// One code for a cell of several slots. Their order does not count, and one slot is its own code.
pub fn code_of_slots(slots: impl Iterator<Item = u32>) -> u32 {
    slots.sorted_unstable().fold(0, |code, slot| code.wrapping_mul(0x9e37_79b9).wrapping_add(slot))
}

/// Each row's key: the codes of the `chosen` columns, as the digits of one number.
pub fn combined(columns: &[KeyColumn], chosen: &[usize]) -> Vec<u64> {
    let mut keys = vec![0u64; columns[0].codes.len()];
    for column in chosen.iter().map(|&index| &columns[index]) {
        // An odd radix loses no digit's bits when the key overflows.
        let radix = column.radix | 1;
        for (key, &code) in keys.iter_mut().zip(&column.codes) {
            *key = key.wrapping_mul(radix).wrapping_add(code.into());
        }
    }
    keys
}
