//! The keys of the tables that are read one key at a time, so that one mistake does not hide the next.
//! These types are never built. They give the readers the valid names, and editors the JSON Schema.
#![expect(dead_code)]

use indexmap::IndexMap;
use schemars::{JsonSchema, schema_for};
use serde_json::{Map, Value};

use super::outputs::{Kind, Measure, Origin, Scale};
use super::search::{HalvingSpec, Range};
use crate::data::{ColumnSpec, DataSpec};
use crate::models::Count;

/// The names of a type's keys.
pub fn names<T: JsonSchema>() -> Vec<String> {
    let schema = schema_for!(T);
    schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys).cloned().collect()
}

/// An experiment for repro.
#[derive(JsonSchema)]
#[schemars(title = "repro experiment", deny_unknown_fields)]
pub struct File {
    /// The report's title; the file's name, if left out.
    title: Option<String>,
    data: DataSpec,
    columns: Option<ColumnSpec>,
    /// Defaults for every model.
    train: Option<Map<String, Value>>,
    /// The models, by name.
    models: Map<String, Value>,
    #[schemars(flatten)]
    declarations: Declarations,
}

#[derive(JsonSchema)]
pub struct Declarations {
    /// Remarks for the report.
    notes: Option<OneOrMore<String>>,
    paper: Option<Paper>,
    tables: Option<IndexMap<String, Table>>,
    figures: Option<IndexMap<String, Figure>>,
    claims: Option<IndexMap<String, Claim>>,
}

/// The keys that shape a sweep, and are no trial's setting.
#[derive(JsonSchema)]
pub struct Sweep {
    /// Each point runs once per seed.
    seeds: Option<Vec<u64>>,
    /// A list of values for each swept key. Grids multiply.
    grid: Option<IndexMap<String, Vec<Value>>>,
    /// Combinations to try, each a table with the same keys. They multiply with a grid.
    points: Option<Vec<Map<String, Value>>>,
    /// A list or a range to draw from, for each key.
    random: Option<IndexMap<String, Either<Vec<Value>, Range>>>,
    /// How many random draws.
    samples: Option<Count>,
    /// The draws' seed.
    search_seed: Option<u64>,
    /// Successive halving: only the best points train to the end.
    halving: Option<Either<bool, HalvingSpec>>,
}

/// A model that repeats another's best settings on seeds of its own.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Repeat {
    /// The model whose sweep decides the settings, on validation.
    best_of: String,
    seeds: Option<Vec<u64>>,
}

/// A weighted mean of other models, chosen on validation.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Ensemble {
    /// The models whose trials it chooses from.
    ensemble: Vec<String>,
}

/// Where a model with embeddings starts.
#[derive(JsonSchema)]
pub struct Start {
    /// Another model's name, true for an automatic FM start, or false.
    pretrain: Option<Either<bool, String>>,
    /// A file of vectors, as `repro export` writes it, or false.
    embeddings: Option<Either<bool, String>>,
}

/// The paper that is reproduced.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Paper {
    cite: Option<String>,
    /// How far from a published value a result still matches.
    tolerance: Option<Margin>,
    /// Where the experiment differs from the paper.
    departures: Option<OneOrMore<String>>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Table {
    title: Option<String>,
    note: Option<String>,
    /// A selector, a list of them, or a table of them by label; every model, if left out.
    series: Option<Selectors>,
    /// A setting that splits each series.
    by: Option<String>,
    /// Conditions for every series that has the key.
    r#where: Option<String>,
    /// A setting, or `epoch`; in a figure also a measure.
    x: Option<String>,
    /// The values of `x` to show.
    at: Option<Vec<Value>>,
    /// What to call the values of `at`.
    labels: Option<Vec<String>>,
    y: Option<OneOrMore<Measure>>,
    /// A selector whose value divides all others.
    relative_to: Option<Selectors>,
    published: Option<OneOrMore<Published>>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Panel {
    #[schemars(flatten)]
    table: Table,
    kind: Option<Kind>,
    /// Selectors to draw as flat lines.
    lines: Option<Selectors>,
    /// The setting along which a scatter plot joins its points.
    over: Option<String>,
    x_label: Option<String>,
    y_label: Option<String>,
    x_scale: Option<Scale>,
    y_scale: Option<Scale>,
    y_range: Option<[f64; 2]>,
    /// A setting, with a panel for each value.
    panel_by: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Figure {
    #[schemars(flatten)]
    defaults: Panel,
    panels: Option<OneOrMore<Panel>>,
}

/// Values from a paper.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Published {
    /// The table or figure that they are from.
    source: Option<String>,
    cite: Option<String>,
    from: Origin,
    y: Option<Measure>,
    at: Option<Vec<Value>>,
    tolerance: Option<Margin>,
    /// By the label of a series: a number, or a list with "-" for a gap.
    values: Option<Numbers>,
    /// Baselines that are not run here.
    others: Option<Numbers>,
    /// The likely cause of a difference, for all or by label.
    cause: Option<Either<String, IndexMap<String, String>>>,
}

/// It needs exactly one of `order`, `improves` and `close`.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Claim {
    text: Option<String>,
    y: Option<OneOrMore<Measure>>,
    /// Shown if the claim does not hold.
    cause: Option<String>,
    /// A setting, at each value of which the claim is repeated.
    each: Option<String>,
    /// Names that take the place of a selector's leading `*` in turn.
    models: Option<OneOrMore<String>>,
    /// Each entry beats the next.
    order: Option<Vec<Sides>>,
    /// Each value of `over` beats the one below it.
    improves: Option<Sides>,
    /// The best and worst lie no further apart than `within`.
    close: Option<Sides>,
    over: Option<String>,
    /// The margin of each win.
    by: Option<Margin>,
    within: Option<Margin>,
}

#[derive(JsonSchema)]
#[schemars(untagged)]
enum Either<A, B> {
    First(A),
    Second(B),
}

type OneOrMore<T> = Either<T, Vec<T>>;
type Selectors = Either<OneOrMore<String>, IndexMap<String, String>>;
/// Selectors or numbers.
type Sides = OneOrMore<Either<String, f64>>;
/// A distance, or a share such as "5%".
type Margin = Either<f64, String>;
type Numbers = IndexMap<String, OneOrMore<Either<f64, String>>>;
