//! The examples of each split: which rows they are, and the negative ones made for a log of positives.

use anyhow::{Result, ensure};
use hashbrown::HashSet;
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::plan::Plan;
use super::stage::Staged;
use super::{numbers, times};
use crate::data::checks;
use crate::data::spec::{Decimal, NegativeSpec, Scheme};
use crate::data::split::{self, Draws, Method, Splits};

/// An example takes its item, and what describes the item, from one staged row, and the rest from another.
/// Only in a negative example do the two differ.
#[derive(Default)]
pub struct Examples {
    pub rows: Vec<u32>,
    /// `None` without sampling.
    pub item_rows: Option<Vec<u32>>,
    item_columns: Vec<String>,
}

impl Examples {
    pub fn of(rows: Vec<u32>) -> Self {
        Self { rows, ..Self::default() }
    }

    /// The row that gives each example this column.
    pub fn rows_of(&self, column: &str) -> &[u32] {
        self.item_rows
            .as_ref()
            .filter(|_| self.item_columns.iter().any(|name| name == column))
            .unwrap_or(&self.rows)
    }
}

/// Leaves out the rows whose label is NaN, and says how many they were.
pub fn drop_unlabelled(splits: &mut [Examples; 3], labels: &[f32], notes: &mut Vec<String>) -> Result<()> {
    let count = labels.iter().filter(|label| label.is_nan()).count();
    if count == 0 {
        return Ok(());
    }
    notes.push(format!("Rows left out for lack of a label: {count} of {}.", labels.len()));
    for (examples, title) in splits.iter_mut().zip(split::SPLIT_TITLES) {
        examples.rows.retain(|&row| !labels[row as usize].is_nan());
        ensure!(
            !examples.rows.is_empty(),
            "no {title} row has a label; check `label`, and how the rows are split"
        );
    }
    Ok(())
}

/// Splits the rows and samples negatives, as the plan says. Adds to `notes`.
pub fn split(plan: &Plan, staged: &Staged, notes: &mut Vec<String>) -> Result<[Examples; 3]> {
    let Some(spec) = &plan.data.negatives else {
        return Ok(split_rows(plan, staged)?.map(Examples::of));
    };
    let mut sampler = Sampler { spec, staged, seed: plan.data.split_seed.unwrap_or(0), unpaired: 0 };
    let splits: [(Vec<u32>, Vec<u32>); 3] = if spec.scheme == Scheme::NfmPaper {
        notes.push(
            "Negatives were sampled as in the NFM paper: from the whole log, before the split. That leaks labels, \
             so the scores are too good."
                .to_owned(),
        );
        let all = sampler.sample(&(0..staged.counts[0] as u32).collect_vec(), "all");
        let pick = |places: &[u32], part: fn(&(u32, u32)) -> u32| {
            places.iter().map(|&at| part(&all[at as usize])).collect()
        };
        split::assign(&plan.data, [all.len(), 0, 0], Method::Random)?
            .map(|places| (pick(&places, |pair| pair.0), pick(&places, |pair| pair.1)))
    } else {
        let rows = split_rows(plan, staged)?;
        [0, 1, 2].map(|split| sampler.sample(&rows[split], split::SPLIT_TITLES[split]).into_iter().unzip())
    };
    if sampler.unpaired > 0 {
        let count = sampler.unpaired;
        notes.push(format!(
            "{count} rows have no negatives, because their user has every item of their split."
        ));
    }
    let item_columns = item_columns(plan, spec, staged, &splits[0].0);
    let swapped = item_columns.iter().filter(|name| plan.features().any(|(other, _)| other == *name));
    let swapped = swapped.map(|name| format!("`{name}`")).join(", ");
    ensure!(
        !swapped.is_empty(),
        "data.negatives: no feature describes the item, so negatives would equal positives"
    );
    notes.push(format!(
        "Each row is a positive example; its {} negatives differ from it in {swapped}.",
        spec.count
    ));
    Ok(splits.map(|(rows, item_rows)| Examples {
        rows,
        item_rows: Some(item_rows),
        item_columns: item_columns.clone(),
    }))
}

fn split_rows(plan: &Plan, staged: &Staged) -> Result<Splits> {
    let data = &plan.data;
    let Some(name) = data.split_time.as_ref().or(data.split_group.as_ref()).map(|name| name.0.as_str())
    else {
        return split::assign(data, staged.counts, Method::Random);
    };
    let column = staged.column(name, true);
    let cells = column.strings.iter();
    let keys: Vec<f64> = if data.split_group.is_some() {
        cells
            .map(|group| (xxh3_64_with_seed(group.as_bytes(), data.split_seed.unwrap_or(0)) >> 11) as f64)
            .collect()
    } else if let Some(numbers) = cells.map(|cell| numbers::parse(cell, Decimal::Point)).collect()
        && data.date_format.is_none()
    {
        numbers
    } else {
        let read = times::read_all(&column.strings, data.date_format.as_deref(), None);
        let (_, moments) = read.map_err(|(code, cause)| staged.blame(name, code, &cause))?;
        moments.iter().map(|moment| moment.map_or(f64::NAN, |moment| moment.seconds)).collect()
    };
    if let Some(code) = keys.iter().position(|key| key.is_nan()) {
        return Err(staged.blame(
            name,
            code as u32,
            "the time is missing, and data.split_time needs one in every row",
        ));
    }
    split::assign(data, staged.counts, Method::Ordered(&|row| keys[column.codes()[row as usize] as usize]))
}

struct Sampler<'a> {
    spec: &'a NegativeSpec,
    staged: &'a Staged,
    seed: u64,
    /// How many rows got no negatives.
    unpaired: usize,
}

impl Sampler<'_> {
    /// Each row, and after it its negatives, as (row, item's row). An item is drawn uniformly from those
    /// that these rows have, and that the row's user does not have in them.
    fn sample(&mut self, rows: &[u32], purpose: &str) -> Vec<(u32, u32)> {
        let (users, items) =
            (self.staged.column(&self.spec.user.0, true), self.staged.column(&self.spec.item.0, true));
        let (user, item) = (|row: u32| users.codes()[row as usize], |row: u32| items.codes()[row as usize]);
        let pool = rows.iter().copied().unique_by(|&row| item(row)).collect_vec();
        let positives: HashSet<(u32, u32)> = rows.iter().map(|&row| (user(row), item(row))).collect();
        let mut used = vec![0; users.strings.len()];
        positives.iter().for_each(|&(user, _)| used[user as usize] += 1);
        let (mut draws, mut examples) = (Draws::new(self.seed, purpose), Vec::new());
        for &row in rows {
            examples.push((row, row));
            if used[user(row) as usize] == pool.len() {
                self.unpaired += 1;
                continue;
            }
            let drawn = std::iter::repeat_with(|| pool[draws.below(pool.len())]);
            let unused = drawn.filter(|&other| !positives.contains(&(user(row), item(other))));
            examples.extend(unused.take(self.spec.count as usize).map(|other| (row, other)));
        }
        examples
    }
}

/// The item, and the columns that must change with it lest a mismatch give a negative away.
fn item_columns(plan: &Plan, spec: &NegativeSpec, staged: &Staged, training: &[u32]) -> Vec<String> {
    let items = staged.column(&spec.item.0, true);
    let is_decided = |cells: &[u32]| {
        let (mut first, mut repeats, mut changes) = (vec![None; items.strings.len()], 0, 0);
        for &row in training.iter().dedup() {
            let (known, cell) = (&mut first[items.codes()[row as usize] as usize], cells[row as usize]);
            repeats += usize::from(known.is_some());
            changes += usize::from(*known.get_or_insert(cell) != cell);
        }
        repeats >= 10 && changes == 0
    };
    let mut columns = vec![spec.item.0.clone()];
    match (&spec.item_columns, spec.scheme) {
        (Some(given), _) => columns.extend(given.iter().map(|name| name.0.clone())),
        (None, Scheme::NfmPaper) => {}
        (None, Scheme::WithinSplit) => {
            let own = plan.features().filter(|(name, _)| plan.header.contains(name) && **name != spec.user.0);
            let decided =
                own.filter(|(name, kind)| is_decided(staged.column(name, !kind.is_numeric()).codes()));
            columns.extend(decided.map(|(name, _)| name.clone()));
        }
    }
    for side in &plan.sides {
        if columns.contains(&side.on) {
            columns.extend(side.columns.iter().map(|column| column.name.clone()));
        }
    }
    columns.into_iter().unique().collect()
}

/// Notes on examples that two splits have. `columns` are compared, each with whether it holds numbers.
pub fn shared_rows(splits: &[Examples; 3], staged: &Staged, columns: &[(&String, bool)]) -> Vec<String> {
    checks::shared_rows(splits.each_ref().map(|examples| examples.rows.len()), |split, places| {
        let mut hashes = vec![0u64; places.len()];
        for &(name, is_numeric) in columns {
            let (cells, rows) = (staged.column(name, !is_numeric).codes(), splits[split].rows_of(name));
            for (hash, &at) in hashes.iter_mut().zip(places) {
                let mixed = hash.rotate_left(26) ^ u64::from(cells[rows[at] as usize]);
                *hash = mixed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            }
        }
        hashes
    })
}
