//! Splitting a log for a ranking task, and numbering its users and items.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::assign::SPLIT_TITLES;
use super::examples::Examples;
use super::interactions::{CandidateSampler, Histories, Interaction};
use super::item_columns::item_columns;
use super::table::{ordering, split_rows};
use crate::data::read::column::CodedColumn;
use crate::data::read::dictionary::Strings;
use crate::data::read::join::SideTable;
use crate::data::read::load::LoadedTable;
use crate::data::spec::{DataSpec, Holdout, NegativeSpec};
use crate::text::counted;

/// The positive rows of each split. Negatives are drawn later.
pub fn split_log(
    table: &LoadedTable,
    data: &DataSpec,
    spec: &NegativeSpec,
    sides: &[SideTable],
) -> Result<[Examples; 3]> {
    for column in [&spec.user, &spec.item].map(|name| &table.columns[&name.0]) {
        if let Some(blank) = column.blanks().into_iter().position(|is_blank| is_blank) {
            return Err(column.blame_value(blank, "is no id; remove the rows that lack a user or an item"));
        }
    }
    let splits = split_rows(table, data, &|_| 0)?;
    let items = table.columns[&spec.item.0].category_codes()?;
    let item_columns = item_columns(table, spec, sides, &items, &splits[0])?;
    Ok(splits.map(|rows| Examples {
        item_rows: Some(rows.clone()),
        rows,
        item_columns: item_columns.clone(),
    }))
}

/// The users or the items of a log.
pub struct Numbering {
    pub names: Strings,
    /// How many have a training row. They come first.
    pub trained: usize,
    /// For each, the row that describes it.
    pub rows: Vec<u32>,
    of_rows: Vec<u32>,
}

impl Numbering {
    fn new(column: &CodedColumn, training: &[u32]) -> Result<Self> {
        let categories = column.categories()?;
        let codes = column.per_row(&categories.of_value);
        let mut numbers = vec![None; categories.names.len()];
        let mut rows = Vec::new();
        let mut trained = 0;
        for (index, row) in training.iter().copied().chain(0..codes.len() as u32).enumerate() {
            numbers[codes[row as usize] as usize].get_or_insert_with(|| {
                trained += usize::from(index < training.len());
                rows.push(row);
                rows.len() as u32 - 1
            });
        }
        let names = rows.iter().map(|&row| categories.names.get(codes[row as usize])).collect();
        let of_rows = codes.iter().filter_map(|&code| numbers[code as usize]).collect();
        Ok(Self { names, trained, rows, of_rows })
    }
}

pub struct NumberedLog {
    /// Each is described by their latest row.
    pub users: Numbering,
    pub items: Numbering,
    /// Of the three splits, and then of the rows that `train_share` leaves out.
    pub interactions: [Vec<Interaction>; 4],
}

impl NumberedLog {
    pub fn new(
        table: &LoadedTable,
        data: &DataSpec,
        spec: &NegativeSpec,
        splits: &[Examples; 3],
    ) -> Result<Self> {
        let mut users = Numbering::new(&table.columns[&spec.user.0], &splits[0].rows)?;
        let items = Numbering::new(&table.columns[&spec.item.0], &splits[0].rows)?;
        ensure!(
            items.trained > 1,
            "the training rows have only one `{}`, so there is nothing to rank",
            spec.item
        );
        let time = ordering(table, data)?.filter(|_| data.split_group.is_none());
        for (row, &user) in (0..).zip(&users.of_rows) {
            let latest = &mut users.rows[user as usize];
            if time.as_ref().is_none_or(|time| time(row) >= time(*latest)) {
                *latest = row;
            }
        }
        let mut is_used = vec![false; table.rows()];
        splits.iter().flat_map(|split| &split.rows).for_each(|&row| is_used[row as usize] = true);
        let unused = is_used.iter().positions(|is_used| !is_used).map(|row| row as u32).collect_vec();
        let interaction =
            |&row: &u32| Interaction { user: users.of_rows[row as usize], item: items.of_rows[row as usize] };
        let interactions = [&splits[0].rows, &splits[1].rows, &splits[2].rows, &unused]
            .map(|rows| rows.iter().map(interaction).collect());
        Ok(Self { users, items, interactions })
    }

    fn histories(&self, parts: &[usize]) -> Histories {
        Histories::of(self.users.rows.len(), parts.iter().flat_map(|&part| &self.interactions[part]))
    }

    /// What a reader of the scores should know of the held-out rows.
    pub fn notes(&self, data: &DataSpec) -> Vec<String> {
        let mut notes = Vec::new();
        if data.holdout == Holdout::Nothing {
            return notes;
        }
        for (split, earlier) in [(1, &[0, 3][..]), (2, &[0, 1, 3])] {
            let (rows, histories) = (&self.interactions[split], self.histories(earlier));
            let repeats = rows
                .iter()
                .filter(|row| histories.of_user(row.user).binary_search(&row.item).is_ok())
                .count();
            let all = counted(rows.len(), &format!("{} row", SPLIT_TITLES[split]));
            notes.extend((repeats > 0).then(|| {
                format!("In {repeats} of {all}, the user has had the item before. It is still ranked.")
            }));
        }
        let short = self.users.rows.len() - self.interactions[1].len().min(self.users.rows.len());
        notes.extend((short > 0 && data.split_last.is_some()).then(|| {
            format!("Users with under three rows: {short}. Their first row trains, and a second one tests.")
        }));
        notes.extend(data.sampled_candidates().map(|count| {
            format!("Each held-out item is ranked among {count} sampled ones. Ranking all items may order the models otherwise.")
        }));
        notes
    }

    /// A held-out split's rows, each followed by its sampled candidates.
    pub fn with_candidates(&self, split: usize, positives: &Examples, count: u32, seed: u64) -> Examples {
        let histories = self.histories(&[0, 1, 2, 3]);
        let sampler = CandidateSampler {
            histories: &histories,
            items: self.items.rows.len(),
            count: count as usize,
            seed,
        };
        let mut pairs = Vec::new();
        for (index, (&row, own)) in positives.rows.iter().zip(&self.interactions[split]).enumerate() {
            pairs.push((row, row));
            pairs.extend(
                sampler
                    .draw(split, index, own.user)
                    .into_iter()
                    .map(|item| (row, self.items.rows[item as usize])),
            );
        }
        let (rows, item_rows) = pairs.into_iter().unzip();
        Examples { rows, item_rows: Some(item_rows), item_columns: positives.item_columns.clone() }
    }
}
