//! Numbers that refuse a value out of range when a setting is read.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

macro_rules! bounded {
    ($(#[$doc:meta])* $name:ident($inner:ty as $inner_name:literal), $valid:expr, $expected:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(try_from = $inner_name)]
        pub struct $name(pub $inner);

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                let mut schema = <$inner>::json_schema(generator);
                schema.remove("format");
                schema.insert("minimum".into(), (*$valid.start()).into());
                schema.insert("maximum".into(), (*$valid.end()).into());
                schema
            }
        }

        impl TryFrom<$inner> for $name {
            type Error = String;

            fn try_from(value: $inner) -> Result<Self, String> {
                if $valid.contains(&value) { Ok(Self(value)) } else { Err(format!("{value:?} is out of range; expected {}", $expected)) }
            }
        }
    };
}

bounded!(
    /// The chance of dropping.
    Probability(f64 as "f64"), 0.0..=0.9999, "the probability of dropping: at least 0, and below 1"
);
bounded!(
    /// A number above 0 that `f32` can hold.
    Positive(f64 as "f64"), 1e-30..=1e30, "a number above 0, between 1e-30 and 1e30"
);
bounded!(
    /// 0, or a number above it.
    NonNegative(f64 as "f64"), 0.0..=1e30, "a number from 0 to 1e30"
);
bounded!(
    /// The width of a vector or a layer.
    Size(usize as "usize"), 1..=1 << 20, "a whole number from 1 to 1048576"
);
bounded!(
    /// How many layers.
    Depth(usize as "usize"), 1..=1000, "a whole number from 1 to 1000"
);
bounded!(
    /// How many rows or epochs.
    Count(usize as "usize"), 1..=1_000_000_000, "a whole number from 1 to 1000000000"
);
bounded!(
    /// A number that scales something down.
    Factor(f64 as "f64"), 0.0..=1.0, "a number from 0 to 1"
);
bounded!(
    /// A part of the rows.
    Share(f64 as "f64"), 1e-6..=1.0, "a share above 0, and at most 1"
);
