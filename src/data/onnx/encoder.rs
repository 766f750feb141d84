//! An encoder's fields, with its statistics.

use anyhow::{Result, ensure};

use super::inputs::Inputs;
use super::slots::WiredField;
use super::{sparse, statistics, table};
use crate::data::columns::encoder::{Encoder, Features};

impl Encoder {
    /// The entries that [`Encoder::encode`] gives, in the fields' order. There is at least one.
    pub fn to_onnx(&self, inputs: &mut Inputs) -> Result<Vec<WiredField>> {
        let key_names = self.statistics.as_ref().map_or(&[][..], |statistics| &statistics.columns);
        let (mut wired, keys) = match &self.features {
            Features::Table(columns) => table::write(columns, inputs)?,
            Features::Sparse(columns) => {
                let (entries, keys) = sparse::write(columns, key_names, inputs);
                (vec![entries], keys)
            }
        };
        ensure!(keys.len() == key_names.len(), "the stored columns are damaged");
        if let Some(statistics) = &self.statistics {
            wired.extend(statistics::write(
                statistics,
                &keys,
                &self.fields().unwrap_or_default(),
                &inputs.ones(),
            ));
        }

        Ok(wired)
    }
}
