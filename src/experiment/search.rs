//! How a model's settings are searched: a grid, random draws, and successive halving.

use itertools::Itertools;
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::models::{Count, Settings};
use crate::ops::stream;

/// What the file says of one key.
#[derive(Clone, Debug)]
pub enum Choice {
    Fixed(Value),
    Grid(Vec<Value>),
    /// Drawn at random from a list.
    OneOf(Vec<Value>),
    Range {
        range: Range,
        is_whole: bool,
    },
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Range {
    pub min: f64,
    pub max: f64,
    #[serde(default)]
    pub log: bool,
}

impl Range {
    /// The value `share` of the way along. A real number keeps three digits, which reads well in a table.
    pub fn at(self, share: f64, is_whole: bool) -> Value {
        let top = if is_whole { self.max + 1.0 } else { self.max };
        let value = if self.log {
            self.min * (top / self.min).powf(share)
        } else {
            self.min + (top - self.min) * share
        };
        if is_whole {
            return (value.floor().min(self.max) as i64).into();
        }
        format!("{value:.2e}").parse::<f64>().unwrap_or(value).clamp(self.min, self.max).into()
    }
}

/// The keys of one model, and how many random draws it gets.
pub struct Space {
    pub choices: Vec<(String, Choice)>,
    /// `points`; one empty table, if the file has none.
    pub listed: Vec<Settings>,
    pub samples: usize,
    pub seed: u64,
}

impl Space {
    fn draws(&self) -> usize {
        let is_random =
            self.choices.iter().any(|(_, choice)| matches!(choice, Choice::OneOf(_) | Choice::Range { .. }));
        if is_random { self.samples } else { 1 }
    }

    /// An upper bound on the number of points, found without listing them.
    pub fn size(&self) -> u128 {
        let size = |(_, choice): &(String, Choice)| {
            if let Choice::Grid(values) = choice { values.len() as u128 } else { 1 }
        };
        self.choices
            .iter()
            .map(size)
            .fold(self.draws() as u128 * self.listed.len() as u128, u128::saturating_mul)
    }

    pub fn fixed(&self) -> Settings {
        let fixed = |(key, choice): &(String, Choice)| {
            if let Choice::Fixed(value) = choice { Some((key.clone(), value.clone())) } else { None }
        };
        self.choices.iter().filter_map(fixed).collect()
    }

    /// Each point's swept values: the whole grid for each listed point and random draw.
    /// Each key and draw has its own stream, so more samples or keys leave the earlier draws as they were.
    pub fn points(&self) -> Vec<Settings> {
        let of_draw = |draw: usize| {
            let axes = self.choices.iter().filter_map(move |(key, choice)| {
                let share = || stream(self.seed, &format!("{key} {draw}")).random::<f64>();
                let values = match choice {
                    Choice::Fixed(_) => return None,
                    Choice::Grid(values) => values.clone(),
                    Choice::OneOf(values) => vec![values[(share() * values.len() as f64) as usize].clone()],
                    Choice::Range { range, is_whole } => vec![range.at(share(), *is_whole)],
                };
                Some(values.into_iter().map(|value| (key.clone(), value)).collect_vec())
            });
            axes.multi_cartesian_product().map(Settings::from_iter)
        };
        let points = self.listed.iter().cartesian_product((0..self.draws()).flat_map(of_draw).collect_vec());
        points.map(|(listed, drawn)| listed.clone().into_iter().chain(drawn).collect()).unique().collect()
    }
}

/// `halving = { … }`.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HalvingSpec {
    pub factor: Option<Count>,
    pub first_epochs: Option<Count>,
}

/// At each rung, one point in `factor` goes on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Halving {
    pub factor: usize,
    /// The epochs after which points are compared.
    pub rungs: Vec<usize>,
}

impl HalvingSpec {
    /// By default there are two rungs, at a ninth and a third of `epochs`.
    pub fn for_limit(self, epochs: usize) -> Halving {
        let factor = self.factor.map_or(3, |factor| factor.0).max(2);
        let first = self.first_epochs.map_or(epochs.div_ceil(factor * factor), |first| first.0);
        let rungs = std::iter::successors(Some(first), |rung| rung.checked_mul(factor));
        Halving { factor, rungs: rungs.take_while(|&rung| rung < epochs).collect() }
    }
}
