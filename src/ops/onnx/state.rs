//! The rows and the parameters, as values of an ONNX graph.

use std::cell::OnceCell;

use crate::onnx::Wire;
use crate::ops::store::{Parameter, Store};

/// Each is `[rows, length]`. An entry of value 0 is absent.
pub struct Entries {
    pub features: Wire,
    pub values: Wire,
}

pub struct WiredRows {
    pub linear: Entries,
    pub embedded: Entries,
    /// Each embedded entry's index among the embedded fields, unless that is its index in the row.
    pub fields: Option<Wire>,
}

pub struct Export<'a> {
    pub rows: &'a WiredRows,
    store: &'a Store,
    /// Each parameter is written once.
    written: Vec<OnceCell<Wire>>,
}

impl<'a> Export<'a> {
    pub fn new(store: &'a Store, rows: &'a WiredRows) -> Self {
        Self { rows, store, written: vec![OnceCell::new(); store.declarations.len()] }
    }

    /// `[rows, columns]` of the parameter itself.
    pub fn parameter(&self, parameter: Parameter) -> &Wire {
        let writer = self.rows.linear.features.writer();
        let write = || Wire::constant(writer, self.store.slice(parameter), &self.store.shape(parameter));
        self.written[parameter.0].get_or_init(write)
    }
}
