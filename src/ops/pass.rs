//! One forward pass over a batch.

use std::cell::{Cell, RefCell};

use tch::Tensor;

use super::bridge::Tape;
use super::{Batch, Input, Padded, Parameter, Role, Store};

/// What a model computes with: the batch, the parameters' values, and the ops as methods.
/// Plain libtorch operations may be mixed in anywhere.
pub struct Pass<'a> {
    pub(super) store: &'a Store,
    pub(super) input: Input<'a>,
    /// The number of this training step; `None` in evaluation.
    pub(super) step: Option<u64>,
    /// How many dropout masks have been drawn.
    pub(super) masks: Cell<u64>,
    pub(super) tape: RefCell<Tape<'a>>,
    pub(super) attention: RefCell<Option<Vec<f32>>>,
}

impl<'a> Pass<'a> {
    /// With dropout and the batch's statistics. It ends with `backward`.
    #[doc(hidden)]
    pub fn training(store: &'a Store, input: Input<'a>, step: u64) -> Self {
        Self { step: Some(step), ..Self::evaluation(store, input) }
    }

    #[doc(hidden)]
    pub fn evaluation(store: &'a Store, input: Input<'a>) -> Self {
        assert!(matches!(input, Input::Padded(_)) || store.trials() == 1, "kernels take one trial");
        Self {
            store,
            input,
            step: None,
            masks: Cell::new(0),
            tape: RefCell::default(),
            attention: RefCell::default(),
        }
    }

    /// A parameter as a `[trials, rows, columns]` tensor, for a model's own libtorch expressions.
    /// Tables are read through the look-up ops instead, which keeps their gradients sparse.
    pub fn tensor(&self, parameter: Parameter) -> Tensor {
        let role = self.store.declarations[parameter.0].role;
        assert!(role != Role::Table, "read a table through a look-up op");
        let values = self.store.values[parameter.0].to_tensor();
        if role.is_learned() { self.leaf(parameter, values, None) } else { values }
    }

    /// The attention weights of this pass under kernels: for each row, its pairs of present entries in order.
    #[doc(hidden)]
    pub fn take_attention(&self) -> Option<Vec<f32>> {
        self.attention.take()
    }

    /// The batch, if ops are to run their kernels.
    pub(super) fn listed(&self) -> Option<&'a Batch> {
        match self.input {
            Input::Listed(batch) => Some(batch),
            Input::Padded(_) => None,
        }
    }

    /// The table's row for each entry: `[trials, rows, length, columns]`.
    pub(super) fn gather(&self, table: Parameter, padded: &Padded) -> Tensor {
        let index = padded.table_index(self.store.shape(table)[1]);
        self.leaf(table, self.store.values[table.0].gather(&index), Some(index))
            .unflatten(1, &padded.features.size()[1..])
    }
}

impl Padded {
    /// The features, as the index that gathers rows of `columns` from a table: `[trials, entries, columns]`.
    pub(super) fn table_index(&self, columns: usize) -> Tensor {
        self.features.flatten(1, 2).unsqueeze(-1).expand([-1, -1, columns as i64], false)
    }
}
