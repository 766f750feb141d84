//! Colours, markers and dashes. A model keeps its colour and marker throughout.

use std::collections::HashSet;
use std::f64::consts::TAU;

use itertools::Itertools;
use plotters::style::RGBColor;

/// Okabe and Ito's colours without their yellow, then five of Paul Tol's: both sets are safe for colour blindness.
const COLOURS: [u32; 12] = [
    0x0072B2, 0xD55E00, 0x009E73, 0xCC79A7, 0xE69F00, 0x56B4E9, 0x000000, 0x882255, 0xAA4499, 0x44AA99,
    0x999933, 0x332288,
];
const MARKERS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dash {
    Solid,
    Dashed,
    Dotted,
    Long,
    Short,
}

impl Dash {
    /// The lengths of a stroke and of a gap.
    pub(super) fn pattern(self) -> Option<(f64, f64)> {
        [None, Some((5.0, 3.5)), Some((1.5, 2.5)), Some((11.0, 3.5)), Some((3.0, 6.0))][self as usize]
    }

    /// The broken patterns in turn.
    fn broken(turn: usize) -> Self {
        [Self::Dashed, Self::Long, Self::Short][turn % 3]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Look {
    pub colour: RGBColor,
    pub marker: Option<Marker>,
    pub hollow: bool,
    /// `None` for no line.
    pub dash: Option<Dash>,
}

impl Look {
    /// For what belongs to no model.
    pub const NEUTRAL: Self =
        Self { colour: RGBColor(105, 105, 105), marker: None, hollow: false, dash: None };
    pub const FAILED: Self = Self { marker: Some(Marker::CROSS), ..Self::NEUTRAL };
    pub const BAR: Marker = Marker(1);

    /// Past the last colour, the markers shift, so that 144 looks differ.
    fn numbered(number: usize) -> Self {
        let [_, red, green, blue] = COLOURS[number % COLOURS.len()].to_be_bytes();
        let marker = Marker((number + number / COLOURS.len()) % MARKERS);
        Self {
            colour: RGBColor(red, green, blue),
            marker: Some(marker),
            hollow: false,
            dash: Some(Dash::Solid),
        }
    }

    /// For the published baseline with this number. Baselines take colours from the far end of the palette,
    /// and are grey where a series of the figure has that colour.
    pub fn baseline(number: usize, taken: &[Self]) -> Self {
        let look = Self::numbered(COLOURS.len() - 1 - number % COLOURS.len()).published();
        let is_taken = taken.iter().any(|other| other.colour == look.colour);
        if is_taken { Self { colour: Self::NEUTRAL.colour, ..look } } else { look }
    }

    /// The legend's sample of a published value.
    pub fn any_published() -> Self {
        Self { marker: Some(Marker(0)), ..Self::NEUTRAL }.published()
    }

    pub fn published(self) -> Self {
        Self { hollow: true, dash: Some(Dash::Dotted), ..self }
    }

    pub fn dashed(self, dash: Dash) -> Self {
        Self { dash: Some(dash), ..self }
    }

    /// With another shape of marker.
    pub fn remarked(self) -> Self {
        Self { marker: self.marker.map(|Marker(marker)| Marker((marker + 2) % MARKERS)), ..self }
    }

    pub fn without_line(self) -> Self {
        Self { dash: None, ..self }
    }

    pub fn without_marker(self) -> Self {
        Self { marker: None, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Marker(usize);

impl Marker {
    pub(super) const CROSS: Self = Self(MARKERS);

    /// Its outline around the origin, with about the area of the unit circle.
    pub(super) fn outline(self) -> Vec<(f64, f64)> {
        let star = |radii: &[f64], corners: usize, turn: f64| {
            let corner = |at: usize| {
                let (radius, angle) = (radii[at % radii.len()], TAU * (at as f64 / corners as f64 + turn));
                (radius * angle.sin(), -radius * angle.cos())
            };
            (0..corners).map(corner).collect_vec()
        };
        let cross = |arm: f64, half: f64, turn: f64| {
            let quarter = |at: u8| {
                let (sin, cos) = (TAU * (f64::from(at) / 4.0 + turn)).sin_cos();
                [(-half, -arm), (half, -arm), (half, -half)]
                    .map(|(x, y)| (x * cos - y * sin, x * sin + y * cos))
            };
            (0..4).flat_map(quarter).collect_vec()
        };
        match self.0 {
            0 => star(&[1.0], 16, 0.0),
            1 => star(&[1.25], 4, 0.125),
            2 => star(&[1.35], 3, 0.0),
            3 => star(&[1.3], 4, 0.0),
            4 => star(&[1.35], 3, 0.5),
            5 => cross(1.25, 0.42, 0.0),
            6 => star(&[1.5, 0.68], 10, 0.0),
            7 => star(&[1.35], 3, 0.25),
            8 => star(&[1.15], 5, 0.0),
            9 => star(&[1.35], 3, 0.75),
            10 => vec![(-1.0, -1.1), (1.0, -1.1), (-1.0, 1.1), (1.0, 1.1)],
            11 => star(&[1.55, 0.6], 8, 0.0),
            _ => cross(1.5, 0.22, 0.125),
        }
    }
}

/// The looks that are not taken, with those of an unused colour first. They begin past the commonest kinds' colours.
fn spare_looks(taken: HashSet<usize>) -> impl Iterator<Item = usize> {
    let has_free_colour = |slot: &usize| taken.iter().all(|number| number % COLOURS.len() != *slot);
    let fresh =
        (0..COLOURS.len()).map(|slot| (slot + 7) % COLOURS.len()).filter(has_free_colour).collect_vec();
    fresh.into_iter().chain((COLOURS.len()..).filter(move |number| !taken.contains(number)))
}

/// The looks of a report's models.
pub struct Palette {
    /// Each with the number of its look.
    models: Vec<(String, usize)>,
}

impl Palette {
    /// Each model comes with the look that it would like, and the first to ask gets it. The others get colours that
    /// no model has, while there are some.
    pub fn new<'a>(models: impl IntoIterator<Item = (&'a str, Option<usize>)>) -> Self {
        let mut taken = HashSet::new();
        let granted = models
            .into_iter()
            .map(|(model, wish)| (model, wish.filter(|&wish| taken.insert(wish))))
            .collect_vec();
        let mut spare = spare_looks(taken);
        let settle = |(model, number): (&str, Option<usize>)| {
            (model.to_owned(), number.or_else(|| spare.next()).unwrap_or(0))
        };
        Self { models: granted.into_iter().map(settle).collect() }
    }

    /// A look for each series of one figure, given the model of each.
    ///
    /// Where just one model has several series, these take colours that no model has, while there are some.
    /// Where several do, colour tells the model, and the marker and dash tell the series.
    pub fn looks(&self, series: &[&str]) -> Vec<Look> {
        let number =
            |model: &str| self.models.iter().find(|(own, _)| own == model).map_or(0, |(_, number)| *number);
        let colours_of_models: HashSet<usize> =
            self.models.iter().map(|(_, number)| number % COLOURS.len()).collect();
        let is_free = |slot: &usize| series.iter().all(|model| number(model) % COLOURS.len() != *slot);
        let spare = (0..COLOURS.len()).filter(is_free).sorted_by_key(|slot| colours_of_models.contains(slot));
        let mut spare = spare.chain(3 * COLOURS.len()..);
        let recolours = series.iter().duplicates().count() == 1;
        let look = |(at, model): (usize, &&str)| {
            let own = Look::numbered(number(model));
            match series[..at].iter().filter(|earlier| *earlier == model).count() {
                0 => own,
                _ if recolours => spare.next().map_or(own, Look::numbered),
                turn => {
                    let marker = own.marker.map(|Marker(marker)| Marker((marker + 5 * turn) % MARKERS));
                    Look { marker, ..own.dashed(Dash::broken(turn - 1)) }
                }
            }
        };
        series.iter().enumerate().map(look).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_keeps_its_look_whatever_it_is_drawn_with() {
        let palette = Palette::new([("lr", Some(0)), ("fm", None), ("nfm", Some(0))]);
        assert_eq!(palette.looks(&["nfm"])[0], palette.looks(&["lr", "fm", "fm", "nfm"])[3]);
    }

    #[test]
    fn twelve_series_of_one_model_differ_in_colour_and_marker() {
        let looks = Palette::new([("lr", Some(0)), ("fm", Some(1))]).looks(&["fm"; 12]);
        assert!(looks.iter().array_combinations().all(|[a, b]| a.colour != b.colour && a.marker != b.marker));
    }
}
