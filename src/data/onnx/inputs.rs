//! The graph's inputs, which the encoders of all folds share.

use std::collections::HashSet;

use indexmap::IndexMap;

use crate::data::columns::encoder::{Encoder, Features};

use crate::onnx::{Type, Wire, Writer};

pub struct Input {
    pub wire: Wire,
    pub element: Type,
    /// Whether a row has a list of elements, and not just one.
    pub is_list: bool,
    /// What to put in it.
    pub meaning: String,
}

pub struct Inputs {
    writer: Writer,
    /// The columns that some field or side table needs as text.
    texts: HashSet<String>,
    declared: IndexMap<(String, i32), Input>,
}

impl Inputs {
    pub fn new(encoders: &[Encoder]) -> Self {
        let mut texts = HashSet::new();
        for encoder in encoders {
            let Features::Table(columns) = &encoder.features else { continue };
            let listed = columns.fields_and_keys().filter(|field| columns.listed_values(field).is_some());
            texts.extend(listed.map(|field| field.column.clone()));
            texts.extend(columns.sides.iter().map(|side| side.on.clone()));
        }
        Self { writer: Writer::default(), texts, declared: IndexMap::new() }
    }

    pub fn all(&self) -> impl Iterator<Item = &Input> {
        self.declared.values()
    }

    /// `[rows, 1]` of 1. There must be an input.
    pub(super) fn ones(&self) -> Wire {
        let first = &self.declared[0].wire;
        Wire::concatenate(&[first.length(0), first.vector(&[1i64])], 0).shape_filled(1f32)
    }

    pub(super) fn is_text(&self, column: &str) -> bool {
        self.texts.contains(column)
    }

    /// `[rows]`.
    pub(super) fn single(&mut self, name: &str, element: Type, meaning: &str) -> Wire {
        self.declare(name, element, None, meaning)
    }

    /// `[rows, length]`. Inputs whose lists have one `length` give it one name.
    pub(super) fn list(&mut self, name: &str, element: Type, length: &str, meaning: &str) -> Wire {
        self.declare(name, element, Some(length), meaning)
    }

    fn declare(&mut self, name: &str, element: Type, length: Option<&str>, meaning: &str) -> Wire {
        let axes: Vec<&str> = ["rows"].into_iter().chain(length).collect();
        let new = || Input {
            wire: Wire::input(&self.writer, name, element, &axes, meaning),
            element,
            is_list: length.is_some(),
            meaning: meaning.to_owned(),
        };
        self.declared.entry((name.to_owned(), element as i32)).or_insert_with(new).wire.clone()
    }
}
