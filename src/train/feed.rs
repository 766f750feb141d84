//! Turns a split's rows into batches.

use std::ops::Range;

use itertools::Itertools;
use tch::{Device, Kind, Tensor};

use crate::data::{Layout, Rows, Schema};
use crate::ops::system::prefetch;
use crate::ops::{Batch, Entry, Input, Listed, Padded};

/// How far ahead of the row being copied the next ones are asked for.
const ROWS_AHEAD: usize = 16;

/// How ops run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    /// Fused CPU kernels, for one trial.
    Kernels,
    /// libtorch expressions, for a stack of trials on any device.
    Expressions(Device),
}

impl Engine {
    pub fn device(self) -> Device {
        match self {
            Self::Kernels => Device::Cpu,
            Self::Expressions(device) => device,
        }
    }
}

/// How the models use one field.
#[derive(Clone, Copy)]
pub(super) struct Usage {
    linear: bool,
    /// Its index among the embedded fields.
    pub embedded: Option<u16>,
}

/// Reads rows entry by entry.
pub(super) struct Reader<'a> {
    rows: &'a Rows,
    /// By field; empty for data without fields.
    usage: Vec<Usage>,
    /// Whether each field is both linear and embedded.
    is_uniform: bool,
    /// Whether the linear part has other fields than the embedded part.
    has_two_parts: bool,
    /// The embedded fields.
    embedded: Vec<u16>,
}

impl<'a> Reader<'a> {
    pub fn new(schema: &Schema, rows: &'a Rows) -> Self {
        let (fields, mut indices) = (schema.fields.as_deref().unwrap_or_default(), 0..u16::MAX);
        let usage = fields.iter().map(|field| Usage {
            linear: field.linear,
            embedded: field.embedded.then(|| indices.next()).flatten(),
        });
        Self {
            rows,
            usage: usage.collect(),
            embedded: (0..).zip(fields).filter(|(_, field)| field.embedded).map(|(index, _)| index).collect(),
            is_uniform: fields.iter().all(|field| field.linear && field.embedded),
            has_two_parts: fields.iter().any(|field| field.linear != field.embedded),
        }
    }

    /// (feature, value, usage, position) of each entry, absent ones too.
    pub fn entries(&self, row: usize) -> impl ExactSizeIterator<Item = (u32, f32, Usage, u16)> {
        let range = self.rows.entries(row);
        let values = self.rows.values.as_ref().map(|values| &values[range.clone()]);
        let fields = match &self.rows.layout {
            Layout::Ragged { fields: Some(fields), .. } => Some(&fields[range.clone()]),
            _ => None,
        };
        self.rows.features[range].iter().enumerate().map(move |(position, &feature)| {
            let field = fields.map_or(position, |fields| fields[position].into());
            let usage = self.usage.get(field).copied().unwrap_or(Usage { linear: true, embedded: Some(0) });
            (feature, values.map_or(1.0, |values| values[position]), usage, position as u16)
        })
    }

    fn fill(&self, batch: &mut Batch, order: &[u32], range: Range<usize>) {
        let Rows { features, values, labels, weights, layout, .. } = self.rows;
        let (features, values, labels, weights) =
            (&features[..], values.as_deref(), &labels[..], weights.as_deref());
        let rows = &order[range.clone()];
        batch.labels.clear();
        batch.labels.extend(rows.iter().map(|&row| labels[row as usize]));
        batch.weights.clear();
        batch.weights.extend(rows.iter().map(|&row| weights.map_or(1.0, |weights| weights[row as usize])));
        let ahead = |offset: usize| order[(offset + ROWS_AHEAD).min(order.len() - 1)] as usize;
        if let (&Layout::Fixed(width @ 1..), None, true) =
            (layout, values, self.is_uniform && !self.usage.is_empty())
        {
            let row = |offset: usize| {
                prefetch(features, ahead(offset) * width..(ahead(offset) + 1) * width);
                &features[order[offset] as usize * width..][..width]
            };
            return batch.embedded.set_one_hot(width, range.map(row));
        }
        std::iter::once(&mut batch.embedded).chain(&mut batch.linear).for_each(Listed::clear);
        for (offset, row) in range.zip(rows.iter().map(|&row| row as usize)) {
            prefetch(features, self.rows.entries(ahead(offset)));
            values.inspect(|values| prefetch(values, self.rows.entries(ahead(offset))));
            self.push_embedded(&mut batch.embedded, row);
            if let Some(linear) = &mut batch.linear {
                linear.push_present(self.entries(row).map(|(feature, value, usage, position)| Entry {
                    feature,
                    value: if usage.linear { value } else { 0.0 },
                    position,
                    ..Entry::default()
                }));
            }
        }
    }

    #[inline]
    fn push_embedded(&self, listed: &mut Listed, row: usize) {
        if !matches!(self.rows.layout, Layout::Fixed(_)) || self.usage.is_empty() {
            return listed.push_present(self.entries(row).map(|(feature, value, usage, position)| {
                let (value, field) = usage.embedded.map_or((0.0, 0), |field| (value, field));
                Entry { feature, value, field, position, slot: 0 }
            }));
        }
        let range = self.rows.entries(row);
        let features = &self.rows.features[range.clone()];
        let values = self.rows.values.as_ref().map(|values| &values[range]);
        listed.push_present(self.embedded.iter().enumerate().map(|(field, &position)| Entry {
            feature: features[usize::from(position)],
            value: values.map_or(1.0, |values| values[usize::from(position)]),
            field: field as u16,
            position,
            slot: 0,
        }));
    }

    /// The rows, padded, as `[rows, length]` tensors on `device`.
    fn upload(&self, rows: &[u32], device: Device) -> Padded {
        // Attention needs room for one pair.
        let length = rows.iter().map(|&row| self.rows.entries(row as usize).len()).fold(2, usize::max);
        let (mut features, mut fields) = (vec![0i32; rows.len() * length], vec![0i16; rows.len() * length]);
        let (mut linear, mut embedded) = (vec![0f32; rows.len() * length], vec![0f32; rows.len() * length]);
        for (offset, &row) in rows.iter().enumerate() {
            let present = || self.entries(row as usize).filter(|entry| entry.1 != 0.0);
            // Padding repeats a feature of the row, so that no other table row counts as touched.
            features[offset * length..][..length].fill(present().next().map_or(0, |entry| entry.0 as i32));
            for (feature, value, usage, position) in present() {
                let at = offset * length + usize::from(position);
                (features[at], fields[at]) = (feature as i32, usage.embedded.unwrap_or(0) as i16);
                linear[at] = if usage.linear { value } else { 0.0 };
                embedded[at] = if usage.embedded.is_some() { value } else { 0.0 };
            }
        }
        let labels = rows.iter().map(|&row| self.rows.labels[row as usize]).collect_vec();
        let weights = rows.iter().map(|&row| self.rows.weight(row as usize) as f32).collect_vec();
        let shaped = |tensor: Tensor| tensor.view([rows.len() as i64, -1]).to(device);
        let unless_ones = |values: &[f32]| {
            values.iter().any(|&value| value != 1.0).then(|| shaped(Tensor::from_slice(values)))
        };
        let is_in_order = matches!(self.rows.layout, Layout::Fixed(_)) && self.embedded.len() == length;
        Padded {
            features: shaped(Tensor::from_slice(&features)),
            linear: unless_ones(&linear),
            embedded: unless_ones(&embedded),
            fields: (!is_in_order).then(|| shaped(Tensor::from_slice(&fields))),
            labels: shaped(Tensor::from_slice(&labels)),
            weights: unless_ones(&weights),
        }
    }
}

/// The rows of `whole` that `[trials, rows]` names. Indices are stored narrow, and libtorch wants them wide.
fn pick(whole: &Padded, rows: &Tensor) -> Padded {
    let flat = rows.flatten(0, 1);
    whole.map(|all| {
        let picked = all.index_select(0, &flat).unflatten(0, rows.size());
        if picked.is_floating_point() { picked } else { picked.to_kind(Kind::Int64) }
    })
}

/// Some rows of a split, in an order that each trial of a stack may have to itself.
pub struct Feed<'a> {
    reader: Reader<'a>,
    len: usize,
    form: Form,
}

enum Form {
    Listed {
        order: Vec<u32>,
        batch: Batch,
    },
    /// `whole` and `orders` stay on the device, so that a step copies nothing to it.
    Padded {
        whole: Padded,
        orders: Tensor,
        batch: Option<Padded>,
    },
}

impl<'a> Feed<'a> {
    /// Every row, in the split's order.
    pub fn new(schema: &Schema, rows: &'a Rows, engine: Engine, trials: usize) -> Self {
        Self::of_some(schema, rows, (0..rows.len() as u32).collect(), engine, trials)
    }

    /// The rows, in equal parts for one trial after another.
    pub fn dealt(schema: &Schema, rows: &'a Rows, engine: Engine, trials: usize) -> Self {
        let mut feed = Self::new(schema, rows, engine, trials);
        feed.reorder(rows.indices().chunks(rows.len() / trials).map(<[u32]>::to_vec).collect());
        feed
    }

    pub fn of_some(schema: &Schema, rows: &'a Rows, chosen: Vec<u32>, engine: Engine, trials: usize) -> Self {
        let (reader, len) = (Reader::new(schema, rows), chosen.len());
        let form = match engine {
            Engine::Kernels => {
                let mut batch = Batch::default();
                batch.linear = reader.has_two_parts.then(Listed::default);
                Form::Listed { order: chosen, batch }
            }
            Engine::Expressions(device) => {
                let orders =
                    Tensor::arange(len as i64, (Kind::Int, device)).expand([trials as i64, -1], false);
                Form::Padded { whole: reader.upload(&chosen, device), orders, batch: None }
            }
        };
        Self { reader, len, form }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Gives each trial its order of every row.
    pub fn reorder(&mut self, mut each: Vec<Vec<u32>>) {
        match &mut self.form {
            Form::Listed { order, .. } => *order = each.swap_remove(0),
            Form::Padded { orders, .. } => {
                let each: Vec<Tensor> =
                    each.iter().map(|order| Tensor::from_slice::<i32>(bytemuck::cast_slice(order))).collect();
                *orders = Tensor::stack(&each, 0).to(orders.device());
            }
        }
    }

    /// The rows at `range` of the order, for kernels, and without slots.
    pub(super) fn listed(&mut self, range: Range<usize>) -> &mut Batch {
        let Form::Listed { order, batch } = &mut self.form else { unreachable!("a stack takes padded rows") };
        self.reader.fill(batch, order, range);
        batch
    }

    /// The rows at `range` of the order, to be scored.
    pub fn batch(&mut self, range: Range<usize>) -> Input<'_> {
        match &mut self.form {
            Form::Listed { order, batch } => {
                self.reader.fill(batch, order, range);
                Input::Listed(batch)
            }
            Form::Padded { whole, orders, batch } => {
                let rows = orders.narrow(1, range.start as i64, range.len() as i64);
                Input::Padded(batch.insert(pick(whole, &rows)))
            }
        }
    }

    /// The rows at `range` of the order, as `count` equal batches: `[count · trials, rows, length]`.
    pub(super) fn batches(&self, range: Range<usize>, count: usize) -> Padded {
        let Form::Padded { whole, orders, .. } = &self.form else {
            unreachable!("kernels take one batch at a time")
        };
        let rows = orders.narrow(1, range.start as i64, range.len() as i64);
        pick(whole, &rows.unflatten(1, [count as i64, -1]).transpose(0, 1).flatten(0, 1))
    }
}
