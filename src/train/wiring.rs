//! The entries that one trial sees, as values of an ONNX graph.

use itertools::Itertools;

use crate::data::{Owner, Schema, WiredField};
use crate::onnx::Wire;
use crate::ops::{Entries, WiredRows};

/// `schema` is the trial's own view. `wired` has at least one element.
pub fn wired_rows(schema: &Schema, wired: &[WiredField]) -> WiredRows {
    // Data without fields counts as one, in both parts.
    let (is_linear, is_embedded): (Vec<bool>, Vec<bool>) = match &schema.fields {
        Ok(fields) => fields.iter().map(|field| (field.linear, field.embedded)).unzip(),
        Err(_) => (vec![true], vec![true]),
    };
    let (linear, _) = part(wired, &is_linear);
    let (embedded, fields) = part(wired, &is_embedded);
    WiredRows { linear, embedded, fields }
}

/// The entries of the fields that are used, and each one's index among those, unless that is its index in the row.
fn part(wired: &[WiredField], is_used: &[bool]) -> (Entries, Option<Wire>) {
    let shares = is_used.iter().map(|&is_used| f32::from(u8::from(is_used))).collect_vec();
    let used_before = |field: usize| is_used[..field].iter().filter(|&&is_used| is_used).count() as i64;
    let chosen = wired.iter().filter(|own| match own.owner {
        Owner::Single(field) | Owner::Several(field) => is_used[field],
        Owner::Mixed(_) => true,
    });
    let chosen = chosen.collect_vec();
    if chosen.is_empty() {
        let features = wired[0].features.clone();
        return (Entries { values: features.filled(0f32), features }, None);
    }
    let joined = |of: &dyn Fn(&WiredField) -> Wire| {
        Wire::concatenate(&chosen.iter().map(|own| of(own)).collect_vec(), 1)
    };
    let values = joined(&|own| match &own.owner {
        Owner::Mixed(fields) => &own.values * fields.pick(&shares),
        _ => own.values.clone(),
    });
    let index_of = |own: &WiredField| match &own.owner {
        Owner::Single(field) | Owner::Several(field) => own.features.filled(used_before(*field)),
        Owner::Mixed(fields) => fields.pick(&(0..is_used.len()).map(used_before).collect_vec()),
    };
    let is_in_order = chosen.iter().all(|own| matches!(own.owner, Owner::Single(_)));
    (
        Entries { features: joined(&|own| own.features.clone()), values },
        (!is_in_order).then(|| joined(&index_of)),
    )
}
