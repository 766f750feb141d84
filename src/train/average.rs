//! A moving average of the weights, which is validated and kept in their place.

use crate::ops::{Floats, Store};

pub struct Average {
    decay: f64,
    /// Shaped as the store's parameters.
    pub values: Vec<Floats>,
}

impl Average {
    pub fn new(store: &Store, decay: f64) -> Self {
        Self { decay, values: store.parameters().map(|(_, values)| values.clone()).collect() }
    }

    /// Takes in the store's values as the `count`-th. The first few have equal shares, so that the initial
    /// values play no part.
    pub fn take_in(&mut self, store: &Store, count: u64) {
        let share = (1.0 - self.decay).max(1.0 / count as f64);
        for (average, (_, values)) in self.values.iter_mut().zip(store.parameters()) {
            average.approach(values, share);
        }
    }

    /// Exchanges its values with the store's.
    pub fn swap(&mut self, store: &mut Store) {
        for (average, (_, values)) in self.values.iter_mut().zip(store.parameters_mut()) {
            std::mem::swap(average, values);
        }
    }
}
