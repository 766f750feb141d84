//! The best items for each user, among those that they have not had.

use itertools::Itertools;
use rayon::prelude::*;

use super::scorer::{Scorer, block_size};
use crate::data::{Histories, Log, Users};
use crate::ops::system;
use crate::train::blend::add_scores;
use crate::train::metrics::probability;

/// Scores that are tested against the worst of the best so far in one go.
const SCAN: usize = 64;

#[derive(Clone, Copy)]
pub struct Recommendation {
    pub item: u32,
    pub prediction: f64,
}

pub struct Recommender<'a> {
    /// With their weights.
    models: Vec<(Scorer<'a>, f64)>,
    log: &'a Log,
    had: Histories,
    /// The share of users who have had each item.
    popularity: Vec<f32>,
}

impl<'a> Recommender<'a> {
    pub fn new(models: Vec<(Scorer<'a>, f64)>, log: &'a Log) -> Self {
        let had = log.whole_histories();
        let counts = had.item_counts(log.items.len());
        Self {
            models,
            log,
            had,
            popularity: counts.into_iter().map(|count| count as f32 / log.users.len() as f32).collect(),
        }
    }

    /// Whether the models have learned nothing of this user, who then gets the most popular items.
    pub fn is_unknown(&self, user: Option<u32>) -> bool {
        user.is_none_or(|user| user as usize >= self.log.facts.trained_users)
    }

    /// Each user's list, in order. A few blocks of users are scored at a time, on every core.
    pub fn lists<'b>(
        &'b self,
        users: &'b Users,
        top: usize,
    ) -> impl Iterator<Item = Vec<Recommendation>> + 'b {
        let (count, block) = (users.numbers.len(), block_size(self.log));
        let wave = 16 * rayon::current_num_threads() * block;
        let of_wave = move |first: usize| {
            let rows = (first as u32..count.min(first + wave) as u32).collect_vec();
            let of_block = |buffers: &mut _, rows| self.of_block(users, rows, top, buffers);
            rows.par_chunks(block)
                .with_min_len(4)
                .map_init(Default::default, of_block)
                .flatten_iter()
                .collect::<Vec<_>>()
        };
        (0..count).step_by(wave).flat_map(of_wave)
    }

    fn of_block(
        &self,
        users: &Users,
        rows: &[u32],
        top: usize,
        [sums, scores]: &mut [Vec<f32>; 2],
    ) -> Vec<Vec<Recommendation>> {
        system::prepare();
        let contexts = users.rows.as_ref().unwrap_or(&self.log.users);
        let mut offsets = Vec::new();
        if let [(only, _)] = &self.models[..] {
            offsets = only.of_all_items(contexts, rows, sums);
        } else {
            sums.clear();
            for (scorer, weight) in &self.models {
                add_scores(&mut offsets, &scorer.of_all_items(contexts, rows, scores), *weight, None);
                add_scores(sums, scores, *weight, None);
            }
        }
        let list = |(&row, scores, offset): (&u32, &mut [f32], f32)| {
            let user = users.numbers[row as usize];
            let is_unknown = self.is_unknown(user);
            if is_unknown {
                scores.copy_from_slice(&self.popularity);
            }
            user.iter()
                .flat_map(|&user| self.had.of_user(user))
                .for_each(|&item| scores[item as usize] = f32::NEG_INFINITY);
            let prediction = |score: f32| if is_unknown { score.into() } else { probability(score + offset) };
            best(scores, top)
                .into_iter()
                .map(|(item, score)| Recommendation { item, prediction: prediction(score) })
                .collect()
        };
        itertools::izip!(rows, sums.chunks_mut(self.log.items.len()), offsets).map(list).collect()
    }
}

/// The `top` highest scores above −∞, with their indices. In a tie, the earlier comes first.
fn best(scores: &[f32], top: usize) -> Vec<(u32, f32)> {
    let mut kept = Vec::new();
    let mut least = f32::NEG_INFINITY;
    let cut = |kept: &mut Vec<(u32, f32)>| {
        kept.sort_by(|a, b| b.1.total_cmp(&a.1));
        kept.truncate(top);
    };
    vectorized!(|_simd| for (first, part) in (0..).step_by(SCAN).zip(scores.chunks(SCAN)) {
        if part.iter().fold(false, |any, &score| any | (score > least)) {
            for (item, &score) in (first..).zip(part) {
                if score > least {
                    kept.push((item, score));
                    if kept.len() / 2 >= top {
                        cut(&mut kept);
                        least = kept[top - 1].1;
                    }
                }
            }
        }
    });
    cut(&mut kept);
    kept
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_best_are_the_head_of_a_stable_sort(scores in prop::collection::vec(0..40u8, 0..300), top in 1..50usize) {
            let scores = scores.iter().map(|&score| f32::from(score).ln()).collect_vec();
            let sorted = (0..).zip(scores.iter().copied()).filter(|(_, score)| score.is_finite()).sorted_by(|a, b| b.1.total_cmp(&a.1));
            prop_assert_eq!(best(&scores, top), sorted.take(top).collect_vec());
        }
    }
}
