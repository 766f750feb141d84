//! One pass's view of the parameters.

use std::cell::OnceCell;

use tch::Tensor;

use super::masks::Masks;
use crate::ops::batch::Padded;
use crate::ops::graph::Dropout;
use crate::ops::store::{Parameter, Store};

pub struct Run<'a> {
    pub store: &'a Store,
    pub padded: &'a Padded,
    /// `None` in evaluation.
    pub masks: Option<&'a Masks>,
    /// By parameter, from its first use: its values, or for a table the row of each entry.
    pub read: Vec<OnceCell<Tensor>>,
    /// By parameter: this batch's value of a statistic.
    pub observed: Vec<Option<Tensor>>,
    /// The features as `[trials, entries, 1]`.
    entries: Tensor,
}

impl<'a> Run<'a> {
    pub fn new(store: &'a Store, padded: &'a Padded, masks: Option<&'a Masks>) -> Self {
        Self {
            store,
            padded,
            masks,
            read: store.values.iter().map(|_| OnceCell::new()).collect(),
            observed: store.values.iter().map(|_| None).collect(),
            entries: padded.features.view([store.trials() as i64, -1, 1]),
        }
    }

    pub fn is_training(&self) -> bool {
        self.masks.is_some()
    }

    pub fn mask(&self, dropout: Option<Dropout>) -> Option<&Tensor> {
        self.masks?.at(dropout?)
    }

    /// `[trials, rows, columns]`.
    pub fn parameter(&self, parameter: Parameter) -> &Tensor {
        self.read[parameter.0].get_or_init(|| self.store.values[parameter.0].to_tensor())
    }

    /// What gathers each entry's row from the table: `[trials, entries, columns]`.
    pub fn table_index(&self, table: Parameter) -> Tensor {
        match self.store.shape(table)[1] {
            1 => self.entries.shallow_clone(),
            columns => self.entries.expand([-1, -1, columns as i64], false),
        }
    }

    /// The table's row for each entry: `[trials, entries, columns]`.
    pub fn gather(&self, table: Parameter) -> &Tensor {
        self.read[table.0].get_or_init(|| self.store.values[table.0].gather(&self.table_index(table)))
    }
}
