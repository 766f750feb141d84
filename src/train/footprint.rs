//! What can be known of a trial before it runs: whether its data suits it, and the memory that it needs.

use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::metrics::Targets;
use super::network::{Built, EXPRESSION_EVALUATION_ROWS, KERNEL_EVALUATION_ROWS};
use super::stack_steps::QUEUED_NUMBERS;
use super::validation::VALIDATED_USERS;
use super::{Engine, Metric, Objective, Setup};
use crate::data::{Dataset, Layout, Log, Rows, Task};
use crate::models::Registry;
use crate::ops::{Declaration, Role, RowLength};

/// About what one core does.
const WORK_IN_A_SECOND: f64 = 2e10;
/// Of one score in a matrix product of users and items.
const PRODUCT_WORK: f64 = 30.0;
/// The steps that are laid out ahead, and the 64-bit hashes that their masks are drawn from.
const QUEUE_BYTES: usize = 48 * QUEUED_NUMBERS;
const TO_RANK: &str = "set data.split_last or data.negatives.candidates";

#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub parameters: u64,
    /// An estimate of the peak, without the data.
    pub bytes: u64,
    /// What a stack's trials share: a padded copy of the data, and their next steps. Kernels need none.
    pub data_bytes: u64,
    /// Roughly proportional to its training time, if it runs to its epoch limit.
    pub work: f64,
}

impl Footprint {
    /// The order of its training time on one core, if it runs to its epoch limit.
    pub fn seconds(&self, training_rows: usize) -> f64 {
        self.work * training_rows as f64 / WORK_IN_A_SECOND
    }

    pub fn total_bytes(&self) -> u64 {
        self.bytes.saturating_add(self.data_bytes)
    }
}

fn longest_row(rows: &Rows) -> usize {
    match rows.layout {
        Layout::Fixed(width) => width,
        Layout::Ragged { .. } => (0..rows.len()).map(|row| rows.entries(row).len()).max().unwrap_or(0),
    }
}

/// The most pairs of entries that kernels are likely to hold at once.
fn pairs_in_a_batch(data: &Dataset, batch: usize) -> f64 {
    let total = |rows: &Rows, range: Range<usize>| {
        range.map(|row| (rows.entries(row).len() as f64).powi(2) / 2.0).sum::<f64>()
    };
    let in_order = |rows: &Rows| {
        let firsts = (0..rows.len()).step_by(KERNEL_EVALUATION_ROWS);
        firsts
            .map(|first| total(rows, first..rows.len().min(first + KERNEL_EVALUATION_ROWS)))
            .fold(0.0, f64::max)
    };
    if let Layout::Fixed(width) = data.train.layout {
        let trained = (batch.max(KERNEL_EVALUATION_ROWS) * width * width / 2) as f64;
        let ragged =
            [&data.valid, &data.test].into_iter().filter(|rows| !matches!(rows.layout, Layout::Fixed(_)));
        return ragged.map(in_order).fold(trained, f64::max);
    }
    // A shuffled batch is a usual one, and may have the longest row besides.
    let usual = total(&data.train, 0..data.train.len()) / data.train.len() as f64;
    let shuffled =
        batch.max(KERNEL_EVALUATION_ROWS) as f64 * usual + (longest_row(&data.train) as f64).powi(2) / 2.0;
    [&data.valid, &data.test].map(in_order).into_iter().fold(shuffled, f64::max)
}

/// Fails if the trial cannot be built on this data.
pub fn footprint(registry: &Registry, data: &Dataset, setup: Setup, engine: Engine) -> Result<Footprint> {
    let Built { graph, blueprint, settings, schema, is_floor, .. } = setup.build(registry, &data.schema)?;
    let all = &blueprint.parameters;
    let positives = settings.batch_size.0.min(data.train.len());
    let group = data.log.as_ref().map_or(1, |log| 1 + log.facts.negatives);
    let batch = positives * group;
    ensure!(
        settings.objective == Objective::Pointwise || data.log.is_some(),
        "this objective is for ranking tasks; {TO_RANK}"
    );
    ensure!(
        batch > 1 || all.iter().all(|own| own.role != Role::Statistic),
        "batch norm needs a batch_size of at least 2"
    );
    ensure!(
        is_floor || all.iter().any(|own| !settings.freeze.contains(&own.group)),
        "`freeze` leaves nothing to train"
    );

    let splits = [&data.train, &data.valid, &data.test];
    let (is_kernel, rows, entries) = match engine {
        Engine::Kernels => (
            true,
            batch.max(KERNEL_EVALUATION_ROWS),
            data.train.features.len().div_ceil(data.train.len().max(1)),
        ),
        Engine::Expressions(_) => (
            false,
            batch.max(EXPRESSION_EVALUATION_ROWS),
            splits.map(longest_row).into_iter().fold(0, usize::max),
        ),
    };
    let padded_rows = if is_kernel { 0 } else { splits.map(Rows::len).iter().sum() };
    let queue_bytes = if engine.device().is_cuda() { QUEUE_BYTES } else { 0 };
    let (data_bytes, entries) = ((padded_rows * (14 * entries + 8) + queue_bytes) as u64, entries as f64);
    let unused = schema.fields.iter().flatten().filter(|field| is_kernel && !field.linear && !field.embedded);
    let entries = (entries - unused.count() as f64).max(1.0);
    let usual = RowLength { entries, pairs: entries * entries / 2.0 };
    let mut largest = usual;
    if is_kernel && graph.has_attention() {
        largest.pairs = pairs_in_a_batch(data, batch) / rows as f64;
    }
    let moves_all =
        |own: &Declaration| own.role != Role::Table || !settings.leaves_other_rows(settings.l2.0 == 0.0);
    // The values, their best copy and the optimizer's state; a checkpoint holds them all once more.
    let copies = 2 * (2 + usize::from(settings.weight_averaging.0 > 0.0) + settings.rule().states());
    let stored =
        |own: &Declaration| own.count() as f64 * (copies + usize::from(!is_kernel || moves_all(own))) as f64;
    let floats = all.iter().map(stored).sum::<f64>()
        + rows as f64 * graph.cost_per_row(all, is_kernel, largest).floats;
    let moved =
        all.iter().filter(|own| own.role != Role::Memory && moves_all(own)).map(|own| own.count() as f64);
    let row_work = graph.cost_per_row(all, is_kernel, usual).work;
    let mut work = group as f64 * row_work + 10.0 * moved.sum::<f64>() / positives as f64;
    if let Some(log) = &data.log {
        let steps = if settings.validate_every == 0 {
            data.train.len().div_ceil(positives)
        } else {
            settings.validate_every
        };
        let is_product = graph.is_bilinear() && log.facts.candidates.is_none();
        let pair_work = if is_product { PRODUCT_WORK } else { row_work / 4.0 };
        work += pair_work * validated_pairs(log) / (steps * positives) as f64;
    }
    let scores = (2 * data.train.len() + 6 * data.valid.len().max(data.test.len())) as f64;
    Ok(Footprint {
        parameters: parameter_count(all),
        data_bytes,
        work: work * if is_floor { 1.0 } else { settings.epochs.0 as f64 },
        bytes: (4.0 * (floats + scores)) as u64,
    })
}

/// About how many pairs of a context and an item one validation scores.
fn validated_pairs(log: &Log) -> f64 {
    let queries = log.interactions[1].len().min(VALIDATED_USERS).min(log.users.len());
    (queries * log.facts.candidates.map_or(log.items.len(), |count| count as usize)) as f64
}

pub(super) fn parameter_count(declarations: &[Declaration]) -> u64 {
    declarations
        .iter()
        .filter(|own| own.role.is_learned())
        .map(Declaration::count)
        .fold(0, u64::saturating_add)
}

/// Fails if the validation split cannot give `monitor`.
pub fn check_monitor(monitor: Metric, data: &Dataset) -> Result<()> {
    match (data.schema.is_ranking(), monitor) {
        (true, Metric::Top(..)) => return Ok(()),
        (true, _) => bail!(
            "{} cannot be monitored: the task is ranking; monitor ndcg@10, or hr, recall or mrr",
            monitor.title()
        ),
        (false, Metric::Top(..)) => bail!("{} is for ranking tasks; {TO_RANK}", monitor.title()),
        (false, _) => {}
    }
    let (task, valid) = (data.schema.task, Targets::of(&data.valid, data.schema.task));
    let is_uniform = valid.labels.iter().all(|label| *label == valid.labels[0]);
    let is_ranking = matches!(monitor, Metric::Auc | Metric::Gauc);
    if is_uniform && (task == Task::Binary || is_ranking) {
        bail!(
            "the validation split has one class only, so it cannot tell models apart; give it more rows, or split the data another way"
        );
    }
    if valid.evaluate(&vec![0.0; valid.labels.len()], None).contains_key(&monitor) {
        return Ok(());
    }
    let cause = match monitor {
        _ if is_ranking && valid.positive_label().is_none() => {
            "the labels take more than two values; set monitor = \"rmse\", or make the labels binary"
        }
        Metric::Gauc if valid.groups.is_none() => "the data has no group column; name one under [columns]",
        Metric::Auc | Metric::Gauc => "no group of validation rows has weight in both classes",
        _ if task == Task::Binary => "the task is binary; monitor logloss or auc",
        _ => "the task is a regression; monitor rmse or mae, or set task = \"binary\"",
    };
    bail!("{} cannot be monitored: {cause}", monitor.title())
}
