//! The open set of model kinds.

use anyhow::{Context, Result};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Map;

use super::Builder;
use crate::data::Rows;
use crate::ops::{Parameter, Pass, Value};

/// Keys and values, as an experiment file gives them.
pub type Settings = Map<String, serde_json::Value>;

/// A built model. It holds handles on its parameters, and no values.
pub trait Model: Sync {
    /// Of shape `[1]`: the prediction in a regression, and the logit in a binary task.
    fn score(&self, pass: &Pass) -> Value;

    /// The values, row after row, of its parameters with [`Role::Memory`](crate::ops::Role::Memory).
    fn memorise(&self, _train: &Rows) -> Vec<(Parameter, Vec<f32>)> {
        Vec::new()
    }

    /// Whether each pair adds aᵢⱼ pᵀ(xᵢvᵢ ⊙ xⱼvⱼ) to the score, as in AFM, with p in the parameter `projection`.
    #[doc(hidden)]
    fn sums_attended_pairs(&self) -> bool {
        false
    }
}

impl<F: Fn(&Pass) -> Value + Sync> Model for F {
    fn score(&self, pass: &Pass) -> Value {
        self(pass)
    }
}

/// A model's settings, which know how to build it. Its fields are its keys in an experiment file, and it
/// needs `#[serde(default)]`.
pub trait Kind: Default + Serialize + DeserializeOwned {
    /// The value of `kind` that selects it.
    const NAME: &'static str;
    /// Its name as its paper spells it.
    #[doc(hidden)]
    const TITLE: &'static str = Self::NAME;
    /// Its full name and source, for `repro models`.
    const PAPER: &'static str = "";
    /// Its score, likewise.
    const EQUATION: &'static str = "";
    /// Whether it gets an FM start when `pretrain` is left out.
    const STARTS_FROM_FM: bool = false;
    /// Whether it is a floor for other models to clear. It is then whole after [`Model::memorise`], and takes no step.
    const IS_FLOOR: bool = false;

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
    /// What stored trials know it by. A built-in kind and a user's never have the same.
    pub identity: String,
    pub title: &'static str,
    pub paper: &'static str,
    pub equation: &'static str,
    pub starts_from_fm: bool,
    pub is_floor: bool,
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
    /// Built-in kinds whose names a user's have taken. Their stored models still score.
    replaced: Vec<Registered>,
}

/// In format 1 a bare name stood for these built-in kinds, and otherwise for a user's. It still does.
const FIRST_KINDS: [&str; 10] =
    ["lr", "fm", "fnn", "pnn", "deepfm", "nfm", "afm", "dnn", "wide_deep", "lookup"];

impl Registry {
    pub(super) fn empty() -> Self {
        Self { kinds: Vec::new(), replaced: Vec::new() }
    }

    /// Adds a kind, which may take a built-in one's name. `repro schema` takes the types of its keys from their
    /// defaults.
    ///
    /// # Panics
    /// If another kind that was added has its name.
    pub fn with<K: Kind>(self) -> Self {
        let identity =
            if FIRST_KINDS.contains(&K::NAME) { format!("own::{}", K::NAME) } else { K::NAME.into() };
        self.add::<K>(identity, |generator| {
            generator.into_root_schema_for_value(&K::default()).unwrap_or_default()
        })
    }

    pub(super) fn with_built_in<K: Kind + JsonSchema>(self) -> Self {
        let identity =
            if FIRST_KINDS.contains(&K::NAME) { K::NAME.into() } else { format!("repro::{}", K::NAME) };
        self.add::<K>(identity, SchemaGenerator::into_root_schema_for::<K>)
    }

    fn add<K: Kind>(mut self, identity: String, schema: fn(SchemaGenerator) -> Schema) -> Self {
        assert!(self.identified(&identity).is_err(), "there is a kind named `{}` already", K::NAME);
        self.replaced.extend(self.kinds.extract_if(.., |kind| kind.name == K::NAME));
        self.kinds.push(Registered {
            name: K::NAME,
            identity,
            title: K::TITLE,
            paper: K::PAPER,
            equation: K::EQUATION,
            starts_from_fm: K::STARTS_FROM_FM,
            is_floor: K::IS_FLOOR,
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

    /// The kind that a stored trial had.
    #[doc(hidden)]
    pub fn identified(&self, identity: &str) -> Result<&Registered> {
        self.kinds.iter().chain(&self.replaced).find(|kind| kind.identity == identity).with_context(|| {
            let name = identity.rsplit("::").next().unwrap_or_default();
            format!("this model is of another program's kind `{name}`; use the program that trained it")
        })
    }

    #[doc(hidden)]
    pub fn kinds(&self) -> &[Registered] {
        &self.kinds
    }
}

/// A struct's fields as settings.
pub fn to_settings(fields: &impl Serialize) -> Settings {
    match serde_json::to_value(fields) {
        Ok(serde_json::Value::Object(settings)) => settings,
        _ => panic!("settings must be a struct with named fields"),
    }
}
