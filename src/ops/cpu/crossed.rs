//! A fixed number for each pair of two fields' features: Σᵢ Σⱼ xᵢxⱼ Mᵢⱼ.

use itertools::iproduct;

use super::tape::{Operand, Run};
use crate::ops::floats::Floats;
use crate::ops::graph::Side;
use crate::ops::store::Parameter;

impl Run<'_> {
    pub fn crossed(&self, memory: Parameter, [a, b]: &[Side; 2]) -> Operand {
        let (rows, width) = (&self.batch.embedded, b.features.len());
        let (values, mut output) = (self.store.slice(memory), Floats::output(rows.len(), 1));
        for (row, total) in output.iter_mut().enumerate() {
            let own = |side: &Side| {
                let (index, first) = (side.field, side.features.start);
                let entries = rows.row(row).iter().filter(move |entry| entry.field == index);
                entries.map(move |entry| ((entry.feature - first) as usize, entry.value))
            };
            *total = iproduct!(own(a), own(b)).map(|((i, x), (j, y))| x * y * values[i * width + j]).sum();
        }
        Operand::constant(output)
    }
}
