//! A small data set whose label depends mostly on pairs of features, which a linear model can't fit.

use std::f64::consts::{SQRT_2, TAU};
use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::data::disk::cache;
use crate::data::draws::Draws;
use crate::data::spec::Task;
use crate::files;

pub const FIELDS: [&str; 5] = ["user", "item", "daytime", "device", "weather"];
const SIZES: [usize; 5] = [60, 40, 6, 4, 5];
const ROWS: [usize; 3] = [16_000, 2_000, 2_000];
/// The fields that interact, and how strongly. The weather is in no pair.
const PAIRS: [(usize, usize, f64); 3] = [(0, 1, 0.7), (1, 2, 0.45), (2, 3, 0.35)];

/// Writes the three splits into the cache.
pub fn write(task: Task, names: &[String]) -> Result<Vec<PathBuf>> {
    let folder = cache::root()?.join("synthetic").join(format!("{task:?}").to_lowercase());
    let save = |(name, text): (&String, String)| {
        let path = folder.join(name);
        if std::fs::read_to_string(&path).ok().as_ref() != Some(&text) {
            files::write(&path, text.as_bytes())?;
        }
        Ok(path)
    };
    names.iter().zip(generate(task)).map(save).collect()
}

fn generate(task: Task) -> [String; 3] {
    let mut draws = Draws::new(0, "synthetic");
    let mut uniform = || (draws.below(1 << 30) as f64 + 0.5) / f64::from(1 << 30);
    // A feature's vector lies on the unit circle. A field's are evenly spaced, so that they sum to zero
    // and their products leave nothing for the linear part.
    let features = SIZES.map(|size| {
        let turn = uniform();
        let feature = |at: usize| (TAU * (turn + at as f64 / size as f64), 0.5 * (uniform() - 0.5));
        (0..size).map(feature).collect::<Vec<(f64, f64)>>()
    });
    ROWS.map(|rows| {
        let mut text = String::new();
        for _ in 0..rows {
            let chosen = SIZES.map(|size| (uniform() * size as f64) as usize);
            let (angle, weight) =
                (|at: usize| features[at][chosen[at]].0, |at: usize| features[at][chosen[at]].1);
            let pairs = PAIRS.iter().map(|&(a, b, strength)| strength * SQRT_2 * (angle(a) - angle(b)).cos());
            let score = pairs.sum::<f64>() + (0..SIZES.len()).map(weight).sum::<f64>();
            let chance = uniform();
            let noise = (chance / (1.0 - chance)).ln();
            text += &match task {
                Task::Regression => format!("{:.3}", score + 0.15 * noise),
                Task::Binary => u8::from(3.0 * score + noise > 0.0).to_string(),
            };
            for (field, value) in chosen.iter().enumerate() {
                let _ = write!(text, " {}:1", 100 * field + value);
            }
            text.push('\n');
        }
        text
    })
}
