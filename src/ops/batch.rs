//! A batch of rows, in the form that kernels take and in the form that expressions take.

use tch::Tensor;

/// The rows of one pass.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// One trial on the CPU: ops run their kernels.
    Listed(&'a Batch),
    /// A stack of trials on any device: ops run their expressions.
    Padded(&'a Padded),
}

/// Rows padded to one length with entries of value 0. Each tensor is `[trials, rows, length]`.
pub struct Padded {
    pub features: Tensor,
    /// Values as the linear part sees them.
    pub linear: Tensor,
    /// Values as the embedded part sees them.
    pub embedded: Tensor,
    /// Each entry's place among the embedded fields.
    pub fields: Tensor,
    /// `[trials, rows, 1]`.
    pub labels: Tensor,
    /// `[trials, rows, 1]`.
    pub weights: Tensor,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Entry {
    pub feature: u32,
    /// The feature's place among the batch's distinct features.
    pub slot: u32,
    pub value: f32,
    /// Its place among the embedded fields.
    pub field: u16,
    /// Its place in the row as stored, absent entries included.
    pub position: u16,
}

/// Rows as lists of the entries that are present.
#[derive(Default)]
pub struct Listed {
    entries: Vec<Entry>,
    /// Where each row ends.
    ends: Vec<u32>,
}

impl Listed {
    /// Adds a row of (feature, value, embedded field, position).
    #[inline]
    pub fn push(&mut self, row: impl Iterator<Item = (u32, f32, u16, u16)>) {
        self.entries.extend(row.map(|(feature, value, field, position)| Entry {
            feature,
            slot: 0,
            value,
            field,
            position,
        }));
        self.ends.push(self.entries.len() as u32);
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[Entry] {
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.entries[start as usize..self.ends[row] as usize]
    }

    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }
}

/// A reusable batch for the kernels.
#[derive(Default)]
pub struct Batch {
    pub embedded: Listed,
    /// Only where the linear part has other columns than the embedded part.
    pub linear: Option<Listed>,
    pub labels: Vec<f32>,
    pub weights: Vec<f32>,
    /// The features in the batch, once each, by slot.
    pub(super) distinct: Vec<u32>,
    /// An open-addressed map from feature to slot. Its size follows the batch's, not the vocabulary's.
    slots: Vec<u32>,
}

const VACANT: u32 = u32::MAX;

impl Batch {
    pub fn clear(&mut self) {
        for listed in std::iter::once(&mut self.embedded).chain(&mut self.linear) {
            listed.entries.clear();
            listed.ends.clear();
        }
        self.labels.clear();
        self.weights.clear();
        self.distinct.clear();
    }

    pub(super) fn linear(&self) -> &Listed {
        self.linear.as_ref().unwrap_or(&self.embedded)
    }

    /// Gives each entry its slot. A training pass needs this, once the rows are in.
    pub fn number_features(&mut self, feature_count: u32) {
        let entries =
            self.embedded.entries.len() + self.linear.as_ref().map_or(0, |linear| linear.entries.len());
        let capacity = (8 * entries).max(1 << 13).next_power_of_two();
        let is_direct = feature_count as usize <= capacity;
        self.slots.resize(if is_direct { feature_count as usize } else { capacity }, VACANT);
        self.distinct.resize(entries + 1, 0);
        let (slots, distinct, mut count) = (&mut self.slots[..], &mut self.distinct[..], 0);
        let shift = 32 - capacity.ilog2();
        for listed in std::iter::once(&mut self.embedded).chain(&mut self.linear) {
            for entry in &mut listed.entries {
                let mut place = entry.feature as usize;
                if !is_direct {
                    place = (entry.feature.wrapping_mul(0x9E37_79B1) >> shift) as usize;
                    distinct[count as usize] = entry.feature;
                    while distinct[slots[place].min(count) as usize] != entry.feature {
                        place = (place + 1) & (capacity - 1);
                    }
                }
                // Written without a branch on whether the feature is new, which no processor can predict.
                entry.slot = slots[place].min(count);
                slots[place] = entry.slot;
                distinct[count as usize] = entry.feature;
                count += u32::from(entry.slot == count);
            }
        }
        self.distinct.truncate(count as usize);
        if is_direct {
            self.distinct.iter().for_each(|&feature| slots[feature as usize] = VACANT);
        } else {
            slots.fill(VACANT);
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rand::RngExt;

    use super::*;

    #[test]
    fn slots_number_the_distinct_features_in_small_and_huge_vocabularies() {
        let (mut batch, mut random) = (Batch::default(), super::super::stream(1, "test"));
        for feature_count in [1, 50, u32::MAX, 9_000, 50, 20_000] {
            let features: Vec<u32> = (0..500).map(|_| random.random_range(0..feature_count)).collect();
            batch.clear();
            batch.embedded.push(features.iter().chain(&features).map(|&feature| (feature, 1.0, 0, 0)));
            batch.number_features(feature_count);
            assert_eq!(batch.distinct, features.iter().copied().unique().collect_vec());
            assert!(
                batch
                    .embedded
                    .row(0)
                    .iter()
                    .all(|entry| batch.distinct[entry.slot as usize] == entry.feature)
            );
        }
    }
}
