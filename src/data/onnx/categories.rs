//! From text to a vocabulary's slots. A graph can only compare strings, so it stores each usual spelling of a value.

use itertools::Itertools;

use super::inputs::Inputs;
use super::slots::{ABSENT, Slots};
use crate::data::columns::vocabulary::Vocabulary;
use crate::data::read::cast::lists::written_separator;
use crate::data::read::cast::text::{NULL_WORDS, category};
use crate::data::read::dictionary::Strings;
use crate::data::spec::Pooling;
use crate::onnx::{Attribute, Type, Wire};
use crate::text::capitalised;

const TRUTH_WORDS: [&str; 10] = ["true", "True", "TRUE", "1", "1.0", "false", "False", "FALSE", "0", "0.0"];

/// The values, with the other ways in which programs turn them into text.
pub fn spellings<'a>(values: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut all = NULL_WORDS.iter().chain(&TRUTH_WORDS).map(|&word| word.to_owned()).collect_vec();
    for value in values {
        let plain = category(value);
        all.extend(other_forms(&plain).into_iter().filter(|form| category(form) == plain));
        all.extend([value.to_owned(), plain.into_owned()]);
    }
    all.into_iter().unique().collect()
}

/// The forms that an integer, a date or a time may have, if `plain` is one.
fn other_forms(plain: &str) -> Vec<String> {
    if plain.parse::<i64>().is_ok() {
        return vec![format!("{plain}.0"), format!("{plain}.00")];
    }
    if plain.as_bytes().get(4) != Some(&b'-') {
        return Vec::new();
    }
    let times = [plain.to_owned(), format!("{plain} 00:00:00"), plain.replace('Z', "+00:00")];
    times.into_iter().flat_map(|time| [time.replacen(' ', "T", 1), time]).collect()
}

/// The words of data.missing, which stand for no value in any case.
pub fn missing_spellings(missing: &[String]) -> impl Iterator<Item = String> {
    let cases = |word: &String| {
        let lower = word.to_lowercase();
        let title = lower.split(' ').map(capitalised).join(" ");
        [word.clone(), word.to_uppercase(), capitalised(&lower), title, format!("{word}.0"), lower]
    };
    missing.iter().flat_map(cases)
}

pub fn text_input(inputs: &mut Inputs, column: &str) -> Wire {
    inputs.single(column, Type::String, "the value as trimmed text; \"\" if it is missing")
}

/// One column of categories.
pub struct Categories<'a> {
    pub column: &'a str,
    pub vocabulary: &'a Vocabulary,
    pub separator: Option<&'a str>,
    pub pooling: Pooling,
    /// data.missing.
    pub missing: &'a [String],
    /// Whether values were hashed as they were spelt.
    pub is_verbatim: bool,
}

impl Categories<'_> {
    pub fn slots(&self, inputs: &mut Inputs) -> Slots {
        let slot_name = format!("{}.slot", self.column);
        let text = if self.is_verbatim { "UTF-8 text, spelt as in training" } else { "UTF-8 text" };
        match (self.vocabulary, self.separator) {
            (Vocabulary::Listed(values), None) => {
                Slots::One(self.of_cells(&text_input(inputs, self.column), values))
            }
            (Vocabulary::Listed(values), Some(separator)) => {
                let separator = written_separator(separator);
                let meaning = format!("the items, joined by {separator:?}; \"\" if there is none");
                let cells = inputs.single(self.column, Type::String, &meaning);
                Slots::Several(self.of_lists(&cells, values, separator), self.pooling)
            }
            // A graph has no access to a string's bytes.
            (Vocabulary::Hashed(size), None) => {
                let meaning = format!("the 64-bit XXH3 hash of the value's {text}, modulo {size}");
                Slots::One(inputs.single(&slot_name, Type::Int64, &meaning))
            }
            (Vocabulary::Hashed(size), Some(_)) => {
                let meaning =
                    format!("the 64-bit XXH3 hash of each item's {text}, modulo {size}; padded with -1");
                let length = format!("{}.items", self.column);
                Slots::Several(inputs.list(&slot_name, Type::Int64, &length, &meaning), self.pooling)
            }
        }
    }

    /// Each spelling of a listed value, with its slot.
    fn known(&self, values: &Strings) -> Vec<(String, i64)> {
        let spellings = spellings(values.iter());
        let slots = self.vocabulary.slots(spellings.iter().map(String::as_str), false);
        spellings.into_iter().zip(slots.into_iter().map(i64::from)).collect()
    }

    fn of_cells(&self, cells: &Wire, values: &Strings) -> Wire {
        let blank = i64::from(self.vocabulary.slots([""].into_iter(), false)[0]);
        let missing = missing_spellings(self.missing).map(|word| (word, blank));
        cells.look_up(missing.chain(self.known(values)).unique_by(|(text, _)| text.clone()), 0)
    }

    fn of_lists(&self, cells: &Wire, values: &Strings, separator: &str) -> Wire {
        let empty = NULL_WORDS.map(String::from).into_iter().chain(missing_spellings(self.missing)).unique();
        let is_empty = cells.look_up(empty.map(|word| (word, 1)), 0).equals(1i64);
        // With a separator at its end, even an empty cell splits into something.
        let ended = cells.binary("StringConcat", separator.to_owned());
        let items = ended.op("StringSplit", &[], vec![("delimiter", Attribute::Text(separator.to_owned()))]);
        let with_spaces = |(item, slot): (String, i64)| {
            let slot = if item.is_empty() { ABSENT } else { slot };
            [format!(" {item}"), format!("{item} "), format!(" {item} "), item].map(|text| (text, slot))
        };
        let known = self.known(values).into_iter().flat_map(with_spaces).unique_by(|(text, _)| text.clone());
        is_empty.unsqueeze(1).choose(ABSENT, items.look_up(known, 0))
    }
}
