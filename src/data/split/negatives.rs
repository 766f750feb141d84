//! Making negative examples for a log that holds only positive ones.

use anyhow::Result;
use hashbrown::{HashMap, HashSet};
use itertools::Itertools;

use super::assign::{SPLIT_TITLES, assign};
use super::examples::Examples;
use super::folds::Method;
use super::item_columns::item_columns;
use super::table::split_rows;
use crate::data::draws::Draws;

use crate::data::read::join::SideTable;
use crate::data::read::load::LoadedTable;
use crate::data::spec::{DataSpec, NegativeSpec, Scheme};

/// An example: its row, and the row of its item.
type Pair = (u32, u32);

/// Splits the log and samples its negatives. Adds to the table's notes.
pub fn split_with_negatives(
    table: &mut LoadedTable,
    data: &DataSpec,
    spec: &NegativeSpec,
    sides: &[SideTable],
) -> Result<[Examples; 3]> {
    let mut sampler = Sampler {
        users: table.columns[&spec.user.0].category_codes()?,
        items: table.columns[&spec.item.0].category_codes()?,
        count: spec.count as usize,
        seed: data.split_seed.unwrap_or(0),
        unpaired: 0,
    };
    let all_rows = (0..table.rows() as u32).collect_vec();
    let splits: [Vec<Pair>; 3] = if spec.scheme == Scheme::NfmPaper {
        table.notes.push(
            "Negatives were sampled as in the NFM paper: from the whole log, before the split. That leaks labels, \
             so the scores are too good."
                .to_owned(),
        );
        let all = sampler.sample(&all_rows, &all_rows, "all");
        let class = |index: u32| usize::from(all[index as usize].0 == all[index as usize].1);
        let splits = assign(data, [all.len(), 0, 0], Method::Random(&class))?;
        splits.map(|indices| indices.iter().map(|&index| all[index as usize]).collect())
    } else {
        let rows = split_rows(table, data, &|_| 0)?;
        // Training must not depend on held-out rows, and a held-out negative must not be a known positive.
        let known = [&rows[0], &all_rows, &all_rows];
        [0, 1, 2].map(|split| sampler.sample(&rows[split], known[split], SPLIT_TITLES[split]))
    };
    if sampler.unpaired > 0 {
        let count = sampler.unpaired;
        table.notes.push(format!(
            "{count} rows have no negatives, because their user has every item of their split."
        ));
    }
    let training = splits[0].iter().map(|&(row, _)| row).dedup().collect_vec();
    let item_columns = item_columns(table, spec, sides, &sampler.items, &training)?;
    Ok(splits.map(|pairs| {
        let (rows, item_rows) = pairs.into_iter().unzip();
        Examples { rows, item_rows: Some(item_rows), item_columns: item_columns.clone() }
    }))
}

struct Sampler {
    /// For each row.
    users: Vec<u32>,
    items: Vec<u32>,
    count: usize,
    seed: u64,
    /// How many rows got no negatives.
    unpaired: usize,
}

impl Sampler {
    /// Each row, and after it its negatives. An item is drawn uniformly from those that `rows` have, and that the
    /// row's user does not have in `known`.
    fn sample(&mut self, rows: &[u32], known: &[u32], purpose: &str) -> Vec<Pair> {
        let user = |row: u32| self.users[row as usize];
        let item = |row: u32| self.items[row as usize];
        let pool = rows.iter().copied().unique_by(|&row| item(row)).collect_vec();
        let pooled: HashSet<u32> = pool.iter().map(|&row| item(row)).collect();
        let positives: HashSet<Pair> = known
            .iter()
            .map(|&row| (user(row), item(row)))
            .filter(|(_, item)| pooled.contains(item))
            .collect();
        let is_unused = |user: u32, other: u32| !positives.contains(&(user, item(other)));
        // Drawing until an item is unused would take long for a user who has most of them.
        let heavy_users = positives
            .iter()
            .map(|&(user, _)| user)
            .counts()
            .into_iter()
            .filter(|(_, used)| 2 * used > pool.len());
        let own_pools: HashMap<u32, Vec<u32>> = heavy_users
            .map(|(user, _)| (user, pool.iter().copied().filter(|&other| is_unused(user, other)).collect()))
            .collect();

        let mut draws = Draws::new(self.seed, purpose);
        let mut examples = Vec::new();
        for &row in rows {
            examples.push((row, row));
            let pool = own_pools.get(&user(row)).unwrap_or(&pool);
            if pool.is_empty() {
                self.unpaired += 1;
                continue;
            }
            let drawn = std::iter::repeat_with(|| pool[draws.below(pool.len())]);
            let unused = drawn.filter(|&other| is_unused(user(row), other));
            examples.extend(unused.take(self.count).map(|other| (row, other)));
        }
        examples
    }
}
