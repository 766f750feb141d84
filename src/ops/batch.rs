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
/// One that is absent would hold nothing of use, and costs a step no operation.
pub struct Padded {
    pub features: Tensor,
    /// Values as the linear part sees them, unless all are 1.
    pub linear: Option<Tensor>,
    /// Values as the embedded part sees them, unless all are 1.
    pub embedded: Option<Tensor>,
    /// Each entry's index among the embedded fields, unless that is its index in the row.
    pub fields: Option<Tensor>,
    /// `[trials, rows, 1]`.
    pub labels: Tensor,
    /// `[trials, rows, 1]`, unless all are 1.
    pub weights: Option<Tensor>,
}

impl Padded {
    pub fn map(&self, change: impl Fn(&Tensor) -> Tensor) -> Self {
        Self {
            features: change(&self.features),
            linear: self.linear.as_ref().map(&change),
            embedded: self.embedded.as_ref().map(&change),
            fields: self.fields.as_ref().map(&change),
            labels: change(&self.labels),
            weights: self.weights.as_ref().map(&change),
        }
    }

    pub fn tensors(&self) -> [Option<&Tensor>; 6] {
        let Self { features, linear, embedded, fields, labels, weights } = self;
        [Some(features), linear.as_ref(), embedded.as_ref(), fields.as_ref(), Some(labels), weights.as_ref()]
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Entry {
    pub feature: u32,
    /// The feature's index among the batch's distinct features.
    pub slot: u32,
    pub value: f32,
    /// Its index among the embedded fields.
    pub field: u16,
    /// Its index in the row as stored, absent entries included.
    pub position: u16,
}

/// Rows as lists of the entries that are present.
#[derive(Default)]
pub struct Listed {
    entries: Vec<Entry>,
    /// Where each row ends.
    ends: Vec<u32>,
    /// The width of the rows, if they are from [`Self::set_one_hot`].
    one_hot: Option<usize>,
}

impl Listed {
    /// Adds a row of those entries whose value is not 0.
    #[inline]
    pub fn push_present(&mut self, row: impl ExactSizeIterator<Item = Entry>) {
        let mut end = self.entries.len();
        self.entries.resize(end + row.len(), Entry::default());
        let entries = &mut self.entries[..];
        // An entry is written in any case and kept by counting it, since that cannot be predicted.
        for entry in row {
            entries[end] = entry;
            end += usize::from(entry.value != 0.0);
        }
        self.entries.truncate(end);
        self.ends.push(end as u32);
        self.one_hot = None;
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.ends.clear();
    }

    /// Replaces the rows with ones that have a feature of value 1 in each of `width` fields.
    /// Only the features differ from one such batch to the next.
    #[inline]
    pub fn set_one_hot<'a>(&mut self, width: usize, rows: impl ExactSizeIterator<Item = &'a [u32]>) {
        if self.one_hot != Some(width) || self.len() != rows.len() {
            self.clear();
            let one = |field| Entry { value: 1.0, field, position: field, ..Entry::default() };
            (0..rows.len()).for_each(|_| self.push_present((0..width as u16).map(one)));
            self.one_hot = Some(width);
        }
        for (entries, features) in self.entries.chunks_exact_mut(width).zip(rows) {
            entries.iter_mut().zip(features).for_each(|(entry, &feature)| entry.feature = feature);
        }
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
    /// The feature of each slot. They are distinct, unless each entry has a slot of its own.
    pub(crate) slot_features: Vec<u32>,
    pub(super) has_slot_per_entry: bool,
    /// An open-addressed map from feature to slot. Its size follows the batch's, not the vocabulary's.
    slots: Vec<u32>,
}

const VACANT: u32 = u32::MAX;

impl Batch {
    pub(super) fn linear(&self) -> &Listed {
        self.linear.as_ref().unwrap_or(&self.embedded)
    }

    /// Gives each entry a slot of its own, so that the gradients of a repeated feature stay apart.
    pub fn number_entries(&mut self) {
        self.has_slot_per_entry = true;
        self.slot_features.clear();
        for listed in std::iter::once(&mut self.embedded).chain(&mut self.linear) {
            listed
                .entries
                .iter_mut()
                .zip(self.slot_features.len() as u32..)
                .for_each(|(entry, slot)| entry.slot = slot);
            self.slot_features.extend(listed.entries.iter().map(|entry| entry.feature));
        }
    }

    /// Gives the entries of each feature one slot. A training pass needs slots, once the rows are in.
    pub fn number_features(&mut self, feature_count: u32) {
        self.has_slot_per_entry = false;
        let entries =
            self.embedded.entries.len() + self.linear.as_ref().map_or(0, |linear| linear.entries.len());
        if feature_count as usize <= entries {
            return self.number_by_scanning(feature_count);
        }
        let capacity = (8 * entries).max(1 << 13).next_power_of_two();
        let is_direct = feature_count as usize <= capacity;
        self.slots.resize(if is_direct { feature_count as usize } else { capacity }, VACANT);
        self.slot_features.resize(entries + 1, 0);
        let (slots, distinct, mut count) = (&mut self.slots[..], &mut self.slot_features[..], 0);
        let shift = 32 - capacity.ilog2();
        for listed in std::iter::once(&mut self.embedded).chain(&mut self.linear) {
            for entry in &mut listed.entries {
                let mut index = entry.feature as usize;
                if !is_direct {
                    index = (entry.feature.wrapping_mul(0x9E37_79B1) >> shift) as usize;
                    distinct[count as usize] = entry.feature;
                    while distinct[slots[index].min(count) as usize] != entry.feature {
                        index = (index + 1) & (capacity - 1);
                    }
                }
                // Written without a branch on whether the feature is new, which no processor can predict.
                entry.slot = slots[index].min(count);
                slots[index] = entry.slot;
                distinct[count as usize] = entry.feature;
                count += u32::from(entry.slot == count);
            }
        }
        self.slot_features.truncate(count as usize);
        if is_direct {
            self.slot_features.iter().for_each(|&feature| slots[feature as usize] = VACANT);
        } else {
            slots.fill(VACANT);
        }
    }

    /// For a vocabulary smaller than the batch, where no entry need wait for the one before it.
    fn number_by_scanning(&mut self, feature_count: u32) {
        let mut slots = vec![VACANT; feature_count as usize];
        for listed in std::iter::once(&self.embedded).chain(&self.linear) {
            listed.entries.iter().for_each(|entry| slots[entry.feature as usize] = 0);
        }
        self.slot_features.clear();
        self.slot_features.extend((0..feature_count).filter(|&feature| slots[feature as usize] == 0));
        self.slot_features.iter().zip(0..).for_each(|(&feature, slot)| slots[feature as usize] = slot);
        for listed in std::iter::once(&mut self.embedded).chain(&mut self.linear) {
            listed.entries.iter_mut().for_each(|entry| entry.slot = slots[entry.feature as usize]);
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
        for feature_count in [1, 50, 2000, u32::MAX, 9_000, 2000, 20_000] {
            let features: Vec<u32> = (0..500).map(|_| random.random_range(0..feature_count)).collect();
            batch.embedded.clear();
            let entry = |feature| Entry { feature, value: 1.0, ..Entry::default() };
            batch.embedded.push_present(features.repeat(2).into_iter().map(entry));
            batch.number_features(feature_count);
            assert!(batch.slot_features.iter().sorted().eq(features.iter().unique().sorted()));
            assert!(
                batch
                    .embedded
                    .row(0)
                    .iter()
                    .all(|entry| batch.slot_features[entry.slot as usize] == entry.feature)
            );
        }
    }
}
