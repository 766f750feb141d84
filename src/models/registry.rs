//! The open set of model kinds.

use anyhow::{Context, Result};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tch::Tensor;

use super::Builder;
use crate::data::Rows;
use crate::ops::{Parameter, Pass};

/// Keys and values, as an experiment file gives them.
pub type Settings = Map<String, Value>;

/// A built model. It holds handles on its parameters, and no values.
pub trait Model: Sync {
    /// `[trials, rows, 1]`: the prediction in a regression, and the logit in a binary task.
    fn score(&self, pass: &Pass) -> Tensor;

    /// The values, row after row, of its parameters with [`Role::Memory`](crate::ops::Role::Memory).
    fn memorise(&self, _train: &Rows) -> Vec<(Parameter, Vec<f32>)> {
        Vec::new()
    }
}

impl<F: Fn(&Pass) -> Tensor + Sync> Model for F {
    fn score(&self, pass: &Pass) -> Tensor {
        self(pass)
    }
}

/// A model's settings, which know how to build it. Its fields are its keys in an experiment file, and it
/// needs `#[serde(default)]`. Trials that differ only in keys ending in `dropout` or `l2` may be stacked, so
/// such keys must enter the model through [`Builder::rate`].
pub trait Kind: Default + Serialize + DeserializeOwned {
    /// The value of `kind` that selects it.
    const NAME: &'static str;
    /// Whether it gets an FM start when `pretrain` is left out.
    const STARTS_FROM_FM: bool = false;

    /// Keys that were added later, each with the value that gives the results from before it. At that value a key
    /// does not enter a trial's name, so stored trials stay valid, and stored models get it.
    fn neutral() -> Settings {
        Settings::new()
    }

    /// Fills in defaults that depend on other keys.
    fn complete(&mut self) {}

    /// Declares the parameters, and returns what computes with them. An error refuses the trial.
    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static>;
}

/// A [`Kind`] behind untyped settings. Keys that are not its own are ignored.
pub struct Registered {
    pub name: &'static str,
    pub starts_from_fm: bool,
    /// Its keys, with their defaults.
    pub defaults: Settings,
    /// See [`Kind::neutral`].
    pub neutral: Settings,
    /// Its keys, checked and completed.
    pub resolve: fn(&Settings) -> serde_json::Result<Settings>,
    pub build: fn(&Settings, &mut Builder) -> Result<Box<dyn Model>>,
    /// The JSON Schema of its keys.
    pub schema: fn(SchemaGenerator) -> Schema,
}

/// The kinds that experiment files may name. The default holds the built-in ones.
pub struct Registry {
    kinds: Vec<Registered>,
}

impl Default for Registry {
    fn default() -> Self {
        Self { kinds: Vec::new() }
            .with_described::<super::lr::Lr>()
            .with_described::<super::fm::Fm>()
            .with_described::<super::fnn::Fnn>()
            .with_described::<super::pnn::Pnn>()
            .with_described::<super::deepfm::DeepFm>()
            .with_described::<super::nfm::Nfm>()
            .with_described::<super::afm::Afm>()
            .with_described::<super::dnn::Dnn>()
            .with_described::<super::wide_deep::WideDeep>()
            .with_described::<super::lookup::Lookup>()
    }
}

impl Registry {
    /// Adds a kind. `repro schema` takes the types of its keys from their defaults.
    ///
    /// # Panics
    /// If its name is taken.
    pub fn with<K: Kind>(self) -> Self {
        self.add::<K>(|generator| generator.into_root_schema_for_value(&K::default()).unwrap_or_default())
    }

    fn with_described<K: Kind + JsonSchema>(self) -> Self {
        self.add::<K>(SchemaGenerator::into_root_schema_for::<K>)
    }

    fn add<K: Kind>(mut self, schema: fn(SchemaGenerator) -> Schema) -> Self {
        assert!(self.get(K::NAME).is_err(), "there is a kind named `{}` already", K::NAME);
        self.kinds.push(Registered {
            name: K::NAME,
            starts_from_fm: K::STARTS_FROM_FM,
            defaults: to_settings(&K::default()),
            neutral: K::neutral(),
            resolve: |settings| {
                let mut kind = K::deserialize(settings)?;
                kind.complete();
                Ok(to_settings(&kind))
            },
            build: |settings, builder| Ok(Box::new(K::deserialize(settings)?.build(builder)?)),
            schema,
        });
        self
    }

    #[doc(hidden)]
    pub fn get(&self, name: &str) -> Result<&Registered> {
        self.kinds
            .iter()
            .find(|kind| kind.name == name)
            .with_context(|| format!("this program has no model kind `{name}`"))
    }

    #[doc(hidden)]
    pub fn kinds(&self) -> &[Registered] {
        &self.kinds
    }
}

/// A struct's fields as settings.
pub fn to_settings(fields: &impl Serialize) -> Settings {
    match serde_json::to_value(fields) {
        Ok(Value::Object(settings)) => settings,
        _ => panic!("settings must be a struct with named fields"),
    }
}
