//! Lines, markers and text on a plotters drawing area, in fractional pixels.

use std::sync::LazyLock;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use ttf_parser::Face;

use super::{Dash, Look};
use crate::text;

/// plotters takes whole coordinates, so it draws at this many units to the pixel and the SVG is scaled back.
const FINE: f64 = 10.0;

/// Verdana has nearly the widths of DejaVu Sans, which the layout is measured in.
const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";
pub const SMALL: f64 = 11.0;
pub const LARGE: f64 = 12.0;
pub const INK: RGBColor = RGBColor(34, 34, 34);
const MARKER_RADIUS: f64 = 3.3;

pub type Spot = (f64, f64);

/// Rotates text, and stands for a slant, which plotters lacks.
const QUARTER_TURN: &str = "transform=\"rotate(90,";
pub const SLANT_DEGREES: f64 = 40.0;

static FACE: LazyLock<Option<Face>> = LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).ok());

/// A character's width in ems, if the built-in font has it.
pub fn advance(c: char) -> Option<f64> {
    let face = FACE.as_ref()?;
    Some(f64::from(face.glyph_hor_advance(face.glyph_index(c)?)?) / f64::from(face.units_per_em()))
}

/// Characters that the font lacks are mostly Chinese, Japanese or Korean, and square.
pub fn width(text: &str, size: f64) -> f64 {
    size * text.chars().map(|c| advance(c).unwrap_or(1.0)).sum::<f64>()
}

/// The text, cut short with an ellipsis if it is wider than `room`.
pub fn fitted(text: &str, size: f64, room: f64) -> String {
    let text = text::plain(text);
    if width(&text, size) <= room {
        return text;
    }
    let mut used = width("…", size);
    let fits = |c: &char| {
        used += size * advance(*c).unwrap_or(1.0);
        used <= room
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

pub fn fine(pixels: f64) -> i32 {
    (pixels * FINE).round() as i32
}

fn fine_spot((x, y): Spot) -> (i32, i32) {
    (fine(x), fine(y))
}

pub fn font(size: f64) -> TextStyle<'static> {
    // plotters divides a size by 1.24 on the way to SVG.
    FontDesc::new(FontFamily::Name(FAMILY), size * FINE * 1.24, FontStyle::Normal).color(&INK)
}

pub fn stroke(colour: impl Color, width: f64) -> ShapeStyle {
    colour.stroke_width(fine(width) as u32)
}

pub struct Canvas<'a> {
    pub area: DrawingArea<SVGBackend<'a>, Shift>,
}

/// An SVG document of what `draw` draws.
pub fn document(
    title: &str,
    (width, height): Spot,
    draw: impl FnOnce(&Canvas) -> Result<()>,
) -> Result<String> {
    let (width, height) = (width.ceil(), height.ceil());
    let mut svg = String::new();
    {
        let size = (fine(width) as u32, fine(height) as u32);
        let canvas = Canvas { area: SVGBackend::with_string(&mut svg, size).into_drawing_area() };
        canvas.area.fill(&WHITE)?;
        draw(&canvas)?;
        canvas.area.present()?;
    }
    let body = svg.split_once('\n').map_or("", |(_, body)| body);
    let body = body.replace(QUARTER_TURN, &format!("transform=\"rotate(-{SLANT_DEGREES},"));
    Ok(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {} {}\" \
         role=\"img\" stroke-linejoin=\"round\">\n<title>{}</title>\n{}",
        fine(width),
        fine(height),
        minijinja::HtmlEscape(&text::plain(title)),
        body.replace(" opacity=\"1\"", "")
    ))
}

impl Canvas<'_> {
    pub fn text(&self, text: &str, at: Spot, size: f64, align: HPos) -> Result<()> {
        self.styled_text(text, at, font(size).pos(Pos::new(align, VPos::Center)))
    }

    /// Text that rises to end at `at`.
    pub fn slanted_text(&self, text: &str, at: Spot) -> Result<()> {
        let style = font(SMALL).transform(FontTransform::Rotate90);
        self.styled_text(text, at, style.pos(Pos::new(HPos::Right, VPos::Center)))
    }

    /// Text that reads upwards, centred on `at`.
    pub fn upright_text(&self, text: &str, at: Spot) -> Result<()> {
        let style = font(LARGE).transform(FontTransform::Rotate270);
        self.styled_text(text, at, style.pos(Pos::new(HPos::Center, VPos::Center)))
    }

    pub fn styled_text(&self, text: &str, at: Spot, style: TextStyle) -> Result<()> {
        Ok(self.area.draw_text(text, &style, fine_spot(at))?)
    }

    pub fn line(&self, spots: &[Spot], style: ShapeStyle, dash: Dash) -> Result<()> {
        let spots = spots.iter().copied().map(fine_spot);
        match dash.pattern() {
            Some((on, off)) => self.area.draw(&DashedPathElement::new(spots, fine(on), fine(off), style))?,
            None => self.area.draw(&PathElement::new(spots.collect::<Vec<_>>(), style))?,
        }
        Ok(())
    }

    pub fn polygon(&self, spots: impl IntoIterator<Item = Spot>, colour: impl Color) -> Result<()> {
        Ok(self
            .area
            .draw(&Polygon::new(spots.into_iter().map(fine_spot).collect::<Vec<_>>(), colour.filled()))?)
    }

    pub fn rectangle(&self, (left, top): Spot, (right, bottom): Spot, colour: impl Color) -> Result<()> {
        self.polygon([(left, top), (right, top), (right, bottom), (left, bottom)], colour)
    }

    /// A line in a look's colour and dash. Published lines are thinner.
    pub fn line_like(&self, spots: &[Spot], look: Look) -> Result<()> {
        let style = stroke(look.colour, if look.hollow { 1.2 } else { 1.6 });
        look.dash.filter(|_| spots.len() > 1).map_or(Ok(()), |dash| self.line(spots, style, dash))
    }

    pub fn marker(&self, (x, y): Spot, look: Look) -> Result<()> {
        let Some(marker) = look.marker else { return Ok(()) };
        // A hollow marker shows as a ring around a filled one in the same place.
        let radius = MARKER_RADIUS * if look.hollow { 1.25 } else { 1.0 };
        let corners = marker.outline().into_iter().map(|(dx, dy)| (x + dx * radius, y + dy * radius));
        if !look.hollow {
            return self.polygon(corners, look.colour);
        }
        self.polygon(corners.clone(), WHITE)?;
        let closed: Vec<Spot> = corners.clone().chain(corners.take(2)).collect();
        self.line(&closed, stroke(look.colour, 1.0), Dash::Solid)
    }
}
