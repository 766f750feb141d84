//! A table's first rows as text, from which kinds and decimal marks are told.

use anyhow::Result;
use itertools::Itertools;

use super::numbers::{self, Evidence};
use super::scan::Table;
use super::stage::{Parse, Staged, stage};
use crate::data::spec::Decimal;

const MOST_ROWS: usize = 100_000;
const MOST_CELLS: usize = 4_000_000;

pub struct Sample {
    staged: Staged,
    names: Vec<String>,
    has_semicolons: bool,
    /// Whether the table may have more rows than these.
    pub is_partial: bool,
}

/// A column's distinct cells that are not blank, each with its number of rows.
pub type Tally<'a> = Vec<(&'a str, usize)>;

impl Sample {
    pub fn read(table: Table, names: &[String]) -> Result<Self> {
        let wanted = names.iter().map(|name| (name.clone(), Parse::Text)).collect_vec();
        let limit = MOST_ROWS.min(MOST_CELLS / names.len());
        let staged = stage(table, &wanted, limit)?;
        let is_partial = staged.counts.iter().sum::<usize>() == limit;
        Ok(Self {
            staged,
            names: names.to_vec(),
            is_partial,
            has_semicolons: table.open(&table.inputs[0])?.has_semicolons(),
        })
    }

    pub fn rows(&self) -> usize {
        self.staged.counts.iter().sum()
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|other| other == name)
    }

    pub fn tally(&self, name: &str) -> Tally<'_> {
        let column = self.staged.column(name, true);
        let mut counts = vec![0; column.strings.len()];
        column.codes().iter().for_each(|&code| counts[code as usize] += 1);
        column.strings.iter().zip(counts).filter(|(cell, _)| !cell.is_empty()).collect()
    }

    /// The decimal mark of each of these columns of numbers. A column that does not show its own takes
    /// `given`, else the one that the others agree on.
    pub fn decimals(&self, names: &[&str], given: Option<Decimal>) -> Result<Vec<Decimal>> {
        let cells = |name: &str| &self.staged.column(name, true).strings;
        let evidence = names.iter().map(|name| numbers::evidence(cells(name).iter())).collect_vec();
        let shown =
            |evidence: &Evidence| if let Evidence::Shows(mark) = evidence { Some(*mark) } else { None };
        let common = given.or(evidence.iter().filter_map(shown).all_equal_value().ok());
        let decide = |(name, evidence): (&&str, &Evidence)| match (evidence, common) {
            (Evidence::Shows(mark), _) => Ok(*mark),
            // Programs write 1.234 whatever their locale, so only a stated mark makes it over a thousand.
            (Evidence::Ambiguous(cell), _)
                if given.is_none() && cell.contains('.') && !self.has_semicolons =>
            {
                Ok(Decimal::Point)
            }
            (_, Some(mark)) => Ok(mark),
            (Evidence::None, None) => Ok(Decimal::Point),
            (Evidence::Ambiguous(cell), None) => {
                let code = cells(name).iter().position(|other| other == cell).unwrap_or(0) as u32;
                let cause = format!(
                    "`{cell}` may have a decimal mark or a mark for thousands, and no other cell tells which; set \
                     data.decimal to \".\" or \",\""
                );
                Err(self.staged.blame(name, code, &cause))
            }
        };
        names.iter().zip(&evidence).map(decide).collect()
    }
}
