//! A fixed number for each pair of two fields' features: Σᵢ Σⱼ xᵢxⱼ Mᵢⱼ.

use std::ops::Range;

use itertools::iproduct;
use tch::{Kind, Tensor};

use super::floats::Floats;
use super::{Input, Parameter, Pass};

/// One of two crossed fields.
#[derive(Clone, Debug)]
pub struct Side {
    /// Its place among the embedded fields.
    pub place: u16,
    /// The features that it may hold.
    pub features: Range<u32>,
}

impl Pass<'_> {
    /// `[trials, rows, 1]`, with no gradient. `memory` has a row for each feature of `a`, and a column for
    /// each of `b`.
    pub fn crossed(&self, memory: Parameter, [a, b]: &[Side; 2]) -> Tensor {
        let width = b.features.len();
        let rows = match self.input {
            Input::Listed(batch) => &batch.embedded,
            Input::Padded(padded) => {
                let own = |side: &Side, axis: i64| {
                    let is_own =
                        padded.fields.eq(i64::from(side.place)).logical_and(&padded.embedded.ne(0.0));
                    let index = (&padded.features - i64::from(side.features.start)) * &is_own;
                    (index.unsqueeze(axis), (&padded.embedded * is_own).unsqueeze(axis))
                };
                let ((row, x), (column, y)) = (own(a, 3), own(b, 2));
                let index = row * width as i64 + column;
                let found = self.tensor(memory).flatten(1, 2).gather(1, &index.flatten(1, 3), false);
                return (found.view_as(&index) * x * y).flatten(2, 3).sum_dim_intlist(2, true, Kind::Float);
            }
        };
        let (values, mut output) = (self.store.slice(memory), Floats::output(rows.len(), 1));
        for (row, total) in output.iter_mut().enumerate() {
            let own = |side: &Side| {
                let (place, first) = (side.place, side.features.start);
                let entries = rows.row(row).iter().filter(move |entry| entry.field == place);
                entries.map(move |entry| ((entry.feature - first) as usize, entry.value))
            };
            *total = iproduct!(own(a), own(b)).map(|((i, x), (j, y))| x * y * values[i * width + j]).sum();
        }
        output.into_shared().tensor().shallow_clone()
    }
}
