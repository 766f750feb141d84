//! The rows of each training step.

use std::ops::Range;

use super::ranking::NegativeSampler;
use super::{Feed, Network, order};
use crate::data::Dataset;
use crate::ops::{Batch, Padded};

/// One step, and its rows' index in the epoch's order.
#[derive(Clone)]
pub struct Step {
    pub number: u64,
    pub epoch: usize,
    pub rows: Range<usize>,
}

pub struct Batches<'a> {
    data: &'a Dataset,
    seeds: Vec<u64>,
    /// The epoch whose order the source has.
    ordered_for: Option<usize>,
    source: Source<'a>,
}

#[expect(clippy::large_enum_variant, reason = "a training has just one")]
enum Source<'a> {
    Rows(Feed<'a>),
    /// In a ranking task the training rows are the positives.
    Sampled(NegativeSampler<'a>),
}

impl<'a> Batches<'a> {
    pub fn new(network: &Network, data: &'a Dataset, seeds: Vec<u64>) -> Self {
        let source = match &data.log {
            Some(log) => Source::Sampled(NegativeSampler::new(&data.schema, &data.train, log)),
            None => Source::Rows(Feed::new(&network.schema, &data.train, network.engine, seeds.len())),
        };
        Self { data, seeds, ordered_for: None, source }
    }

    /// How many rows of a batch each training row makes.
    pub fn group_size(&self) -> usize {
        match &self.source {
            Source::Rows(_) => 1,
            Source::Sampled(sampler) => sampler.group_size(),
        }
    }

    fn order_for(&mut self, network: &Network, epoch: usize) {
        if self.ordered_for.replace(epoch) == Some(epoch) {
            return;
        }
        let order = |&seed: &u64| order::of_epoch(&self.data.train, &network.settings[0], seed, epoch);
        let orders = self.seeds.iter().map(order).collect();
        match &mut self.source {
            Source::Rows(feed) => feed.reorder(orders),
            Source::Sampled(sampler) => sampler.orders = orders,
        }
    }

    /// Hands one step's batch to the kernels.
    pub fn listed(&mut self, network: &mut Network, step: &Step, train: impl FnOnce(&mut Network, &Batch)) {
        self.order_for(network, step.epoch);
        let (sampled, mut own_feed);
        let batch = match &mut self.source {
            Source::Rows(feed) => feed.listed(step.rows.clone()),
            Source::Sampled(sampler) => {
                sampled = sampler.rows([(step.number, step.rows.clone())].into_iter(), &self.seeds);
                own_feed = Feed::new(&network.schema, &sampled, network.engine, 1);
                own_feed.listed(0..sampled.len())
            }
        };
        match network.settings[0].steps_each() {
            true => batch.number_entries(),
            false => batch.number_features(network.schema.feature_count),
        }
        train(network, batch);
    }

    /// The batches of `count` steps of one size, from `first` on: `[count · trials, rows, length]`.
    pub fn padded(&mut self, network: &Network, first: &Step, count: usize) -> Padded {
        self.order_for(network, first.epoch);
        let (start, size) = (first.rows.start, first.rows.len());
        match &self.source {
            Source::Rows(feed) => feed.batches(start..start + count * size, count),
            Source::Sampled(sampler) => {
                let ranges = (0..count).map(|later| start + later * size..start + (later + 1) * size);
                let sampled = sampler.rows((first.number..).zip(ranges), &self.seeds);
                let feed = Feed::dealt(&network.schema, &sampled, network.engine, count * self.seeds.len());
                feed.batches(0..size * sampler.group_size(), 1)
            }
        }
    }
}
