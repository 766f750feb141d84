//! Draws a figure once as SVG, and converts that. It knows nothing of experiments.

mod canvas;
mod draw;
mod export;
mod figure;
mod frame;
mod heat;
mod legend;
mod ruler;
mod style;
mod traces;

pub use draw::svg;
pub use export::png_and_pdf;
pub use figure::{Axis, Datum, Figure, Heat, Panel, Scale, Shape, Trace};
pub use style::{Dash, Look, Palette};
