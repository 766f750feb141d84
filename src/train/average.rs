//! A moving average of the weights, which is validated and kept in their place.

use tch::Tensor;

use crate::ops::Store;

pub struct Average {
    decay: f64,
    /// Shaped as the store's parameters.
    pub tensors: Vec<Tensor>,
}

impl Average {
    pub fn new(store: &Store, decay: f64) -> Self {
        Self { decay, tensors: store.tensors().map(|(_, values)| values.copy()).collect() }
    }

    /// Takes in the store's values as the `count`-th. The first few have equal shares, so that the initial
    /// values play no part.
    pub fn take_in(&mut self, store: &Store, count: u64) {
        let share = (1.0 - self.decay).max(1.0 / count as f64);
        for (average, (_, values)) in self.tensors.iter_mut().zip(store.tensors()) {
            let _ = average.lerp_(&values, share);
        }
    }

    /// Exchanges its values with the store's.
    pub fn swap(&mut self, store: &Store) {
        for (average, (_, mut values)) in self.tensors.iter_mut().zip(store.tensors()) {
            let own = std::mem::replace(average, values.copy());
            values.copy_(&own);
        }
    }
}
