//! A field's slots and entries, as values of a graph.

use itertools::Itertools;

use crate::data::spec::Pooling;
use crate::data::statistics::keys::SLOT_FACTOR;
use crate::onnx::{Type, Wire};

/// In place of a slot, where a row has fewer than others.
pub const ABSENT: i64 = -1;
/// How many items a cell may have, if its column is the key of a statistic.
const MOST_KEY_ITEMS: usize = 4096;

/// Entries: each is `[rows, length]`. An entry of value 0 is absent.
pub struct WiredField {
    pub features: Wire,
    pub values: Wire,
    pub owner: Owner,
}

/// Whose entries they are.
pub enum Owner {
    /// This field's, with one in each row.
    Single(usize),
    /// This field's, with any number in a row.
    Several(usize),
    /// Each entry has its field's index here.
    Mixed(Wire),
}

/// What each row has in one field.
pub enum Slots {
    /// `[rows]`.
    One(Wire),
    /// `[rows]`: the scaled number, or NaN.
    Scaled(Wire),
    /// `[rows, length]`, with [`ABSENT`] for no item.
    Several(Wire, Pooling),
}

impl Slots {
    /// `first` is the feature of slot 0, and `ones` is `[rows, 1]`.
    pub fn entries(self, field: usize, first: u32, ones: &Wire) -> WiredField {
        let first = i64::from(first);
        match self {
            Self::One(slots) => {
                let features = slots.unsqueeze(1) + first;
                WiredField { values: ones.clone(), features, owner: Owner::Single(field) }
            }
            Self::Scaled(numbers) => {
                let numbers = numbers.unsqueeze(1);
                let is_missing = numbers.unary("IsNaN");
                let features = is_missing.choose(first, first + 1);
                WiredField { features, values: is_missing.choose(1f32, numbers), owner: Owner::Single(field) }
            }
            Self::Several(slots, pooling) => {
                let mut values = slots.reaches(0i64).cast(Type::Float32);
                if pooling == Pooling::Mean {
                    values = &values / values.sum(1).max(1f32).unsqueeze(1);
                }
                WiredField { features: slots.max(0i64) + first, values, owner: Owner::Several(field) }
            }
        }
    }

    /// `[rows]`: the code by which a statistic groups rows.
    pub fn code(self) -> Wire {
        match self {
            Self::One(slots) => slots,
            Self::Scaled(numbers) => numbers.filled(0i64),
            Self::Several(slots, _) => code_of_slots(&slots),
        }
    }
}

/// As [`code_of_slots`](crate::data::statistics::keys::code_of_slots): Σ slotⱼ factorʲ modulo 2³², from the
/// largest slot down.
pub fn code_of_slots(slots: &Wire) -> Wire {
    const MODULUS: i64 = 1 << 32;
    let powers = std::iter::successors(Some(1u32), |power| Some(power.wrapping_mul(SLOT_FACTOR)));
    let powers = powers.take(MOST_KEY_ITEMS).map(i64::from).collect_vec();
    let descending = slots.max(0i64).binary("TopK", slots.length(1));
    let terms = descending * slots.indices_along(1).pick(&powers) % MODULUS;
    terms.sum(1) % MODULUS
}
