//! Finding the column that a user means.

use anyhow::{Result, bail};
use itertools::Itertools;

use crate::data::text::excerpt;

/// A name without what varies between spellings of it: `User ID` and `user_id` are both `userid`.
pub fn plain(name: &str) -> String {
    let letters: String =
        name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    if letters.is_empty() { name.to_owned() } else { letters }
}

/// The words of `userId`, `user_id` or `User ID`, in lower case.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, letter) in " ".chars().chain(name.chars()).tuple_windows() {
        if before.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    spaced
        .split(|letter: char| !letter.is_alphabetic())
        .filter(|word| !word.is_empty())
        .map(Into::into)
        .collect()
}

/// The column with that name, else the only one spelt like it, else the one with that number.
pub fn position(columns: &[String], name: &str) -> Option<usize> {
    let alike = || columns.iter().positions(|column| plain(column) == plain(name)).exactly_one().ok();
    let numbered = || name.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < columns.len());
    columns.iter().position(|column| column == name).or_else(alike).or_else(numbered)
}

/// As [`position`], with an error that names `file` and the remedy.
pub fn find(columns: &[String], name: &str, file: &str) -> Result<usize> {
    if let Some(at) = position(columns, name) {
        return Ok(at);
    }
    if (1..).zip(columns).all(|(number, column)| *column == number.to_string()) {
        bail!(
            "{file} has no column `{name}`: it seems to have no header, so its columns are 1 to {}. Use a \
             number, name them with `names`, or set `header = true`",
            columns.len()
        );
    }
    let columns = columns.iter().map(|column| excerpt(column)).collect_vec();
    bail!(
        "{file} has no column `{name}`; {}",
        crate::suggest::suggestion(name, columns.iter().map(String::as_str))
    )
}
