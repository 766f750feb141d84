//! One pass's view of the parameters, and those that it has used.

use tch::Tensor;

use crate::ops::batch::Padded;
use crate::ops::store::{Parameter, Store};

pub struct Run<'a> {
    pub store: &'a Store,
    pub padded: &'a Padded,
    /// The number of this training step; `None` in evaluation.
    pub step: Option<u64>,
    pub leaves: Vec<Leaf>,
    /// Statistics of this batch.
    pub observed: Vec<(Parameter, Tensor)>,
}

/// A parameter, or the rows of a table that `index` gathered.
pub struct Leaf {
    pub parameter: Parameter,
    pub tensor: Tensor,
    pub index: Option<Tensor>,
}

impl<'a> Run<'a> {
    pub fn new(store: &'a Store, padded: &'a Padded, step: Option<u64>) -> Self {
        Self { store, padded, step, leaves: Vec::new(), observed: Vec::new() }
    }

    /// `[trials, rows, columns]`.
    pub fn parameter(&mut self, parameter: Parameter) -> Tensor {
        self.leaf(parameter, self.store.values[parameter.0].to_tensor(), None)
    }

    /// The table's row for each entry: `[trials, rows, length, columns]`.
    pub fn gather(&mut self, table: Parameter) -> Tensor {
        let index = self.padded.table_index(self.store.shape(table)[1]);
        let rows = self.leaf(table, self.store.values[table.0].gather(&index), Some(index));
        rows.unflatten(1, &self.padded.features.size()[1..])
    }

    fn leaf(&mut self, parameter: Parameter, values: Tensor, index: Option<Tensor>) -> Tensor {
        if self.step.is_some() && self.store.declarations[parameter.0].role.is_learned() {
            self.leaves.push(Leaf { parameter, tensor: values.set_requires_grad(true), index });
        }
        values
    }
}
