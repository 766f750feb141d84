//! An experiment file's values, each with its line, and the mistakes found in them.

use std::cell::RefCell;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use toml_edit::{Document, Item};

use super::forms::key_names;
pub use crate::suggest::suggestion;

/// A parsed file with its `--set` overrides applied. Paths into it are keys, or indices written as text.
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    /// `1.0` is held as `1`, so that the two mean the same everywhere.
    pub root: Map<String, Value>,
    document: Document<String>,
    overrides: Vec<(Vec<String>, String)>,
    mistakes: RefCell<Vec<(usize, String)>>,
}

impl Source {
    pub fn read(path: &Path, overrides: &[String]) -> Result<Self> {
        let mut text = String::new();
        std::fs::File::open(path)
            .and_then(|file| encoding_rs_io::DecodeReaderBytes::new(file).read_to_string(&mut text))
            .with_context(|| format!("cannot read the experiment file {}", path.display()))?;
        Self::parse(path, text, overrides)
    }

    /// `path` names the text in messages, and anchors its relative paths.
    pub fn parse(path: &Path, text: String, overrides: &[String]) -> Result<Self> {
        let document = Document::parse(text.clone()).map_err(|error| {
            let line = error.span().map_or(1, |span| line_at(&text, span.start));
            anyhow!("{}:{line}: {error}", path.display())
        })?;
        let root = to_map(toml::from_str(&text).with_context(|| path.display().to_string())?);
        let source = Self {
            path: path.to_owned(),
            text,
            root,
            document,
            overrides: Vec::new(),
            mistakes: RefCell::default(),
        };
        source.with_overrides(overrides)
    }

    pub fn with_overrides(mut self, overrides: &[String]) -> Result<Self> {
        for assignment in overrides {
            self.set(assignment).with_context(|| format!("--set {assignment}"))?;
        }
        Ok(self)
    }

    /// The values of a stored run's experiment.
    pub fn stored(root: &Map<String, Value>) -> Result<Self> {
        Ok(Self { root: root.clone(), ..Self::parse("run.json".as_ref(), String::new(), &[])? })
    }

    fn set(&mut self, assignment: &str) -> Result<()> {
        // A quoted key may hold `=` itself.
        let mut halves =
            assignment.match_indices('=').map(|(at, _)| (&assignment[..at], &assignment[at + 1..]));
        let whole_key = halves.clone().find(|(key, _)| toml_edit::Key::parse(key.trim()).is_ok());
        let (key, value) = whole_key.or(halves.next()).context("write KEY=VALUE, as in train.epochs=5")?;
        let keys = toml_edit::Key::parse(key.trim()).map_err(|error| anyhow!("{}", error.message()))?;
        let keys: Vec<String> = keys.iter().map(|key| key.get().to_owned()).collect();
        // Shells eat quotes, so a bare word is a string.
        let value = match value.trim().parse::<toml::Value>() {
            Ok(value) => to_json(value),
            Err(_) if !value.trim().starts_with(['[', '{', '"', '\'']) => value.trim().into(),
            Err(error) => bail!("not a TOML value: {}", error.message()),
        };
        let (last, parents) = keys.split_last().context("the key is empty")?;
        let mut table = &mut self.root;
        for parent in parents {
            let inner = table.entry(parent).or_insert_with(|| Map::new().into());
            table = inner.as_object_mut().with_context(|| format!("`{parent}` is not a table"))?;
        }
        // A value replaces a sweep of the same key, and a sweep replaces a value.
        for sweep in ["grid", "random"] {
            if let Some(Value::Object(swept)) = table.get_mut(sweep) {
                swept.shift_remove(last);
            }
        }
        remove_from_points(table, last);
        table.insert(last.clone(), value);
        if let [owners @ .., sweep] = parents
            && (sweep == "grid" || sweep == "random")
            && let Some(owner) =
                owners.iter().try_fold(&mut self.root, |table, key| table[key].as_object_mut())
        {
            owner.shift_remove(last);
            remove_from_points(owner, last);
        }
        self.overrides.push((keys, assignment.to_owned()));
        Ok(())
    }

    /// Whether a `--set` names this key, or replaces a whole sweep.
    pub fn overrides_key(&self, key: &str) -> bool {
        let mut names = self.overrides.iter().filter_map(|(keys, _)| keys.last());
        names.any(|name| name == key || ["grid", "random", "points"].contains(&name.as_str()))
    }

    pub fn get(&self, path: &[&str]) -> Option<&Value> {
        let (first, rest) = path.split_first()?;
        rest.iter().try_fold(self.root.get(*first)?, |value, key| match value {
            Value::Array(items) => items.get(key.parse::<usize>().ok()?),
            _ => value.get(key),
        })
    }

    /// The value at `path` as a `T`. `None` if it is absent, or wrong, which is then recorded.
    pub fn typed<T: DeserializeOwned>(&self, path: &[&str]) -> Option<T> {
        self.convert(path, self.get(path)?)
    }

    fn convert<T: DeserializeOwned>(&self, path: &[&str], value: &Value) -> Option<T> {
        let error = match serde_path_to_error::deserialize(value) {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        let inner = error.path().iter().map(|segment| match segment {
            serde_path_to_error::Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        });
        let inner: Vec<String> = inner.collect();
        let full: Vec<&str> = path.iter().copied().chain(inner.iter().map(String::as_str)).collect();
        self.mistake(&full, plain_words(&error.inner().to_string()));
        None
    }

    /// Records a mistake at `path`. All are reported together by [`Self::finish`].
    pub fn mistake(&self, path: &[&str], message: impl AsRef<str>) {
        let overlaps = |keys: &[String]| keys.iter().zip(path).all(|(a, b)| a == b);
        let (line, in_file) = self.line(path);
        let set =
            self.overrides.iter().rfind(|(keys, _)| overlaps(keys) && (keys.len() <= path.len() || !in_file));
        let location =
            set.map_or_else(|| format!("{}:{line}", self.path.display()), |(_, set)| format!("--set {set}"));
        let key = path.iter().filter(|key| key.parse::<usize>().is_err()).join(".");
        let subject = if key.is_empty() { key } else { format!("{key}: ") };
        self.mistakes.borrow_mut().push((line, format!("{location}: {subject}{}", message.as_ref())));
    }

    /// Records every key of the table at `path` that is not among `valid`.
    pub fn allow(&self, path: &[&str], valid: &[String]) {
        let table =
            if path.is_empty() { Some(&self.root) } else { self.get(path).and_then(Value::as_object) };
        for key in table.into_iter().flat_map(Map::keys).filter(|key| !valid.contains(key)) {
            let hint = suggestion(key, valid.iter().map(String::as_str));
            self.mistake(&[path, &[key]].concat(), format!("unknown key `{key}`; {hint}"));
        }
    }

    /// The table at `path`, with a mistake recorded for each wrong key. Those keys are taken to be absent.
    pub fn table<T: DeserializeOwned + JsonSchema + Default>(&self, path: &[&str]) -> T {
        let valid = key_names::<T>();
        self.allow(path, &valid);
        let mut table = self.typed::<Map<String, Value>>(path).unwrap_or_default();
        table.retain(|key, value| {
            let alone = Value::Object(Map::from_iter([(key.clone(), value.clone())]));
            valid.contains(key) && self.convert::<T>(path, &alone).is_some()
        });
        self.convert(path, &table.into()).unwrap_or_default()
    }

    /// Fails with every recorded mistake, in the file's order.
    pub fn finish(&self) -> Result<()> {
        let mistakes: Vec<String> =
            self.mistakes.take().into_iter().sorted().map(|(_, text)| text).unique().collect();
        match mistakes.as_slice() {
            [] => Ok(()),
            [one] => bail!("{one}"),
            many => bail!("{} mistakes:\n{}", many.len(), many.join("\n")),
        }
    }

    /// The line of the longest part of `path` that the file has, and whether that is all of it.
    fn line(&self, path: &[&str]) -> (usize, bool) {
        let (mut item, mut offset): (&Item, usize) = (self.document.as_item(), 0);
        for key in path {
            let named = item.as_table_like().and_then(|table| table.get_key_value(key));
            let indexed = || {
                key.parse::<usize>().ok().and_then(|index| item.get(index)).map(|item| (item.span(), item))
            };
            let Some((span, inner)) = named.map(|(key, item)| (key.span(), item)).or_else(indexed) else {
                return (line_at(&self.text, offset), false);
            };
            (item, offset) = (inner, span.map_or(offset, |span| span.start));
        }
        (line_at(&self.text, offset), true)
    }
}

fn remove_from_points(table: &mut Map<String, Value>, key: &str) {
    let points = table.get_mut("points").and_then(Value::as_array_mut).into_iter().flatten();
    points.filter_map(Value::as_object_mut).for_each(|point| drop(point.shift_remove(key)));
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

fn to_map(table: toml::Table) -> Map<String, Value> {
    table.into_iter().map(|(key, value)| (key, to_json(value))).collect()
}

pub(super) fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => (number as i64).into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::String(text) => text.into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => to_map(table).into(),
        date_or_not_finite => date_or_not_finite.to_string().into(),
    }
}

/// Rewords a serde message for people who write TOML, not Rust.
pub fn plain_words(message: &str) -> String {
    if message.starts_with("unknown field") || message.starts_with("unknown variant") {
        let mut names = message.split('`').skip(1).step_by(2);
        let name = names.next().unwrap_or_default();
        let what = if message.starts_with("unknown field") { "key" } else { "value" };
        return format!("unknown {what} `{name}`; {}", suggestion(name, names));
    }
    let words = [
        ("expected usize", "expected a whole number, 0 or more"),
        ("expected u64", "expected a whole number, 0 or more"),
        ("expected u32", "expected a whole number, 0 or more"),
        ("expected f64", "expected a number"),
        ("expected a boolean", "expected true or false"),
        ("expected a sequence", "expected a list in [brackets]"),
        ("expected a map", "expected a table"),
        ("missing field", "missing key"),
    ];
    words.iter().fold(message.to_owned(), |message, (rust, plain)| message.replace(rust, plain))
}
