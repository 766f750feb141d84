//! Distinct strings, numbered in order of arrival.

use polars_arrow::array::View;
use serde::{Deserialize, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use crate::ops::system::prefetch;

/// The most slots of a table that stays in the processor's cache.
const SMALL_TABLE: usize = 1 << 14;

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

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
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

/// A string of up to 8 bytes is its own key, which saves a cache miss in a look-up. A longer one's is its hash.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Key {
    bits: [u32; 2],
    length: u32,
}

impl Key {
    pub fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        let packed = || bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let bits = if bytes.len() <= 8 { packed() } else { xxh3_64(bytes) };
        Self { bits: [bits as u32, (bits >> 32) as u32], length: bytes.len() as u32 }
    }

    /// The key of a short cell with no space around it, straight from its view in a polars column.
    #[inline]
    pub fn of_view(view: &View) -> Option<Self> {
        let bits = [view.prefix, view.buffer_idx].map(u32::from_le);
        let word = u64::from(bits[1]) << 32 | u64::from(bits[0]);
        let is_plain = |at: u32| ((word >> (at % 8 * 8)) as u8).is_ascii_graphic();
        let is_trimmed = (view.length == 0) | (is_plain(0) & is_plain(view.length.wrapping_sub(1)));
        ((view.length <= 8) & is_trimmed).then_some(Self { bits, length: view.length })
    }

    /// Whether equal keys mean equal strings.
    #[inline]
    pub fn is_exact(self) -> bool {
        self.length <= 8
    }

    /// Where it belongs in a table of this size.
    #[inline]
    pub fn index(self, size: usize) -> usize {
        let mix = |bits: u64| (bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = mix(mix(u64::from(self.bits[1]) << 32 | u64::from(self.bits[0])));
        ((u128::from(hash) * size as u128) >> 64) as usize
    }
}

/// An open-addressed table. It is our own because a general one can't be asked to fetch a key's slot ahead
/// of time, and a column with millions of ids otherwise waits for memory at every row.
#[derive(Debug)]
pub struct Dictionary {
    pub strings: Strings,
    /// A key and its code plus one; 0 in a free slot.
    slots: Vec<(Key, u32)>,
}

impl Default for Dictionary {
    fn default() -> Self {
        Self { strings: Strings::default(), slots: vec![Default::default(); 64] }
    }
}

impl Dictionary {
    /// The string's code, or else the free slot for it.
    #[inline]
    fn probe<'a>(&self, key: Key, text: impl Fn() -> &'a str) -> Result<u32, usize> {
        let mut at = key.index(self.slots.len());
        loop {
            let (other, number) = self.slots[at];
            let code = number.checked_sub(1).ok_or(at)?;
            if other == key && (key.is_exact() || self.strings.get(code) == text()) {
                return Ok(code);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    pub fn find(&self, text: &str) -> Option<u32> {
        self.probe(Key::of(text), || text).ok()
    }

    /// The text's code, which is the next one if the text is new.
    pub fn code(&mut self, text: &str) -> u32 {
        let key = Key::of(text);
        self.probe(key, || text).unwrap_or_else(|free| self.insert(free, key, text))
    }

    /// The codes of many strings. `text` gives the one at an index in `keys`.
    pub fn codes<'a>(&mut self, keys: &[Key], text: impl Fn(usize) -> &'a str) -> Vec<u32> {
        let code = |(at, &key): (usize, &Key)| {
            if let (true, Some(ahead)) = (self.slots.len() > SMALL_TABLE, keys.get(at + 16)) {
                let index = ahead.index(self.slots.len());
                prefetch(&self.slots, index..index + 1);
            }
            self.probe(key, || text(at)).unwrap_or_else(|free| self.insert(free, key, text(at)))
        };
        keys.iter().enumerate().map(code).collect()
    }

    fn insert(&mut self, free: usize, key: Key, text: &str) -> u32 {
        self.strings.push(text);
        let (count, size) = (self.strings.len(), self.slots.len());
        self.slots[free] = (key, count as u32);
        // A small table can afford to be sparse, which makes a second probe rare.
        if count > if size <= SMALL_TABLE { size / 8 } else { size / 3 * 2 } {
            let old = std::mem::replace(&mut self.slots, vec![Default::default(); 2 * size]);
            for slot in old.into_iter().filter(|slot| slot.1 != 0) {
                let mut at = slot.0.index(2 * size);
                while self.slots[at].1 != 0 {
                    at = (at + 1) & (2 * size - 1);
                }
                self.slots[at] = slot;
            }
        }
        count as u32 - 1
    }
}

impl From<&Strings> for Dictionary {
    /// Distinct strings keep their codes.
    fn from(strings: &Strings) -> Self {
        let mut dictionary = Self::default();
        dictionary.codes(&strings.iter().map(Key::of).collect::<Vec<_>>(), |at| strings.get(at as u32));
        dictionary
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn strings_of_every_length_that_differ_in_one_byte_have_their_own_codes() {
        let texts = (0..=13).flat_map(|length| {
            (0..1u32 << length)
                .map(move |bits| (0..length).map(|at| ["\0", "7"][(bits >> at & 1) as usize]).join(""))
        });
        let mut dictionary = Dictionary::default();
        for (code, text) in (0..).zip(texts) {
            assert_eq!(dictionary.find(&text), None);
            let view = View::new_from_bytes(text.as_bytes(), 0, 0);
            assert!(Key::of_view(&view).is_none_or(|key| key == Key::of(&text)));
            assert_eq!((dictionary.code(&text), dictionary.code(&text)), (code, code));
            assert_eq!(dictionary.strings.get(code), text);
        }
    }
}
