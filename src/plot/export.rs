//! PNG and PDF from a figure's SVG, so that all three look alike.

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow};
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{self, fontdb};

use super::canvas;

/// The SVG's pixels to the inch. One panel then fills a column of a two-column paper, with text of 7 points.
const PIXELS_PER_INCH: f32 = 120.0;
const PNG_DOTS_PER_INCH: f32 = 300.0;

static BUILT_IN: LazyLock<Arc<fontdb::Database>> = LazyLock::new(|| {
    let mut fonts = fontdb::Database::new();
    fonts.load_font_source(fontdb::Source::Binary(Arc::new(dejavu::sans::regular())));
    Arc::new(fonts)
});

/// Slow to gather, so only for text that the built-in font cannot show.
static WITH_SYSTEM: LazyLock<Arc<fontdb::Database>> = LazyLock::new(|| {
    let mut fonts = fontdb::Database::clone(&BUILT_IN);
    fonts.load_system_fonts();
    Arc::new(fonts)
});

pub fn png_and_pdf(svg: &str) -> Result<(Vec<u8>, Vec<u8>)> {
    let is_covered = svg.chars().all(|c| c.is_ascii() || canvas::advance(c).is_some());
    let fontdb = Arc::clone(if is_covered { &BUILT_IN } else { &WITH_SYSTEM });
    let tree = usvg::Tree::from_str(svg, &usvg::Options { fontdb, ..usvg::Options::default() })?;

    let scale = PNG_DOTS_PER_INCH / PIXELS_PER_INCH;
    let size = tree.size().to_int_size().scale_by(scale).context("the figure has no area")?;
    let mut pixels = Pixmap::new(size.width(), size.height()).context("the figure is too large")?;
    pixels.fill(resvg::tiny_skia::Color::WHITE);
    resvg::render(&tree, Transform::from_scale(scale, scale), &mut pixels.as_mut());

    // A system's font may not allow embedding, or not be subsettable, so its text becomes outlines.
    let options = svg2pdf::ConversionOptions { embed_text: is_covered, ..Default::default() };
    let pdf = svg2pdf::to_pdf(&tree, options, svg2pdf::PageOptions { dpi: PIXELS_PER_INCH });
    Ok((pixels.encode_png()?, pdf.map_err(|error| anyhow!("{error}"))?))
}
