//! Whether whole numbers are ids, amounts, or to be used both ways.
//!
//! Their distribution settles it where it can. Otherwise they keep their category, and become a number too if
//! nearby values have similar labels.

use itertools::Itertools;
use statrs::distribution::{ChiSquared, ContinuousCDF, FisherSnedecor};

use super::kind::{ColumnKind, NumberForm};
use super::scales::signed_log;

/// With no more values than this, categories can fit any curve.
const FEW_VALUES: usize = 12;
/// How often chance alone may make labels seem to follow the values.
const FALSE_ALARMS: f64 = 1e-3;

/// A training row.
#[derive(Clone, Copy)]
pub struct Observation {
    pub number: f64,
    pub label: f64,
}

pub struct WholeNumbers {
    /// A sample, ascending.
    pub observations: Vec<Observation>,
    /// Every number of the training rows and how many have it, ascending.
    pub counts: Vec<(f64, u32)>,
    /// From each of the first rows to the next.
    pub steps: Vec<f64>,
    /// A value with this many rows counts as repeating.
    pub repeats: u32,
    pub name: Naming,
}

/// What a column's name suggests. It settles only what the values leave open.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    Id,
    Amount,
    Unknown,
}

/// The rows that have one number.
struct Group {
    rows: f64,
    mean_label: f64,
}

/// Scaling suits a column with light tails. Any other would be squeezed into a point by its outliers.
pub fn number_form(observations: &[Observation]) -> NumberForm {
    let has_light_tails = |transform: fn(f64) -> f64| {
        let values = || observations.iter().map(|row| transform(row.number));
        let centre = mean(values());
        let moment = |power| mean(values().map(|value| (value - centre).powi(power)));
        moment(4) <= 6.0 * moment(2).powi(2)
    };
    if has_light_tails(|number| number) {
        NumberForm::Standard
    } else if has_light_tails(signed_log) {
        NumberForm::Log
    } else {
        NumberForm::Quantile
    }
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

impl WholeNumbers {
    pub fn kind(&self) -> ColumnKind {
        let rows = self.rows_with(|_| true);
        let repeats = self.rows_with(|count| count >= self.repeats) >= 0.2 * rows;
        let is_unique = rows >= 8.0 && self.counts.len() as f64 >= 0.98 * rows;
        let as_ids = if is_unique { ColumnKind::LeftOut("row id") } else { ColumnKind::Categorical };
        if self.counts.len() <= FEW_VALUES {
            return if self.is_small_count() { ColumnKind::BothWays(NumberForm::Log) } else { as_ids };
        }
        // A row's position may well follow the label, but only in this file.
        if self.share_of_steps(|step| step == 1.0) > 0.6
            || (is_unique && self.name != Naming::Amount && self.are_serial())
        {
            return as_ids;
        }
        let is_count = self.is_count();
        let form = if is_count { NumberForm::LogSquared } else { number_form(&self.observations) };
        let are_amounts = is_count || self.are_signed() || (self.fill() < 0.9 && self.smoothness() >= 0.7);
        if are_amounts || (!repeats && (self.has_one_hump() || self.name == Naming::Amount)) {
            let keeps_category = repeats && (self.name == Naming::Id || self.values_have_own_effects());
            return if keeps_category { ColumnKind::BothWays(form) } else { ColumnKind::Number(form) };
        }
        match (self.could_be_amounts() || self.labels_follow_order(), repeats) {
            (true, true) => ColumnKind::BothWays(form),
            // Ids that were handed out in order follow the label as well, but only in this file.
            (true, false) if self.name != Naming::Id => ColumnKind::Number(form),
            _ => as_ids,
        }
    }

    /// Whether they number rows from 0, perhaps several times over.
    pub fn counts_from_zero(&self) -> bool {
        self.low() < 10.0 && self.fill() > 0.5 && 20.0 * self.counts.len() as f64 > self.rows_with(|_| true)
    }

    fn rows_with(&self, is_counted: impl Fn(u32) -> bool) -> f64 {
        self.counts.iter().filter(|(_, count)| is_counted(*count)).map(|&(_, count)| f64::from(count)).sum()
    }

    fn low(&self) -> f64 {
        self.counts[0].0
    }

    fn high(&self) -> f64 {
        self.counts[self.counts.len() - 1].0
    }

    /// The share of the numbers in their range that occur.
    fn fill(&self) -> f64 {
        self.counts.len() as f64 / (self.high() - self.low() + 1.0)
    }

    fn quantile(&self, share: f64) -> f64 {
        self.observations[(share * self.observations.len() as f64) as usize].number
    }

    fn share_of_steps(&self, is_counted: impl Fn(f64) -> bool) -> f64 {
        mean(self.steps.iter().map(|&step| f64::from(is_counted(step))))
    }

    /// Serial numbers come in order, or lie close together and yet never coincide as measurements would.
    fn are_serial(&self) -> bool {
        let is_sorted = !(0.01..0.99).contains(&self.share_of_steps(|step| step > 0.0));
        let neighbours =
            self.counts.iter().tuple_windows().filter(|(one, next)| next.0 - one.0 == 1.0).count();
        let ties = self.counts.iter().filter(|(_, count)| *count > 1).count();
        (is_sorted && !self.has_one_hump()) || (neighbours >= 10 && 10 * ties < neighbours)
    }

    /// Differences, such as delays, run on below zero. Ids have a marker or two there, or are scattered hashes.
    fn are_signed(&self) -> bool {
        self.counts.iter().filter(|(number, _)| (-10.0..0.0).contains(number)).count() >= 5
    }

    /// 0, 1, 2…, each rarer than the last.
    fn is_small_count(&self) -> bool {
        let thins = self
            .counts
            .iter()
            .take(4)
            .tuple_windows()
            .all(|(one, next)| next.0 == one.0 + 1.0 && next.1 < one.1);
        let tail = self.counts[self.counts.len() - 1].1;
        self.counts.len() >= 5 && self.low() == 0.0 && thins && self.counts[0].1 / 100 > tail
    }

    /// A count starts near zero, thins out into a long tail with gaps, and is about as common as its neighbour.
    /// Ids either fill their range, or are spread evenly over it, or differ widely from their neighbours.
    fn is_count(&self) -> bool {
        let is_skewed = self.quantile(0.5) - self.low() < (self.high() - self.low()) / 8.0;
        let starts_densely = self.low().abs() <= 10.0 && self.counts[FEW_VALUES].0 <= 100.0;
        // A step is rough if it is far beyond both a gentle slope and chance.
        let is_rough = |&(a, b): &(f64, f64)| (a - b).abs() > (0.35 * (a + b)).max(2.0 * (a + b).sqrt());
        let first_counts = self.counts.iter().take(32).map(|&(_, count)| f64::from(count));
        is_skewed
            && starts_densely
            && self.fill() < 0.9
            && first_counts.tuple_windows().filter(is_rough).count() <= 6
    }

    /// How alike neighbouring values are in their number of rows: the correlation of its logarithm.
    fn smoothness(&self) -> f64 {
        let logs = || self.counts.iter().map(|&(_, count)| f64::from(count).ln());
        let centre = mean(logs());
        let covariance: f64 =
            logs().tuple_windows().map(|(one, next)| (one - centre) * (next - centre)).sum();
        covariance / logs().map(|log| (log - centre).powi(2)).sum::<f64>()
    }

    /// Whether a histogram has one clear peak. That of random ids is flat, and that of allotted ones has gaps.
    fn has_one_hump(&self) -> bool {
        let low = self.quantile(0.02);
        let high = self.quantile(0.98);
        let mut bins = [0.0f64; 10];
        for row in self.observations.iter().filter(|row| (low..high).contains(&row.number)) {
            bins[((10.0 * (row.number - low) / (high - low)) as usize).min(9)] += 1.0;
        }
        let rows: f64 = bins.iter().sum();
        let peak = |bins: &[f64]| bins.iter().copied().fold(0.0, f64::max);
        let valleys: f64 = (0..10).map(|bin| peak(&bins[..=bin]).min(peak(&bins[bin..])) - bins[bin]).sum();
        let noise = (0.1 * rows).sqrt();
        peak(&bins) > (0.15 * rows).max(0.1 * rows + 4.0 * noise) && valleys < 0.05 * rows + 2.0 * noise
    }

    /// Ages and years are few and evenly graded. Gains and fees are mostly 0, and otherwise scattered.
    fn could_be_amounts(&self) -> bool {
        let is_graded = self.counts.len() <= 150 && self.high() <= 2100.0 && self.smoothness() >= 0.7;
        let is_mostly_zero = self.low() == 0.0 && self.quantile(0.5) == 0.0 && self.fill() < 0.5;
        is_graded || is_mostly_zero
    }

    fn groups(&self) -> Vec<Group> {
        let group = |rows: &[Observation]| Group { rows: rows.len() as f64, mean_label: mean_label(rows) };
        self.observations.chunk_by(|one, other| one.number == other.number).map(group).collect()
    }

    /// Whether ranges of values differ in their labels by more than single values' own effects explain.
    fn labels_follow_order(&self) -> bool {
        let groups = self.groups();
        let variance = label_variance(&self.observations);
        // The variance of the values' true means, by the method of moments.
        let rows = self.observations.len() as f64;
        let spare = (groups.len() - 1) as f64;
        let by_rows = Partition::of(&groups, |group| group.rows, 1);
        let effective_rows = rows - groups.iter().map(|group| group.rows.powi(2)).sum::<f64>() / rows - spare;
        let effects = ((by_rows.within - spare * variance) / effective_rows.max(1.0)).clamp(0.0, variance);
        let precision = |group: &Group| 1.0 / (effects + (variance - effects) / group.rows);
        let total_precision: f64 = groups.iter().map(precision).sum();
        // Ids that are handed out in turn follow the label a little, since the early ones are the popular ones.
        let least_share = if self.fill() >= 0.9 && groups.len() > 300 { 0.5 } else { 0.15 };
        let follows = |ranges: usize| {
            let Partition { between, within, ranges } = Partition::of(&groups, precision, ranges);
            let freedoms = [ranges - 1, groups.len() - ranges].map(|freedom| freedom as f64);
            let explained = (between - freedoms[0] * within / freedoms[1]) / total_precision;
            is_significant([between, within], freedoms) && explained >= least_share * effects
        };
        variance > 0.0 && [2, 4, 8, 16].into_iter().filter(|ranges| 3 * ranges <= groups.len()).any(follows)
    }

    /// Whether neighbouring values differ in their labels, as ids do. The first few are left out, since a count's
    /// curve is steep there.
    fn values_have_own_effects(&self) -> bool {
        let groups = self.observations.chunk_by(|one, other| one.number == other.number).skip(FEW_VALUES / 2);
        // Rows × r² of the label with the value, which is χ² with one degree of freedom if the two are alike.
        let difference = |(one, other): (&[Observation], &[Observation])| {
            let both = [one, other].concat();
            let gap = mean_label(one) - mean_label(other);
            let variance = label_variance(&both);
            (variance > 0.0)
                .then(|| gap.powi(2) / variance * (one.len() * other.len()) as f64 / both.len() as f64)
        };
        let repeating = groups.filter(|rows| rows.len() >= self.repeats as usize);
        let differences = repeating.tuples().filter_map(difference).collect_vec();
        let pairs = differences.len() as f64;
        // One odd value, such as a default, does not make ids of them all.
        let total: f64 = differences.iter().map(|difference| difference.min(10.0)).sum();
        ChiSquared::new(pairs).is_ok_and(|chance| total > 1.3 * pairs && chance.sf(total) < FALSE_ALARMS)
    }
}

fn mean_label(rows: &[Observation]) -> f64 {
    mean(rows.iter().map(|row| row.label))
}

fn label_variance(rows: &[Observation]) -> f64 {
    let centre = mean_label(rows);
    mean(rows.iter().map(|row| (row.label - centre).powi(2)))
}

/// The weighted sums of squares of groups' mean labels, when consecutive groups are gathered in ranges.
struct Partition {
    between: f64,
    within: f64,
    ranges: usize,
}

impl Partition {
    /// The ranges are of about equal weight.
    fn of(groups: &[Group], weight: impl Fn(&Group) -> f64 + Copy, ranges: usize) -> Self {
        let squares = |groups: &[&Group]| {
            let total: f64 = groups.iter().map(|group| weight(group)).sum();
            let centre = groups.iter().map(|group| weight(group) * group.mean_label).sum::<f64>() / total;
            groups.iter().map(|group| weight(group) * (group.mean_label - centre).powi(2)).sum::<f64>()
        };
        let total_weight: f64 = groups.iter().map(weight).sum();
        let mut members = vec![Vec::new(); ranges];
        let mut passed = 0.0;
        for group in groups {
            let middle = (passed + weight(group) / 2.0) / total_weight;
            members[((middle * ranges as f64) as usize).min(ranges - 1)].push(group);
            passed += weight(group);
        }
        members.retain(|range| !range.is_empty());
        let within: f64 = members.iter().map(|range| squares(range)).sum();
        Self { between: squares(&members.concat()) - within, within, ranges: members.len() }
    }
}

/// An F test of the first sum of squares against the second.
fn is_significant(squares: [f64; 2], freedoms: [f64; 2]) -> bool {
    let Ok(distribution) = FisherSnedecor::new(freedoms[0], freedoms[1]) else { return false };
    let ratio = (squares[0] / freedoms[0]) / (squares[1].max(1e-12 * squares[0]) / freedoms[1]);
    ratio.is_finite() && ratio > 0.0 && distribution.sf(ratio) < FALSE_ALARMS
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::draws::Draws;

    /// `number` takes the row and a uniform draw, and `chance` of a positive label takes the number.
    fn kind(number: impl Fn(usize, f64) -> f64, chance: impl Fn(f64) -> f64) -> ColumnKind {
        let mut draws = Draws::new(1, "whole numbers");
        let mut uniform = || (draws.below(1 << 30) + 1) as f64 / f64::from(1 << 30);
        let observe = |row| {
            let number = number(row, uniform()).floor();
            Observation { number, label: f64::from(uniform() < chance(number)) }
        };
        let mut observations = (0..5000).map(observe).collect_vec();
        let steps = observations.iter().tuple_windows().map(|(one, next)| next.number - one.number).collect();
        observations.sort_by(|a, b| a.number.total_cmp(&b.number));
        let counts = observations
            .iter()
            .map(|row| row.number)
            .dedup_with_count()
            .map(|(count, number)| (number, count as u32));
        WholeNumbers { counts: counts.collect(), observations, steps, repeats: 5, name: Naming::Unknown }
            .kind()
    }

    fn own_effect(number: f64) -> f64 {
        Draws::new(number as u64, "effect").below(100) as f64 / 100.0
    }

    #[test]
    fn ids_stay_categories() {
        assert_eq!(kind(|_, u| 500.0 * u, own_effect), ColumnKind::Categorical);
        assert_eq!(kind(|_, u| 500.0 * u - 2.0, |_| 0.5), ColumnKind::Categorical);
        assert_eq!(kind(|_, u| (1.0 / u).floor() * 7919.0 % 1009.0, own_effect), ColumnKind::Categorical);
        assert_eq!(kind(|_, u| ((500.0 * u).floor() - 250.0) * 7919.0, own_effect), ColumnKind::Categorical);
    }

    #[test]
    fn counts_differences_and_measurements_are_numbers_whatever_the_label() {
        assert_eq!(kind(|_, u| 5.0 / u - 5.0, |_| 0.5), ColumnKind::Number(NumberForm::LogSquared));
        assert_eq!(kind(|_, u| 500.0 * u - 40.0, |_| 0.5), ColumnKind::Number(NumberForm::Standard));
        assert_eq!(
            kind(|_, u| 1e4 * (u / (1.0 - u + 1e-6)).sqrt(), |_| 0.5),
            ColumnKind::Number(NumberForm::Log)
        );
    }

    #[test]
    fn what_may_be_either_keeps_its_category_and_gains_a_number_if_labels_follow_its_order() {
        assert_eq!(
            kind(|_, u| 200.0 * u, |number| number / 200.0),
            ColumnKind::BothWays(NumberForm::Standard)
        );
        assert_eq!(kind(|_, u| 1e6 * u, |number| number / 1e6), ColumnKind::Number(NumberForm::Standard));
        // Ids in order of popularity are distributed as counts are.
        assert_eq!(kind(|_, u| 5.0 / u - 5.0, own_effect), ColumnKind::BothWays(NumberForm::LogSquared));
    }

    #[test]
    fn row_numbers_are_never_amounts_though_the_file_is_sorted_by_label() {
        let sorted = |number| f64::from(number > 1000.0);
        assert_eq!(kind(|row, _| row as f64, sorted), ColumnKind::LeftOut("row id"));
        assert_eq!(kind(|row, _| (row * 7919 % 5000) as f64, sorted), ColumnKind::LeftOut("row id"));
        assert_eq!(kind(|row, u| 9.0 * (row as f64 + u / 2.0), sorted), ColumnKind::LeftOut("row id"));
        assert_eq!(kind(|row, _| (row % 2000) as f64, sorted), ColumnKind::Categorical);
    }
}
