//! One model's scores for contexts with items. A context is a row without its item.

use itertools::Itertools;

use crate::data::{Log, RowPair, Rows, Schema};
use crate::ops::floats::Shared;
use crate::ops::{Factored, Graph, Input, ItemHalves, Store};
use crate::train::feed::{Engine, Feed};
use crate::train::network::KERNEL_EVALUATION_ROWS;

/// The most scores that a core holds at once, unless one context has more.
const SCORES_AT_ONCE: usize = 1 << 21;
/// Enough that a matrix product reuses each item, and few enough that it is not split again.
const MOST_CONTEXTS: usize = 192;

/// How many contexts to score at once.
pub(super) fn block_size(log: &Log) -> usize {
    (SCORES_AT_ONCE / log.items.len()).clamp(1, MOST_CONTEXTS)
}

pub struct Scorer<'a> {
    graph: &'a Graph,
    /// Of one trial, on the CPU.
    store: &'a Store,
    schema: &'a Schema,
    log: &'a Log,
    is_item: Vec<bool>,
    factored: Option<(Factored<'a>, ItemHalves)>,
}

impl<'a> Scorer<'a> {
    pub fn new(graph: &'a Graph, store: &'a Store, schema: &'a Schema, log: &'a Log) -> Self {
        let mut scorer = Self { graph, store, schema, log, is_item: schema.item_mask(), factored: None };
        scorer.factored = Factored::new(graph, store).map(|factored| {
            let items = (0..log.items.len() as u32).map(|item| [None, Some(item)]).collect_vec();
            let items = factored.items(&scorer.halves(&factored, &log.items, &items));
            (factored, items)
        });
        scorer
    }

    fn for_each_batch(&self, contexts: &Rows, pairs: &[RowPair], mut visit: impl FnMut(Input)) {
        for pairs in pairs.chunks(KERNEL_EVALUATION_ROWS) {
            let rows = Rows::merged([contexts, &self.log.items], &self.is_item, pairs);
            visit(Feed::new(self.schema, &rows, Engine::Kernels, 1).batch(0..pairs.len()));
        }
    }

    fn halves(&self, factored: &Factored, contexts: &Rows, pairs: &[RowPair]) -> Vec<f32> {
        let mut halves = Vec::new();
        self.for_each_batch(contexts, pairs, |input| {
            let Input::Listed(batch) = input else { unreachable!("kernels take listed rows") };
            factored.push_halves(batch, &mut halves);
        });
        halves
    }

    /// Of each pair of a context's row and an item.
    pub fn of_pairs(&self, contexts: &Rows, pairs: &[RowPair]) -> Vec<f32> {
        let mut scores = Vec::with_capacity(pairs.len());
        self.for_each_batch(contexts, pairs, |input| {
            scores.extend_from_slice(&Shared::new(&self.graph.evaluate(self.store, input).scores));
        });
        scores
    }

    /// Gives `scores` a row for each chosen context, with a column for each item. Returns for each row a number that
    /// its scores lack, since it would only blur their order.
    pub fn of_all_items(&self, contexts: &Rows, chosen: &[u32], scores: &mut Vec<f32>) -> Vec<f32> {
        let items = self.log.items.len();
        scores.resize(chosen.len() * items, 0.0);
        let Some((factored, item_halves)) = &self.factored else {
            for (&row, scores) in chosen.iter().zip(scores.chunks_mut(items)) {
                let pairs = (0..items as u32).map(|item| [Some(row), Some(item)]).collect_vec();
                scores.copy_from_slice(&self.of_pairs(contexts, &pairs));
            }
            return vec![0.0; chosen.len()];
        };
        let halves =
            self.halves(factored, contexts, &chosen.iter().map(|&row| [Some(row), None]).collect_vec());
        factored.score(&halves, item_halves, scores);
        factored.offsets(&halves)
    }
}
