//! HR, NDCG, recall and MRR. Where scores tie, each is its mean over all orders of the tied items.

use bytemuck::{Pod, Zeroable};
use itertools::{Itertools, iproduct};

use crate::train::metric::{ListMetric, Metric, Scores};

/// The values of K that records and learning curves have, beside the monitor's.
pub const CUTOFFS: [u32; 6] = [1, 5, 10, 20, 50, 100];

/// Where a held-out row's item stands among the items that its user has not had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Placing {
    pub user: u32,
    /// Rows of one query share one list.
    pub query: u32,
    pub item: u32,
    /// How many of those items score higher, and how many the same.
    pub above: u32,
    pub tied: u32,
}

/// Places of a list that hold `relevant` held-out items, in any order.
struct Tie {
    /// How many places come before it.
    start: usize,
    size: usize,
    relevant: usize,
}

/// Each user's lists, with the index of one of the user's placings.
fn lists(placings: &[Placing]) -> Vec<(usize, Vec<Vec<Tie>>)> {
    let key = |&row: &usize| {
        let Placing { user, query, item, above, tied } = placings[row];
        (user, query, above, tied, item)
    };
    let rows =
        (0..placings.len()).sorted_unstable_by_key(key).dedup_by(|a, b| key(a) == key(b)).collect_vec();
    let list = |rows: &[usize]| {
        let mut earlier = 0;
        let alike = rows.iter().map(|&row| (placings[row].above as usize, placings[row].tied as usize));
        let tie = |(relevant, (above, tied)): (usize, (usize, usize))| {
            earlier += relevant;
            Tie { start: above + earlier - relevant, size: tied + relevant, relevant }
        };
        alike.dedup_with_count().map(tie).collect()
    };
    let of_user = |rows: &[usize]| {
        let queries = rows.chunk_by(|&a, &b| placings[a].query == placings[b].query);
        (rows.iter().copied().min().unwrap_or(0), queries.map(list).collect())
    };
    rows.chunk_by(|&a, &b| placings[a].user == placings[b].user).map(of_user).collect()
}

fn of_list(list: &[Tie], metric: ListMetric, cutoff: usize) -> f64 {
    let places = |tie: &Tie| tie.start..cutoff.min(tie.start + tie.size);
    let relevant: usize = list.iter().map(|tie| tie.relevant).sum();
    // The expected sum of `worth` over the places of all held-out items.
    let of_all = |worth: &dyn Fn(usize) -> f64| -> f64 {
        list.iter()
            .flat_map(|tie| {
                places(tie).map(move |place| worth(place) * tie.relevant as f64 / tie.size as f64)
            })
            .fold(0.0, |sum, own| sum + own)
    };
    // The expected `worth` of the first one's place.
    let of_first = |worth: &dyn Fn(usize) -> f64| {
        let (tie, mut none_yet, mut expected) = (&list[0], 1.0, 0.0);
        for place in places(tie) {
            let here = none_yet * tie.relevant as f64 / (tie.start + tie.size - place) as f64;
            expected += here * worth(place);
            none_yet -= here;
        }
        expected
    };
    let discount = |place: usize| 1.0 / (place as f64 + 2.0).log2();
    match metric {
        ListMetric::Ndcg => of_all(&discount) / (0..relevant.min(cutoff)).map(discount).sum::<f64>(),
        ListMetric::Recall => of_all(&|_| 1.0) / relevant as f64,
        ListMetric::Hr => of_first(&|_| 1.0),
        ListMetric::Mrr => of_first(&|place| 1.0 / (place as f64 + 1.0)),
    }
}

fn of_user(lists: &[Vec<Tie>], metric: ListMetric, cutoff: u32) -> f64 {
    lists.iter().map(|list| of_list(list, metric, cutoff as usize)).sum::<f64>() / lists.len() as f64
}

/// For each user, the index of their first placing, and their mean over their queries.
pub fn by_user(placings: &[Placing], metric: ListMetric, cutoff: u32) -> Vec<(usize, f64)> {
    lists(placings).iter().map(|(row, lists)| (*row, of_user(lists, metric, cutoff))).collect()
}

/// `None` without users.
pub fn mean_over_users(users: &[(usize, f64)]) -> Option<f64> {
    (!users.is_empty()).then(|| users.iter().map(|(_, value)| value).sum::<f64>() / users.len() as f64)
}

/// Each metric's mean over users, at the [`CUTOFFS`] and the monitor's.
pub fn evaluate(placings: &[Placing], monitor: Metric) -> Scores {
    let users = lists(placings);
    let mean = |(metric, cutoff)| {
        let values = users.iter().map(|(row, lists)| (*row, of_user(lists, metric, cutoff))).collect_vec();
        Some((Metric::Top(metric, cutoff), mean_over_users(&values)?))
    };
    iproduct!(ListMetric::ALL, CUTOFFS.into_iter().chain(monitor.cutoff()).unique())
        .filter_map(mean)
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// From the definitions, for one order of a list that says which items are held out.
    fn plain(list: &[bool], metric: ListMetric, cutoff: usize) -> f64 {
        let ranks = (1..=cutoff.min(list.len())).filter(|rank| list[rank - 1]).collect_vec();
        let held_out = list.iter().filter(|own| **own).count();
        let gain = |rank: usize| 1.0 / (rank as f64 + 1.0).log2();
        match metric {
            ListMetric::Hr => f64::from(!ranks.is_empty()),
            ListMetric::Recall => ranks.len() as f64 / held_out as f64,
            ListMetric::Mrr => ranks.first().map_or(0.0, |&rank| 1.0 / rank as f64),
            ListMetric::Ndcg => {
                ranks.into_iter().map(gain).sum::<f64>() / (1..=held_out.min(cutoff)).map(gain).sum::<f64>()
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_metric_is_its_mean_over_every_order_that_the_scores_allow(scores in prop::collection::vec(0..3u8, 2..7), held_out in 1..4usize, cutoff in 1..8u32) {
            let held_out = held_out.min(scores.len());
            let count = |is_counted: &dyn Fn(u8) -> bool| scores[held_out..].iter().filter(|&&score| is_counted(score)).count() as u32;
            let placing = |item: usize| Placing { item: item as u32, above: count(&|score| score > scores[item]), tied: count(&|score| score == scores[item]), ..Placing::default() };
            let placings = (0..held_out).map(placing).collect_vec();
            let orders = (0..scores.len()).permutations(scores.len()).filter(|order| order.is_sorted_by_key(|&item| 9 - scores[item]));
            let lists = orders.map(|order| order.iter().map(|&item| item < held_out).collect_vec()).collect_vec();
            for metric in ListMetric::ALL {
                let expected = lists.iter().map(|list| plain(list, metric, cutoff as usize)).sum::<f64>() / lists.len() as f64;
                prop_assert!((by_user(&placings, metric, cutoff)[0].1 - expected).abs() < 1e-12, "{:?}", metric);
            }
        }
    }

    #[test]
    fn a_user_counts_once_however_many_queries_they_have() {
        let placing = |user, query, above| Placing { user, query, above, ..Placing::default() };
        let scores = evaluate(
            &[placing(0, 0, 0), placing(1, 1, 50), placing(0, 2, 0), placing(0, 3, 50), placing(0, 4, 0)],
            Metric::RANKING,
        );
        assert_eq!(scores[&Metric::Top(ListMetric::Hr, 10)], 0.375);
    }
}
