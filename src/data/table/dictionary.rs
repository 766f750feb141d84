//! Distinct strings, numbered in order of arrival.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use serde::{Deserialize, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

/// A list of strings in one allocation.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Strings {
    text: String,
    ends: Vec<usize>,
}

impl Strings {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, code: u32) -> &str {
        let start = code.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.text[start..self.ends[code as usize]]
    }

    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.ends.push(self.text.len());
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len() as u32).map(|code| self.get(code))
    }
}

impl<T: AsRef<str>> FromIterator<T> for Strings {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut strings = Self::default();
        items.into_iter().for_each(|text| strings.push(text.as_ref()));
        strings
    }
}

impl From<Vec<String>> for Strings {
    fn from(items: Vec<String>) -> Self {
        items.iter().collect()
    }
}

impl Serialize for Strings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

/// A string of up to 8 bytes is its own key, which saves two cache misses in a look-up. A longer one's is its hash.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Key {
    bits: [u32; 2],
    length: u32,
}

impl Key {
    #[inline]
    fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        let bits = match bytes.len() {
            0..4 => bytes.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
            length @ 4..=8 => {
                let word = |at: usize| u64::from(bytemuck::pod_read_unaligned::<u32>(&bytes[at..at + 4]));
                word(0) << 32 | word(length - 4)
            }
            _ => xxh3_64(bytes),
        };
        Self { bits: bytemuck::cast(bits), length: bytes.len() as u32 }
    }

    #[inline]
    fn hash(self) -> u64 {
        xxh3_64(bytemuck::bytes_of(&self.bits))
    }
}

#[derive(Debug, Default)]
pub struct Dictionary {
    pub strings: Strings,
    index: HashTable<(Key, u32)>,
}

impl Dictionary {
    pub fn find(&self, text: &str) -> Option<u32> {
        let key = Key::of(text);
        self.index.find(key.hash(), is_entry(&self.strings, key, text)).map(|entry| entry.1)
    }

    /// The text's code, which is the next one if the text is new.
    #[inline]
    pub fn code(&mut self, text: &str) -> u32 {
        let key = Key::of(text);
        match self.index.entry(key.hash(), is_entry(&self.strings, key, text), |entry| entry.0.hash()) {
            Entry::Occupied(entry) => entry.get().1,
            Entry::Vacant(entry) => {
                let code = self.strings.len() as u32;
                entry.insert((key, code));
                self.strings.push(text);
                code
            }
        }
    }
}

#[inline]
fn is_entry(strings: &Strings, key: Key, text: &str) -> impl Fn(&(Key, u32)) -> bool {
    move |&(other, code)| other == key && (text.len() <= 8 || strings.get(code) == text)
}

impl From<&Strings> for Dictionary {
    /// Distinct strings keep their codes.
    fn from(strings: &Strings) -> Self {
        let mut dictionary = Self { index: HashTable::with_capacity(strings.len()), ..Self::default() };
        strings.iter().for_each(|text| _ = dictionary.code(text));
        dictionary
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn strings_of_every_length_that_differ_in_one_byte_have_their_own_codes() {
        let texts = (0..=11).flat_map(|length| {
            (0..1u32 << length)
                .map(move |bits| (0..length).map(|at| ["\0", "7"][(bits >> at & 1) as usize]).join(""))
        });
        let mut dictionary = Dictionary::default();
        for (code, text) in (0..).zip(texts) {
            assert_eq!(dictionary.find(&text), None);
            assert_eq!((dictionary.code(&text), dictionary.code(&text)), (code, code));
            assert_eq!(dictionary.strings.get(code), text);
        }
    }
}
