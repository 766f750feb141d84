//! Where a plot lies on the canvas.

use super::canvas::Spot;
use super::ruler::Ruler;

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub corner: Spot,
    pub size: Spot,
    pub x: &'a Ruler,
    pub y: &'a Ruler,
}

impl Frame<'_> {
    pub fn spot(&self, x: f64, y: f64) -> Spot {
        (self.corner.0 + self.x.share(x) * self.size.0, self.corner.1 + (1.0 - self.y.share(y)) * self.size.1)
    }

    pub fn far_corner(&self) -> Spot {
        (self.corner.0 + self.size.0, self.corner.1 + self.size.1)
    }
}
