//! The set of kinds: their sizes, and what a user's own may and may not do.

use repro::data::Task;
use repro::experiment::{Experiment, shipped};
use repro::prelude::*;
use repro::train::{Engine, Setup, footprint};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::*;

/// Ten fields, with as many features as the paper's table has rows.
fn parameters(setup: Setup, features: u32) -> i64 {
    let mut data = dataset(&random_rows(Form::OneHot, 10, 10, 1), Form::OneHot, 10, Task::Binary);
    data.schema.feature_count = features;
    let fields = data.schema.fields.as_mut().unwrap();
    (fields[0].name, fields[1].name) = ("user".into(), "item".into());
    footprint(&REGISTRY, &data, setup, Engine::Kernels).unwrap().parameters as i64
}

#[test]
fn with_the_published_settings_each_has_the_published_number_of_parameters() {
    // The departures: no bias before batch norm, one bias in a score, and FinalMLP's gates' rows for other columns.
    let published = [
        ("ffm", 490_400, 0),
        ("fwfm", 107_826, 0),
        ("fmfm", 59_730, 0),
        ("hofm", 113_170, 0),
        ("dcn", 418_591, -1200),
        ("dcnv2", 458_391, -1200),
        ("xdeepfm", 429_809, -1200 - 1),
        ("autoint_plus", 622_180, -1200 - 1),
        ("fibinet", 743_480, -1200),
        ("masknet", 571_691, 0),
        ("finalmlp", 253_392, -500 - 1 + 10 * (5399 - 5040)),
    ];
    let source = shipped::open("bars_family_frappe".as_ref(), &[]).unwrap();
    let trials = Experiment::new(source, &REGISTRY, None).unwrap().trials;
    for (trial, (model, count, departure)) in
        published.map(|row| (trials.iter().find(|trial| trial.model == row.0).unwrap(), row))
    {
        let features = if model == "finalmlp" { 5399 } else { 5389 };
        assert_eq!((trial.model.as_str(), parameters(trial.setup(), features)), (model, count + departure));
    }
    let without_network = [
        ("dcn", json!({"cross_layers": 6}), 55_191),
        ("dcnv2", json!({"cross_layers": 4}), 94_391),
        ("xdeepfm", json!({"feature_maps": [64, 64, 64]}), 147_984),
        ("autoint", json!({"attention_layers": 6, "attention_size": 128, "heads": 4}), 306_051),
    ];
    for (kind, own, count) in without_network {
        let settings = settings(&[&json!({"protocol": "bars", "embedding_size": 10, "hidden": []}), &own]);
        assert_eq!(parameters(Setup { kind, settings: &settings, seed: 1 }, 5389), count, "{kind}");
    }
    for (size, hundredths_of_a_million) in [(128, 447), (256, 893)] {
        let settings = settings(&[&json!({"embedding_size": size, "hidden": [512, 512, 256, 128, 64]})]);
        let count = parameters(Setup { kind: "deep_crossing", settings: &settings, seed: 1 }, 5382);
        assert_eq!((count + 5000) / 10_000, hundredths_of_a_million);
    }
}

/// A user's kind under a built-in name. `form` picks what it does.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Own {
    form: String,
    noise: f64,
    /// Despite its name, a constant of the graph.
    scale_l2: f64,
}

/// The same, under the name of a kind that format 1 did not have.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
struct Later(Own);

impl Kind for Later {
    const NAME: &str = "fwfm";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        self.0.build(builder)
    }
}

impl Kind for Own {
    const NAME: &str = "fm";

    fn build(&self, builder: &mut Builder) -> Result<impl Model + 'static> {
        let fields = Fields::new(builder, Size(4))?;
        let (form, noise, scale) = (self.form.clone(), builder.rate(self.noise), self.scale_l2);
        let first = Mlp::new(builder, fields.width, &MlpSettings::default());
        let scope = &mut builder.scope("second");
        let second = Mlp::new(scope, 5, &MlpSettings::default());
        if form == "twice" {
            Mlp::new(scope, 5, &MlpSettings::default());
        }
        Ok(move |pass: &Pass| {
            let x = pass.dropout(&fields.forward(pass), noise) * scale;
            match form.as_str() {
                "narrow" => second.forward(pass, &x),
                "broadcast" => &x + fields.matrix(pass),
                "vector" => x,
                "raw" => pass.raw(&[first.forward(pass, &x)], [1], |score| score[0].sin()),
                _ => first.forward(pass, &x),
            }
        })
    }
}

#[test]
fn shapes_that_do_not_fit_refuse_the_trial_and_are_named() {
    let (registry, data) = (Registry::default().with::<Own>(), one_hot(10, Task::Binary));
    let cases = [
        ("narrow", "[1, 12] and [5, 128]"),
        ("broadcast", "[12] and [3, 4]"),
        ("vector", "must be [1]"),
        ("twice", "second.projection"),
    ];
    for (form, message) in cases {
        let settings = settings(&[&json!({"form": form})]);
        let setup = Setup { kind: &registry.get("fm").unwrap().identity, settings: &settings, seed: 1 };
        let refusal = footprint(&registry, &data, setup, Engine::Kernels).unwrap_err().to_string();
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn trials_stack_when_their_graphs_agree_whatever_their_keys_are_called() {
    let (registry, data) = (Registry::default().with::<Later>(), one_hot(10, Task::Binary));
    let key = |own| {
        Setup { kind: "fwfm", settings: &settings(&[&own]), seed: 1 }
            .stack_key(&registry, &data.schema)
            .unwrap()
    };
    assert_eq!(key(json!({"noise": 0.1, "l2": 1})), key(json!({"noise": 0.2, "learning_rate": 3})));
    assert_ne!(key(json!({"scale_l2": 0.1})), key(json!({"scale_l2": 0.2})));
    assert_ne!(key(json!({"batch_size": 8})), key(json!({"batch_size": 9})));
    assert_ne!(key(json!({"form": "raw", "noise": 0.1})), key(json!({"form": "raw", "noise": 0.2})));
}

#[test]
fn a_users_kind_may_take_a_built_in_name_and_is_never_taken_for_it() {
    let registry = Registry::default().with::<Own>().with::<Later>();
    for name in ["fm", "fwfm"] {
        let (own, built_in) = (registry.get(name).unwrap(), REGISTRY.get(name).unwrap());
        assert!(own.defaults.contains_key("form") && REGISTRY.identified(&own.identity).is_err());
        assert_eq!(registry.identified(&built_in.identity).unwrap().defaults, built_in.defaults);
    }
    // Format 1 stored a user's kind by its bare name.
    assert!(REGISTRY.identified("fwfm").is_err() && registry.identified("fwfm").is_ok());
}
