//! Matching the names in the settings to a table's columns.

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;

use crate::data::read::frame::Hint;
use crate::data::read::names;
use crate::data::spec::{ColumnSpec, Combination, DataSpec, Name, Request};

/// Every column name in the settings.
pub fn mentioned(request: &Request) -> Vec<String> {
    let mut copy = request.clone();
    let mut mentioned = Vec::new();
    let _ = each_name(&mut copy.data, &mut copy.columns, |_, name| {
        mentioned.push(name.0.clone());
        Ok(())
    });
    mentioned
}

/// The request, with every name spelt as the table spells it.
pub fn resolved(request: &Request, columns: &IndexMap<String, Hint>, file: &str) -> Result<Request> {
    let mut resolved = request.clone();
    let all = columns.keys().cloned().collect_vec();
    each_name(&mut resolved.data, &mut resolved.columns, |key, name| {
        let position = names::find(&all, &name.0, file).context(key.to_owned())?;
        let is_usable = columns[position] != Hint::Unusable || key == "columns.ignore";
        ensure!(is_usable, "{key}: `{name}` in {file} holds neither values nor lists of categories");
        name.0.clone_from(&all[position]);
        Ok(())
    })?;
    // Two spellings may have turned out to be one column.
    resolved.check()?;
    Ok(resolved)
}

/// Applies `visit` to every column name in the settings, with its key.
fn each_name(
    data: &mut DataSpec,
    spec: &mut ColumnSpec,
    mut visit: impl FnMut(&str, &mut Name) -> Result<()>,
) -> Result<()> {
    fn keys<T>(map: &mut IndexMap<Name, T>, mut visit: impl FnMut(&mut Name) -> Result<()>) -> Result<()> {
        let visited =
            std::mem::take(map).into_iter().map(|(mut name, value)| visit(&mut name).map(|()| (name, value)));
        *map = visited.try_collect()?;
        Ok(())
    }
    let negatives = data.negatives.iter_mut().flat_map(|negatives| {
        [&mut negatives.user, &mut negatives.item]
            .into_iter()
            .chain(negatives.item_columns.iter_mut().flatten())
    });
    let lists: [(&str, Vec<&mut Name>); 18] = [
        ("data.label", data.label.iter_mut().collect()),
        ("data.split_time", data.split_time.iter_mut().collect()),
        ("data.split_group", data.split_group.iter_mut().collect()),
        ("data.split_last", data.split_last.iter_mut().collect()),
        ("data.negatives", negatives.collect()),
        ("columns.categorical", spec.categorical.iter_mut().collect()),
        ("columns.numeric", spec.numeric.iter_mut().collect()),
        ("columns.log", spec.log.iter_mut().collect()),
        ("columns.quantile", spec.quantile.iter_mut().collect()),
        ("columns.log_squared", spec.log_squared.iter_mut().collect()),
        ("columns.timestamp", spec.timestamp.iter_mut().collect()),
        ("columns.ignore", spec.ignore.iter_mut().collect()),
        ("columns.shared", spec.shared.iter_mut().flatten().collect()),
        ("columns.statistics", spec.statistics.iter_mut().flat_map(Combination::columns_mut).collect()),
        ("columns.linear", spec.linear.iter_mut().flatten().collect()),
        ("columns.embedded", spec.embedded.iter_mut().flatten().collect()),
        ("columns.weight", spec.weight.iter_mut().collect()),
        ("columns.group", spec.group.iter_mut().collect()),
    ];
    for (key, names) in lists {
        names.into_iter().try_for_each(|name| visit(key, name))?;
    }
    keys(&mut spec.multi, |name| visit("columns.multi", name))?;
    keys(&mut spec.pooling, |name| visit("columns.pooling", name))?;
    keys(&mut spec.hashed, |name| visit("columns.hashed", name))
}
