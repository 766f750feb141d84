//! Each column's kind: the one that the settings give or imply, or else the inferred one.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::infer::Evidence;
use super::kind::{ColumnKind, IGNORED, LABEL, WEIGHT};
use crate::data::read::cast::numbers::is_number;
use crate::data::read::cast::text::category;
use crate::data::read::column::{CodedColumn, Tally};
use crate::data::read::frame::Hint;
use crate::data::read::load::LoadedTable;
use crate::data::read::origins::excerpt;
use crate::data::spec::{Name, Request};

/// The training rows, for inference.
pub struct Training<'a> {
    pub table: &'a LoadedTable,
    pub rows: &'a [u32],
    /// For every row of the table, after any threshold.
    pub labels: Option<&'a [f32]>,
}

/// The kind that the settings and the header give a column, without a look at its values.
pub fn settled_kind(name: &Name, hint: Hint, request: &Request) -> Result<Option<ColumnKind>> {
    let Request { data, columns: spec, .. } = request;
    let is = |role: &Option<Name>| role.as_ref() == Some(name);
    let is_sampled =
        data.negatives.as_ref().is_some_and(|negatives| [&negatives.user, &negatives.item].contains(&name));
    ensure!(!(is(&data.label) && is(&spec.weight)), "`{name}` can't be both the label and the row weight");
    ensure!(
        !(is(&data.label) && spec.has_statistics_on(name)),
        "`{name}` is the label, so it can't be under columns.statistics"
    );
    Ok(Some(match spec.declared(name) {
        None | Some(ColumnKind::LeftOut(_)) if is(&data.label) => LABEL,
        None | Some(ColumnKind::LeftOut(_)) if is(&spec.weight) => WEIGHT,
        Some(_) if is(&data.label) => {
            bail!("`{name}` is the label, so it can't be a feature; take it out of [columns]")
        }
        Some(_) if is(&spec.weight) => bail!("`{name}` is the row weight, so it can't be a feature too"),
        _ if spec.parts(name) == [false; 2] => IGNORED,
        Some(kind) => kind,
        None if is_sampled => ColumnKind::Categorical,
        None if hint == Hint::Unusable => ColumnKind::LeftOut(UNUSABLE),
        None if hint == Hint::Index && !spec.implies_categories(name) => ColumnKind::LeftOut("row index"),
        None if is(&data.split_group) => ColumnKind::LeftOut("each value is in one split only"),
        None if is(&data.split_last) => ColumnKind::LeftOut("it orders each user's rows"),
        None => return Ok(None),
    }))
}

const UNUSABLE: &str = "neither values nor categories";

/// For a column that has no [`settled_kind`]. `tally` is of the training rows.
pub fn inferred_kind(
    column: &CodedColumn,
    hint: Hint,
    tally: &Tally,
    training: &Training,
    request: &Request,
) -> Result<ColumnKind> {
    if !column.is_usable {
        return Ok(ColumnKind::LeftOut(UNUSABLE));
    }
    let Training { table, rows, labels } = *training;
    let evidence = Evidence { table, column, hint, tally, rows, labels, data: &request.data };
    Ok(match evidence.kind()? {
        kind @ ColumnKind::Multi(_) => kind,
        _ if request.columns.implies_categories(&column.name.as_str().into()) => ColumnKind::Categorical,
        kind => kind,
    })
}

/// Refuses keys that have no meaning for the column's kind.
pub fn check_keys(name: &Name, kind: &ColumnKind, request: &Request) -> Result<()> {
    if *kind == IGNORED {
        return Ok(());
    }
    ensure!(
        kind.has_categories() || !request.columns.implies_categories(name),
        "`{name}` is {kind}, and only categories can be hashed or shared"
    );
    ensure!(
        kind.separator().is_some() || !request.columns.pooling.contains_key(name),
        "columns.pooling: `{name}` is {kind}; list it under `multi`"
    );
    Ok(())
}

/// A sign that a column's categories are not what their author meant.
pub fn doubt(column: &CodedColumn) -> Option<String> {
    let name = excerpt(&column.name);
    if let Some(cell) = column.written().take(100_000).find(|cell| cell.contains("E+") && is_number(cell)) {
        return Some(format!(
            "`{name}` has ids such as {cell}: a spreadsheet has rounded them, and may have merged some."
        ));
    }
    // Among many ids, such as Base64 ones, case is meant to matter.
    let categories = column.written().take(1001).map(category).unique().collect_vec();
    let twice = categories
        .iter()
        .duplicates_by(|cell| cell.to_lowercase())
        .next()
        .filter(|_| column.value_count() <= 1000)?;
    let first = categories.iter().find(|cell| cell.to_lowercase() == twice.to_lowercase())?;
    Some(format!(
        "`{name}` has both `{}` and `{}`, which count as two categories.",
        excerpt(first),
        excerpt(twice)
    ))
}
