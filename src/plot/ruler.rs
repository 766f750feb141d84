//! An axis fitted to its data: its range, scale and ticks.

use std::ops::Range;

use itertools::Itertools;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

use super::Axis;
use super::Scale;
use super::canvas::{self, SMALL};
use crate::text;

/// The share of the range that is left free at each end.
const PADDING: f64 = 0.05;

/// Of a vertical axis or a colour scale, as a share of its values. A difference within noise must not look large.
const LEAST_SPAN: f64 = 0.02;

/// The widest label of a category, in pixels.
const CATEGORY_ROOM: f64 = 150.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Across,
    Up,
}

#[derive(Clone)]
pub struct Ruler {
    /// The ends, as logarithms on a log scale.
    ends: (f64, f64),
    /// On a log scale, where 0 is put: a step below the smallest value.
    zero: Option<f64>,
    pub ticks: Vec<(f64, String)>,
}

impl Ruler {
    /// `length` is in pixels.
    pub fn new(axis: &Axis, values: &[f64], direction: Direction, length: f64) -> Self {
        if !axis.categories.is_empty() {
            let label =
                |(at, name): (usize, &String)| (at as f64, canvas::fitted(name, SMALL, CATEGORY_ROOM));
            let (first, last) = (-0.5, axis.categories.len() as f64 - 0.5);
            let ends = if direction == Direction::Up { (last, first) } else { (first, last) };
            // Even slanted or stacked, each label needs a line's height.
            let stride = (axis.categories.len() as f64 * SMALL * 1.2 / length).ceil() as usize;
            return Self {
                ends,
                zero: None,
                ticks: axis.categories.iter().enumerate().map(label).step_by(stride.max(1)).collect(),
            };
        }
        let given = axis.range.map(|(low, high)| vec![low, high]);
        let values = given
            .unwrap_or_else(|| [values, &axis.reach].concat())
            .into_iter()
            .sorted_by(f64::total_cmp)
            .dedup()
            .collect_vec();
        let positive = &values[values.partition_point(|&value| value <= 0.0)..];
        let is_log = !positive.is_empty()
            && values[0] >= 0.0
            && axis
                .scale
                .map_or_else(|| suits_log(&values, positive, direction), |scale| scale == Scale::Log);
        let zero = is_log.then(|| {
            let (low, high) = (positive[0].log10(), positive[positive.len() - 1].log10());
            low - ((high - low) / (positive.len() - 1).clamp(1, 6) as f64).max(0.3)
        });
        let mut ruler = Self { ends: (0.0, 1.0), zero, ticks: Vec::new() };
        if let (Some(&low), Some(&high)) = (values.first(), values.last()) {
            let (low, high) = if direction == Direction::Up && axis.range.is_none() {
                widened(low, high)
            } else {
                (low, high)
            };
            let (low, high) = (ruler.position(low), ruler.position(high));
            let is_flat = high - low <= 1e-9 * high.abs();
            let padding = match axis.range {
                _ if is_flat => {
                    if high == 0.0 {
                        1.0
                    } else {
                        0.02 * high.abs()
                    }
                }
                Some(_) => 0.0,
                None => PADDING * (high - low),
            };
            // Bars stand on the axis.
            let is_grounded = low == 0.0 && !is_log && direction == Direction::Up;
            ruler.ends = (if is_grounded { low } else { low - padding }, high + padding);
        }

        let are_whole =
            direction == Direction::Across && axis.range.is_none() && values.iter().all(|v| v.fract() == 0.0);
        let marks = axis.marks.iter().map(|&mark| (mark, text::short(mark))).collect_vec();
        let mut choices = [marks]
            .into_iter()
            .chain(ruler.log_ticks())
            .chain((2..=8).rev().map(|most| ruler.even_ticks(most, are_whole)))
            .chain([values.iter().take(1).map(|&value| (value, text::short(value))).collect()]);
        let fits = |ticks: &Vec<(f64, String)>| !ticks.is_empty() && ruler.has_room(ticks, direction, length);
        let ticks = choices.find(fits).unwrap_or_default();
        drop(choices);
        Self { ticks, ..ruler }
    }

    fn position(&self, value: f64) -> f64 {
        self.zero.map_or(value, |zero| if value > 0.0 { value.log10() } else { zero })
    }

    /// How far along the axis a value lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        (self.position(value) - self.ends.0) / (self.ends.1 - self.ends.0)
    }

    pub fn widest_label(&self) -> f64 {
        self.ticks.iter().map(|(_, label)| canvas::width(label, SMALL)).fold(0.0, f64::max)
    }

    fn has_room(&self, ticks: &[(f64, String)], direction: Direction, length: f64) -> bool {
        let extent = |label: &str| {
            if direction == Direction::Up { 1.6 * SMALL } else { canvas::width(label, SMALL) + 7.0 }
        };
        let apart = |[a, b]: &[(f64, String); 2]| {
            (self.share(b.0) - self.share(a.0)).abs() * length >= (extent(&a.1) + extent(&b.1)) / 2.0
        };
        ticks.array_windows().all(apart)
    }

    /// Ever sparser sets of ticks for a log scale.
    fn log_ticks(&self) -> Vec<Vec<(f64, String)>> {
        let Some(zero) = self.zero else { return Vec::new() };
        let has_zero = zero >= self.ends.0;
        let decades = self.ends.0.floor() as i32..=self.ends.1.ceil() as i32;
        let ticks = |(digits, stride): (&[u8], i32)| {
            let decades = decades.clone().filter(|decade| decade % stride == 0);
            let values = decades
                .cartesian_product(digits)
                .map(|(decade, &digit)| f64::from(digit) * 10f64.powi(decade));
            let inside = values.filter(|&value| {
                (0.0..=1.0).contains(&self.share(value)) && !(has_zero && value.log10() < zero + 0.29)
            });
            has_zero
                .then_some(0.0)
                .into_iter()
                .chain(inside)
                .map(|value| (value, text::short(value)))
                .collect_vec()
        };
        let sets: [(&[u8], i32); 6] =
            [(&[1, 2, 5], 1), (&[1], 1), (&[1], 2), (&[1], 3), (&[1], 5), (&[1], 10)];
        sets.into_iter().map(ticks).filter(|ticks| (2..=9).contains(&ticks.len())).collect()
    }

    fn even_ticks(&self, most: usize, are_whole: bool) -> Vec<(f64, String)> {
        // plotters loses its way among very small and very large numbers.
        let Range { start, end } = self.range();
        let unit = 10f64.powf((end - start).log10().floor());
        let mut values = RangedCoordf64::from(start / unit..end / unit).key_points(most);
        // Its rounding may lose the last one.
        values.extend(values.last_chunk().map(|[before, last]| 2.0 * last - before));
        values.iter_mut().for_each(|value| *value *= unit);
        values.retain(|value| {
            (!are_whole || (value - value.round()).abs() < 1e-9)
                && (-1e-9..=1.0 + 1e-9).contains(&self.share(*value))
        });
        let step = values.get(1).map(|second| second - values[0]);
        let label = |value: f64| match step {
            Some(step) if (1e-6..1e3).contains(&step) => format!(
                "{:.*}",
                text::places(step * 1.001, 1),
                if value.abs() < step / 2.0 { 0.0 } else { value }
            ),
            _ => text::short(value),
        };
        values.iter().map(|&value| (value, label(value))).collect()
    }
}

/// A range of at least [`LEAST_SPAN`].
pub fn widened(low: f64, high: f64) -> (f64, f64) {
    let lacking = (LEAST_SPAN * low.abs().max(high.abs()) - (high - low)).max(0.0);
    (low - lacking / 2.0, high + lacking / 2.0)
}

/// Whether values spread more evenly on a log scale. Scores get one only when they lie very far apart.
fn suits_log(values: &[f64], positive: &[f64], direction: Direction) -> bool {
    let (low, high) = (positive[0], positive[positive.len() - 1]);
    let median = (positive[positive.len() / 2] + positive[(positive.len() - 1) / 2]) / 2.0;
    let is_geometric = (median - (low * high).sqrt()).abs() < (median - (low + high) / 2.0).abs();
    match direction {
        Direction::Across => high >= 8.0 * low && is_geometric,
        Direction::Up => high >= 50.0 * low && is_geometric && values.len() == positive.len(),
    }
}

impl Ranged for Ruler {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        start + (self.share(*value) * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks.iter().map(|(value, _)| *value).filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        let value = |position: f64| if self.zero.is_some() { 10f64.powf(position) } else { position };
        value(self.ends.0)..value(self.ends.1)
    }
}

impl ValueFormatter<f64> for Ruler {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|(tick, _)| tick == value).map(|(_, label)| label.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn labels(values: &[f64], marks: &[f64]) -> Vec<String> {
        let axis = Axis { marks: marks.to_vec(), ..Axis::default() };
        Ruler::new(&axis, values, Direction::Across, 340.0)
            .ticks
            .into_iter()
            .map(|(_, label)| label)
            .collect()
    }

    #[test]
    fn a_grid_of_penalties_gets_a_log_axis_with_a_place_for_zero() {
        let grid = [0.0, 5e-6, 1e-5, 5e-5, 1e-4, 5e-4, 1e-3, 5e-3, 1e-2, 5e-2];
        assert_eq!(labels(&grid, &grid), ["0", "1e-5", "1e-4", "0.001", "0.01"]);
    }

    #[test]
    fn a_tiny_difference_takes_a_small_part_of_the_axis() {
        let ruler = Ruler::new(&Axis::default(), &[0.3100, 0.3103], Direction::Up, 240.0);
        assert!(ruler.share(0.3103) - ruler.share(0.3100) < 0.05);
    }

    #[test]
    fn ticks_reach_to_within_a_step_of_the_top() {
        for top in (300..500).map(|top| f64::from(top) / 1000.0) {
            let ticks = Ruler::new(&Axis::default(), &[0.258, top], Direction::Up, 240.0).ticks;
            let [before, last] = ticks.last_chunk().unwrap();
            assert!(top < 2.0 * last.0 - before.0, "{top} {ticks:?}");
        }
    }

    #[test]
    fn epochs_get_whole_ticks() {
        assert_eq!(labels(&[1.0, 2.0, 3.0], &[]), ["1", "2", "3"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_value_and_tick_lies_on_the_axis(
            parts in prop::collection::vec((-1.0..9.0f64, -9..30), 1..6),
            up: bool,
        ) {
            let values = parts.iter().map(|&(digits, power)| digits * 10f64.powi(power)).collect_vec();
            let direction = if up { Direction::Up } else { Direction::Across };
            let ruler = Ruler::new(&Axis::default(), &values, direction, 240.0);
            prop_assert!(!ruler.ticks.is_empty());
            for value in values.iter().chain(ruler.ticks.iter().map(|(tick, _)| tick)) {
                prop_assert!((-1e-6..=1.0 + 1e-6).contains(&ruler.share(*value)));
            }
        }
    }
}
