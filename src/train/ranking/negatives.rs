//! Drawing fresh negatives for each batch of positive rows.

use std::ops::Range;

use itertools::Itertools;
use rand::RngExt;

use crate::data::{Histories, Log, Rows, Schema};
use crate::ops::stream;

pub struct NegativeSampler<'a> {
    positives: &'a Rows,
    log: &'a Log,
    is_item: Vec<bool>,
    /// Of the training rows alone, so that training does not depend on held-out ones.
    histories: Histories,
    /// Each trial's order of the positive rows.
    pub orders: Vec<Vec<u32>>,
}

impl<'a> NegativeSampler<'a> {
    pub fn new(schema: &Schema, positives: &'a Rows, log: &'a Log) -> Self {
        Self {
            positives,
            log,
            is_item: schema.item_mask(),
            histories: log.histories(&[0]),
            orders: Vec::new(),
        }
    }

    /// A positive row and its negatives.
    pub fn group_size(&self) -> usize {
        1 + self.log.facts.negatives
    }

    /// The groups of each step's range of the order, step by step and within a step trial by trial. A trial's seed
    /// and the step decide the negatives, so a resumed trial needs no generator's state.
    pub fn rows(&self, steps: impl Iterator<Item = (u64, Range<usize>)>, seeds: &[u64]) -> Rows {
        let (mut pairs, mut labels, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for ((step, range), (order, &seed)) in steps.cartesian_product(self.orders.iter().zip(seeds)) {
            let mut random = stream(seed, &format!("negatives {step}"));
            for &row in &order[range] {
                let own = self.log.interactions[0][row as usize];
                let left = self.log.facts.trained_items - self.histories.of_user(own.user).len();
                let weight = self.positives.weight(row as usize) as f32;
                pairs.push([Some(row), Some(own.item)]);
                labels.push(1.0);
                weights.push(weight);
                for _ in 0..self.log.facts.negatives {
                    // A user who has had every item gets negatives that count for nothing.
                    let item =
                        (left > 0).then(|| self.histories.other_item(own.user, random.random_range(0..left)));
                    pairs.push([Some(row), item.or(Some(own.item))]);
                    labels.push(0.0);
                    weights.push(item.map_or(0.0, |_| weight));
                }
            }
        }
        let rows = Rows::merged([self.positives, &self.log.items], &self.is_item, &pairs);
        Rows { labels: labels.into(), weights: Some(weights.into()), ..rows }
    }
}
