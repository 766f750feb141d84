//! Rows that take some fields from one row and the others from another, such as a user's and an item's.

use super::dataset::{Layout, Rows};

/// A row of each of two sources. `None` leaves that source's fields out.
pub type RowPair = [Option<u32>; 2];

impl Rows {
    /// `is_second` says for each field which source has it. The rows have labels of 0, and no weights.
    pub fn merged(sources: [&Self; 2], is_second: &[bool], pairs: &[RowPair]) -> Self {
        let width = is_second.len();
        let is_fixed = sources.iter().all(|rows| matches!(rows.layout, Layout::Fixed(_)))
            && pairs.as_flattened().iter().all(Option::is_some);
        // Each entry's source, and its index there.
        let mut entries: Vec<(usize, usize)> = Vec::with_capacity(pairs.len() * width);
        let layout = if is_fixed {
            for pair in pairs {
                let starts = pair.map(|row| row.unwrap_or(0) as usize * width);
                let sides = is_second.iter().map(|&is_second| usize::from(is_second));
                entries.extend(sides.enumerate().map(|(field, side)| (side, starts[side] + field)));
            }
            Layout::Fixed(width)
        } else {
            let field = |&(side, entry): &(usize, usize)| sources[side].field(entry).unwrap_or(0);
            let mut starts = vec![0];
            for pair in pairs {
                let own = |side: usize| {
                    let all = pair[side]
                        .map_or(0..0, |row| sources[side].entries(row as usize))
                        .map(move |entry| (side, entry));
                    all.filter(move |entry| usize::from(is_second[usize::from(field(entry))]) == side)
                };
                entries.extend(
                    itertools::merge_join_by(own(0), own(1), |a, b| field(a) <= field(b))
                        .map(itertools::Either::into_inner),
                );
                starts.push(entries.len() as u64);
            }
            Layout::Ragged {
                starts: starts.into(),
                fields: Some(entries.iter().map(field).collect::<Vec<_>>().into()),
            }
        };
        let features = sources.map(|rows| &rows.features[..]);
        let values =
            || entries.iter().map(|&(side, entry)| sources[side].value(entry)).collect::<Vec<_>>().into();
        Self {
            layout,
            features: entries.iter().map(|&(side, entry)| features[side][entry]).collect::<Vec<_>>().into(),
            values: sources.iter().any(|rows| rows.values.is_some()).then(values),
            labels: vec![0.0; pairs.len()].into(),
            weights: None,
            groups: None,
        }
    }
}
