//! Dividing rows among training, validation and test.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::folds::Method;
use crate::data::draws::{Draws, spread};
use crate::data::spec::{DataSpec, Holdout, Task};

/// Row numbers, ascending within each split.
pub type Splits = [Vec<u32>; 3];

pub const SPLIT_TITLES: [&str; 3] = ["training", "validation", "test"];

/// Negative, positive and unlabelled.
const CLASSES: usize = 3;

/// Without held-out rows, this many training rows stand in for them.
const STAND_INS: usize = 1000;
/// Where each fold tests, one in this many of the other rows validates.
const VALIDATION_PARTS: usize = 10;

/// A row's class for [`Method::Random`], from its label after thresholding.
pub fn class_of(label: f32, task: Task) -> usize {
    match task {
        Task::Regression => 0,
        Task::Binary if label.is_nan() => 2,
        Task::Binary => label as usize,
    }
}

/// `counts` has the rows of the files given for each split, which are numbered in that order.
pub fn assign(data: &DataSpec, counts: [usize; 3], method: Method) -> Result<Splits> {
    let total: usize = counts.iter().sum();
    ensure!(u32::try_from(total).is_ok(), "the data has {total} rows, and the limit is {}", u32::MAX);
    let all = || (0..total as u32).collect_vec();
    let (seed, folds) = (data.split_seed.unwrap_or(0), data.fold_count());
    ensure!(total >= 3 * folds || folds == 1, "{total} rows are too few for {folds} folds");
    let mut splits = match data.holdout {
        Holdout::Nothing => {
            let stand_ins = spread(total, STAND_INS).map(|row| row as u32).collect_vec();
            [all(), stand_ins.clone(), stand_ins]
        }
        Holdout::Fold { .. } if let Method::Last { user, time } = method => last_of_each(all(), user, time),
        Holdout::Fold { .. } if data.folds.is_none() => by_shares(data, counts, &method)?,
        Holdout::Fold { fold, .. } if data.rotates_test() => {
            let (test, rest) = method.hold_out(&all(), fold, folds, seed);
            let (valid, train) =
                method.hold_out(&rest, 0, VALIDATION_PARTS, seed.wrapping_add(1 + fold as u64));
            [train, valid, test]
        }
        Holdout::Fold { fold, .. } => {
            let [train, valid, test] = by_shares(data, counts, &method)?;
            let (valid, train) = method.hold_out(&[train, valid].concat(), fold, folds, seed);
            [train, valid, test]
        }
    };
    if let Holdout::Fold { train_share: share @ ..1.0, .. } = data.holdout {
        splits[0] = method.thinned(&splits[0], share, seed);
    }
    for (rows, title) in splits.iter().zip(SPLIT_TITLES) {
        let cause = if data.split_last.is_some() {
            "no user has three rows"
        } else {
            "the column that splits them has too few distinct values"
        };
        ensure!(!rows.is_empty(), "the {title} split has no rows, because {cause}");
    }
    Ok(splits)
}

/// The row that the test rows are counted from: the first of their own files, if they have some.
pub fn first_test_row([train, valid, test]: [usize; 3]) -> usize {
    if test > 0 { train + valid } else { 0 }
}

/// Rows of one time keep the files' order. A user's first row always trains.
fn last_of_each(mut rows: Vec<u32>, user: &dyn Fn(u32) -> u32, time: &dyn Fn(u32) -> f64) -> Splits {
    rows.sort_by(|&a, &b| user(a).cmp(&user(b)).then(time(a).total_cmp(&time(b))));
    let mut splits = Splits::default();
    for own in rows.chunk_by(|&a, &b| user(a) == user(b)) {
        let mut latest_first = own[1..].iter().rev();
        splits[2].extend(latest_first.next());
        splits[1].extend(latest_first.next());
        splits[0].extend(latest_first.chain(&own[..1]));
    }
    splits.iter_mut().for_each(|rows| rows.sort_unstable());
    splits
}

fn by_shares(data: &DataSpec, counts: [usize; 3], method: &Method) -> Result<Splits> {
    let [first, second, third] = counts.map(|count| count as u32);
    let shares = match (&data.split, data.is_unsplit()) {
        (Some(shares), _) => [shares[1], shares[2]],
        (None, true) => [0.1, 0.1],
        (None, false) if data.train.is_some() && data.valid.is_none() => {
            [data.valid_share.unwrap_or(0.1), 0.0]
        }
        (None, false) => [0.0, 0.0],
    };
    let size =
        |share: f64| if share > 0.0 { ((share * counts[0] as f64).round() as usize).max(1) } else { 0 };
    let [valid, test] = shares.map(size);
    ensure!(valid + test < counts[0], "{} rows are too few to split", counts[0]);
    let sizes = [counts[0] - valid - test, valid, test];
    let mut splits = match *method {
        Method::Random(class) => at_random(first, sizes, class, data.split_seed.unwrap_or(0)),
        Method::Ordered(key) | Method::Last { time: key, .. } => in_order(first, sizes, key),
    };
    splits[1].extend(first..first + second);
    splits[2].extend(first + second..first + second + third);
    Ok(splits)
}

/// Each row goes to a split in proportion to the room that its class has left there, which gives exact sizes.
fn at_random(rows: u32, sizes: [usize; 3], class: &dyn Fn(u32) -> usize, seed: u64) -> Splits {
    let mut class_sizes = [0; CLASSES];
    (0..rows).for_each(|row| class_sizes[class(row)] += 1);
    let mut rooms = apportion(class_sizes, sizes);
    let mut draws = Draws::new(seed, "split");
    let mut splits = sizes.map(Vec::with_capacity);
    for row in 0..rows {
        let room = &mut rooms[class(row)];
        let drawn = draws.below(room.iter().sum());
        let split = usize::from(drawn >= room[0]) + usize::from(drawn >= room[0] + room[1]);
        room[split] -= 1;
        splits[split].push(row);
    }
    splits
}

/// Each class's rows in each split. A class with enough rows is in all, and the largest takes what rounding leaves.
fn apportion(class_sizes: [usize; CLASSES], sizes: [usize; 3]) -> [[usize; 3]; CLASSES] {
    let total: usize = sizes.iter().sum();
    let mut rooms = [[0; 3]; CLASSES];
    let mut left = sizes;
    for (rank, class) in (0..CLASSES).sorted_by_key(|&class| class_sizes[class]).enumerate() {
        let mut training = class_sizes[class];
        for split in [1, 2].into_iter().filter(|&split| sizes[split] > 0) {
            let share = (class_sizes[class] * sizes[split] + total / 2) / total;
            let wanted = if rank + 1 == CLASSES { left[split] } else { share };
            let given = wanted.max(1).min(training.saturating_sub(1));
            rooms[class][split] = given;
            left[split] = left[split].saturating_sub(given);
            training -= given;
        }
        rooms[class][0] = training;
    }
    rooms
}

fn in_order(rows: u32, sizes: [usize; 3], key: &dyn Fn(u32) -> f64) -> Splits {
    let mut keys: Vec<f64> = (0..rows).map(key).collect();
    keys.sort_unstable_by(f64::total_cmp);
    // The change of key that is nearest to `wanted`, and that leaves rows on both sides below `end`.
    let cut = |wanted: usize, end: usize| {
        let tied = keys[wanted.min(end.saturating_sub(1))];
        let changes = [keys.partition_point(|&key| key < tied), keys.partition_point(|&key| key <= tied)];
        changes
            .into_iter()
            .filter(|&at| 0 < at && at < end)
            .min_by_key(|at| at.abs_diff(wanted))
            .unwrap_or(end)
    };
    let test_start = if sizes[2] == 0 { keys.len() } else { cut(sizes[0] + sizes[1], keys.len()) };
    let firsts = [cut(sizes[0], test_start), test_start].map(|at| keys.get(at).copied());
    let mut splits = Splits::default();
    for row in 0..rows {
        splits[firsts.iter().flatten().filter(|&&first| key(row) >= first).count()].push(row);
    }
    splits
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::data::spec::Paths;

    fn whole(seed: u64) -> DataSpec {
        DataSpec { path: Some(Paths::One("log".into())), split_seed: Some(seed), ..DataSpec::default() }
    }

    #[test]
    fn a_random_split_has_exact_sizes_and_follows_its_seed() {
        let split = |seed| assign(&whole(seed), [1000, 0, 0], Method::Random(&|_| 0)).unwrap();
        assert_eq!(split(1).map(|rows| rows.len()), [800, 100, 100]);
        assert_eq!(split(1), split(1));
        assert_ne!(split(1), split(2));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_class_has_its_share_of_each_split(positives in 3..500u32, seed in 0..100u64) {
            let class = |row: u32| usize::from(row < positives);
            let splits = assign(&whole(seed), [1000, 0, 0], Method::Random(&class)).unwrap();
            for rows in &splits[1..] {
                let found = rows.iter().filter(|&&row| row < positives).count();
                prop_assert_eq!(rows.len(), 100);
                prop_assert!(found >= 1 && found.abs_diff(positives as usize / 10) <= 1);
            }
        }

        #[test]
        fn folds_hold_each_row_out_once_and_keep_groups_whole(
            keys in prop::collection::vec(0..30u8, 100..150),
            is_grouped: bool,
            has_test: bool,
        ) {
            let key = |row: u32| f64::from(keys[row as usize]);
            let fold = |fold| {
                let split = has_test.then(|| vec![0.6, 0.2, 0.2]);
                let data = DataSpec { folds: Some(4), holdout: Holdout::of_fold(fold), split, ..whole(0) };
                let method = if is_grouped { Method::Ordered(&key) } else { Method::Random(&|_| 0) };
                assign(&data, [keys.len(), 0, 0], method).unwrap()
            };
            let folds = [0, 1, 2, 3].map(fold);
            let is_every_row = |rows: Vec<u32>| rows.into_iter().sorted().eq(0..keys.len() as u32);
            let mut held_out = folds.iter().flat_map(|splits| splits[2 - usize::from(has_test)].clone()).collect_vec();
            if has_test {
                prop_assert!(folds.iter().map(|splits| &splits[2]).all_equal());
                held_out.extend(&folds[0][2]);
            }
            prop_assert!(is_every_row(held_out));
            for splits in &folds {
                prop_assert!(is_every_row(splits.concat()));
                let mut groups = splits.iter().flat_map(|rows| rows.iter().map(|&row| keys[row as usize]).unique());
                prop_assert!(!is_grouped || groups.all_unique());
            }
        }

        #[test]
        fn an_ordered_split_never_parts_equal_keys(keys in prop::collection::vec(0..8u8, 40..90)) {
            let key = |row: u32| f64::from(keys[row as usize]);
            let splits = assign(&whole(0), [keys.len(), 0, 0], Method::Ordered(&key)).unwrap();
            prop_assert_eq!(splits.iter().map(Vec::len).sum::<usize>(), keys.len());
            for pair in splits.windows(2) {
                prop_assert!(pair[0].iter().all(|&early| pair[1].iter().all(|&late| key(early) < key(late))));
            }
        }
    }
}
