//! Finding the column that a user means.

use anyhow::{Error, Result, anyhow};
use itertools::Itertools;

use super::frame::Hint;
use super::origins::excerpt;

/// A name without what varies between spellings of it: `User ID` and `user_id` are both `userid`.
pub fn plain(name: &str) -> String {
    let letters: String =
        name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    if letters.is_empty() { name.to_owned() } else { letters }
}

/// The last word of `userId`, `user_id` or `User ID`, in lower case.
pub fn last_word(name: &str) -> String {
    let mut spaced = String::new();
    for (before, letter) in " ".chars().chain(name.chars()).tuple_windows() {
        if before.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    let mut words = spaced.split(|letter: char| !letter.is_alphabetic());
    words.rfind(|word| !word.is_empty()).unwrap_or_default().to_owned()
}

/// A name without RecBole's type, as in `user_id:token`, and that type.
pub fn without_type(name: &str) -> (&str, Hint) {
    match name.rsplit_once(':') {
        Some((name, "token")) => (name, Hint::Category),
        Some((name, "float")) => (name, Hint::Number),
        Some((name, "token_seq")) => (name, Hint::List(' ')),
        Some((name, "float_seq")) => (name, Hint::Unusable),
        _ => (name, Hint::None),
    }
}

/// Whether the columns have numbers for names, as those of a file without a header do.
pub fn are_numbered(columns: &[String]) -> bool {
    (1..).zip(columns).all(|(number, column)| *column == number.to_string())
}

/// The column with that name, else the only one spelt like it.
pub fn position(columns: &[String], name: &str) -> Option<usize> {
    let alike = || columns.iter().positions(|column| plain(column) == plain(name)).exactly_one().ok();
    columns.iter().position(|column| column == name).or_else(alike)
}

/// The column that a user means by a name or a number. The error names `file` and the remedy.
pub fn find(columns: &[String], name: &str, file: &str) -> Result<usize> {
    let numbered = || name.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < columns.len());
    position(columns, name).or_else(numbered).ok_or_else(|| absence(columns, name, file))
}

pub fn absence(columns: &[String], name: &str, file: &str) -> Error {
    if are_numbered(columns) {
        return anyhow!(
            "{file} has no column `{name}`: it seems to have no header, so its columns are 1 to {}. Use a \
             number, name them with `names`, or set `header = true`",
            columns.len()
        );
    }
    let columns = columns.iter().map(|column| excerpt(column)).collect_vec();
    let remedy = crate::suggest::suggestion(name, columns.iter().map(String::as_str));
    anyhow!("{file} has no column `{}`; {remedy}", excerpt(name))
}
