//! Cells that hold several categories.

use std::borrow::Cow;
use std::sync::LazyLock;

use itertools::Either;
use polars::prelude::{DataType, NewChunkedArray, PolarsResult, Series, StringChunked, StringNameSpaceImpl};
use polars_arrow::array::Utf8ViewArray;
use regex::Regex;

use super::text::{NULL_WORDS, texts};
use crate::data::read::dictionary::Strings;

/// In place of a separator: the cells are lists in brackets, as Python, JSON, NumPy and PostgreSQL write them.
pub const BRACKETS: &str = "[]";

/// What parts the items of a cell that has no brackets.
pub fn written_separator(separator: &str) -> &str {
    if separator == BRACKETS { "|" } else { separator }
}

static ITEM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,][^,]*"#).expect("a valid pattern")
});

/// NumPy 2 writes `np.int64(1)` for 1.
static NUMPY_SCALAR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^np\.\w+\((.*)\)$").expect("a valid pattern"));

/// List `i` has the items up to `ends[i]`.
#[derive(Default)]
pub struct Lists {
    pub items: Strings,
    pub ends: Vec<u32>,
}

impl Lists {
    pub fn range(&self, list: usize) -> std::ops::Range<u32> {
        list.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[list]
    }

    /// Adds a list for each value. Unless `is_verbatim`, lists in brackets are read as such under any separator.
    pub fn extend(&mut self, values: &Series, separator: &str, is_verbatim: bool) -> PolarsResult<()> {
        let is_typed = values.dtype().is_list();
        let cells = if is_typed { None } else { Some(texts(values)?.rechunk().into_owned()) };
        let lists = match &cells {
            None => values.cast(&DataType::List(Box::new(DataType::String)))?.list()?.clone(),
            Some(cells) => {
                cells.split(&StringChunked::from_slice("".into(), &[written_separator(separator)]))?
            }
        };
        let lists = lists.rechunk();
        let lists = lists.downcast_as_array();
        let items: &Utf8ViewArray = lists.values().as_any().downcast_ref().expect("the items are text");
        for (index, is_there) in lists.iter().map(|list| list.is_some()).enumerate() {
            let cell = cells.as_ref().and_then(|cells| cells.get(index)).filter(|_| !is_verbatim);
            let is_null = !is_there || cell.is_some_and(is_empty);
            match cell.and_then(|cell| bracketed(cell, separator == BRACKETS)) {
                Some(inner) => bracketed_items(inner).for_each(|item| self.push(&item)),
                None if is_null => {}
                None => {
                    let (start, end) = lists.offsets().start_end(index);
                    (start..end).filter_map(|at| items.get(at)).for_each(|item| self.push(item));
                }
            }
            self.ends.push(self.items.len() as u32);
        }
        Ok(())
    }

    fn push(&mut self, item: &str) {
        if !item.trim().is_empty() {
            self.items.push(item.trim());
        }
    }
}

fn is_empty(cell: &str) -> bool {
    NULL_WORDS.contains(&cell) || ["character(0)", "integer(0)", "numeric(0)"].contains(&cell)
}

/// What lies between a list's brackets. Where lists are not expected, `[draft]` is a plain value.
pub fn bracketed(cell: &str, is_expected: bool) -> Option<&str> {
    let between = |(open, close): (&str, &str)| cell.strip_prefix(open)?.strip_suffix(close);
    let inner = [("[", "]"), ("{", "}"), ("c(", ")"), ("(", ")")].into_iter().find_map(between)?.trim();
    let is_quoted = inner.starts_with(['\'', '"']);
    let is_object = cell.starts_with('{') && (inner.contains("\":") || inner.contains("':"));
    let is_plain_list = is_quoted || inner.split([',', ' ']).all(|item| item.is_empty() || is_numeral(item));
    ((is_expected || is_plain_list) && !is_object).then_some(inner)
}

fn is_numeral(text: &str) -> bool {
    text.parse::<f64>().is_ok()
}

fn bracketed_items(inner: &str) -> impl Iterator<Item = Cow<'_, str>> {
    ITEM.find_iter(inner).flat_map(|found| {
        let item = found.as_str();
        let item = NUMPY_SCALAR.captures(item).map_or(item, |parts| parts.extract::<1>().1[0]);
        // NumPy has spaces in place of commas.
        if item.split_whitespace().all(is_numeral) {
            return Either::Left(item.split_whitespace().map(|number| number.trim_end_matches('.').into()));
        }
        let unquoted = match item.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
            Some(text) => Some(text.replace("\\'", "'").replace("\\\\", "\\").into()),
            None if matches!(item, "None" | "null" | "NULL") => None,
            None => Some(serde_json::from_str::<String>(item).map_or(item.into(), Cow::Owned)),
        };
        Either::Right(unquoted.into_iter())
    })
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use polars::prelude::NamedFrom;

    use super::*;

    fn items(cell: &str, separator: &str) -> Vec<String> {
        let mut lists = Lists::default();
        lists.extend(&Series::new("".into(), [cell]), separator, false).unwrap();
        lists.items.iter().map(String::from).collect_vec()
    }

    #[test]
    fn lists_are_read_as_each_program_writes_them() {
        let words =
            [r#"['a b', "é,'"]"#, r#"["a b","\u00e9,'",null]"#, r#"['a b' 'é,\'']"#, r#"{a b,"é,'"}"#];
        for cell in words {
            assert_eq!(items(cell, BRACKETS), ["a b", "é,'"], "{cell}");
        }
        for cell in ["[1, 20]", "[ 1 20]", "{1,20}", "c(1, 20)", "1|20", " 1 | | 20"] {
            assert_eq!(items(cell, "|"), ["1", "20"], "{cell}");
        }
        assert_eq!(items("[np.int64(1), np.str_('a')]", BRACKETS), ["1", "a"]);
        assert!(items("character(0)", BRACKETS).is_empty());
        assert_eq!(items("(no genres listed)", "|"), ["(no genres listed)"]);
        assert!(items("[]", "|").is_empty() && items("NA", BRACKETS).is_empty());
    }
}
