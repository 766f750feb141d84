//! Ranking held-out items. A query is a user in one context, and has one list.

use std::hash::{Hash, Hasher};

use itertools::Itertools;

use super::metrics::Placing;
use super::scorer::{Scorer, block_size};
use crate::data::{CandidateSampler, Dataset, Histories, Log, Rows};
use crate::ops::system;
use crate::train::blend::add_scores;

pub struct Queries<'a> {
    rows: &'a Rows,
    log: &'a Log,
    split: usize,
    /// The items that are no rivals of a user's held-out ones.
    had: Histories,
    /// Each query's rows.
    queries: Vec<Vec<u32>>,
}

impl<'a> Queries<'a> {
    /// Of a whole split.
    pub fn new(data: &'a Dataset, log: &'a Log, split: usize) -> Self {
        Self::of_some(data, log, split, data.split(split).indices())
    }

    /// `chosen` are rows of the split, ascending.
    pub fn of_some(data: &'a Dataset, log: &'a Log, split: usize, chosen: Vec<u32>) -> Self {
        let (rows, is_item) = (data.split(split), data.schema.item_mask());
        if log.facts.candidates.is_some() {
            return Self {
                rows,
                log,
                split,
                had: log.whole_histories(),
                queries: chosen.into_iter().map(|row| vec![row]).collect(),
            };
        }
        let key = |&row: &u32| {
            let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
            let context = rows
                .entries(row as usize)
                .filter(|&entry| rows.field(entry).is_some_and(|field| !is_item[usize::from(field)]));
            context.for_each(|entry| (rows.features[entry], rows.value(entry).to_bits()).hash(&mut hasher));
            (log.interactions[split][row as usize].user, hasher.finish())
        };
        let keyed = chosen.into_iter().map(|row| (key(&row), row)).sorted_unstable().collect_vec();
        let queries =
            keyed.chunk_by(|a, b| a.0 == b.0).map(|own| own.iter().map(|(_, row)| *row).collect()).collect();
        // Validation knows nothing of the test rows, so their items stay rivals.
        let known = (0..=split).chain([3]).collect_vec();
        Self { rows, log, split, had: log.histories(&known), queries }
    }

    /// Each row's placing under the mean of these models' scores, by row. `None` if a score is not finite.
    pub fn rank(&self, scorers: &[Scorer]) -> Option<Vec<Placing>> {
        self.rank_with_each_added(scorers).pop().flatten()
    }

    /// The same for the first model alone, for the first two, and so on.
    pub fn rank_with_each_added(&self, scorers: &[Scorer]) -> Vec<Option<Vec<Placing>>> {
        let blocks = self.queries.chunks(block_size(self.log));
        let mut placed = vec![Vec::new(); blocks.len()];
        system::for_each_block(blocks.zip(&mut placed), |(block, placed)| {
            system::prepare();
            let mut sums = Vec::new();
            for scorer in scorers {
                let scores = self.score(scorer, block);
                if sums.is_empty() {
                    sums = scores
                } else {
                    add_scores(&mut sums, &scores, 1.0, None)
                }
                placed.push(self.index(block, &sums));
            }
        });
        let gather = |count: usize| {
            let blocks: Vec<_> = placed.iter_mut().map(|block| block[count].take()).collect::<Option<_>>()?;
            Some(by_row(blocks.concat()))
        };
        (0..scorers.len()).map(gather).collect()
    }

    /// From a score for each row, each followed by those of its sampled candidates.
    pub fn rank_given(&self, scores: &[f32]) -> Option<Vec<Placing>> {
        self.index(&self.queries, scores).map(by_row)
    }

    fn sampler(&self) -> Option<CandidateSampler<'_>> {
        let count = self.log.facts.candidates? as usize;
        Some(CandidateSampler {
            histories: &self.had,
            items: self.log.items.len(),
            count,
            seed: self.log.facts.seed,
        })
    }

    fn score(&self, scorer: &Scorer, block: &[Vec<u32>]) -> Vec<f32> {
        let firsts = block.iter().map(|rows| rows[0]).collect_vec();
        let Some(sampler) = self.sampler() else {
            let mut scores = Vec::new();
            scorer.of_all_items(self.rows, &firsts, &mut scores);
            return scores;
        };
        let pairs = |row: u32| {
            let own = self.log.interactions[self.split][row as usize];
            let items = [own.item].into_iter().chain(sampler.draw(self.split, row as usize, own.user));
            items.map(move |item| [Some(row), Some(item)])
        };
        scorer.of_pairs(self.rows, &firsts.into_iter().flat_map(pairs).collect_vec())
    }

    fn index(&self, block: &[Vec<u32>], mut scores: &[f32]) -> Option<Vec<(u32, Placing)>> {
        let (interactions, items) = (&self.log.interactions[self.split], self.log.items.len());
        let mut placings = Vec::new();
        for rows in block {
            let user = interactions[rows[0] as usize].user;
            let had = self.had.of_user(user);
            let sampled = self.log.facts.candidates.map(|count| (count as usize).min(items - had.len()));
            let list = scores.split_off(..sampled.map_or(items, |count| 1 + count))?;
            let not_rivals = if sampled.is_some() {
                vec![list[0]]
            } else {
                had.iter().map(|&item| list[item as usize]).collect()
            };
            for &row in rows {
                let item = interactions[row as usize].item;
                let own = list[if sampled.is_some() { 0 } else { item as usize }];
                let ([above, tied], [above_had, tied_had]) =
                    (standing(own, list)?, standing(own, &not_rivals)?);
                placings.push((
                    row,
                    Placing { user, query: rows[0], item, above: above - above_had, tied: tied - tied_had },
                ));
            }
        }
        Some(placings)
    }
}

fn by_row(placings: Vec<(u32, Placing)>) -> Vec<Placing> {
    placings.into_iter().sorted_unstable_by_key(|(row, _)| *row).map(|(_, placing)| placing).collect()
}

/// How many of the scores are above `own`, and how many equal it. `None` if any cannot be compared.
fn standing(own: f32, scores: &[f32]) -> Option<[u32; 2]> {
    let (mut above, mut tied, mut below) = (0u32, 0u32, 0u32);
    vectorized!(|_simd| for &score in scores {
        above += u32::from(score > own);
        tied += u32::from(score == own);
        below += u32::from(score < own);
    });
    (own.is_finite() && (above + tied + below) as usize == scores.len()).then_some([above, tied])
}
