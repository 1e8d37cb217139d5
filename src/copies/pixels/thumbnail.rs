//! A decoded picture at the size at which it is compared.

use super::frame::{self, SEARCH_SIDE};
use crate::copies::pose::area;
use crate::describe::{Canvas, Picture, Raster};
use crate::error::Result;
use crate::model::Rect;

const MIN_SIDE: u32 = 16;
/// A picture with a shorter side than this has no room for a frame around anything.
const LEAST_FRAMED_SIDE: u32 = 96;

/// A part of a picture.
pub(in crate::copies) struct View {
    pub part: Rect,
    pub canvas: Canvas,
}

impl View {
    /// The part's width and height in the picture's own pixels.
    pub fn size(&self) -> (f64, f64) {
        let (width, height) = self.canvas.source_size();
        (self.part.width * f64::from(width), self.part.height * f64::from(height))
    }
}

pub(in crate::copies) struct Thumbnail {
    pub whole: View,
    /// What is left without borders, bars or a screenshot's surroundings, the smallest last.
    pub inner: Vec<View>,
    /// A cut-out on white, as it would be on black.
    pub on_black: Option<View>,
}

impl Thumbnail {
    /// The side at which pictures are related.
    pub const SIDE: u32 = 128;

    /// Decodes a picture. Each view has about its own size, up to `side`, a power of two.
    pub fn new(picture: &Picture, side: u32) -> Result<Thumbnail> {
        picture.with_raster(Thumbnail::least_size(side), |raster| Thumbnail::of(raster, side))
    }

    /// The size to decode at.
    pub fn least_size(side: u32) -> (f64, f64) {
        (side.max(SEARCH_SIDE).into(), side.max(SEARCH_SIDE).into())
    }

    pub fn of(raster: &Raster, side: u32) -> Thumbnail {
        let (width, height) = raster.upright_size();
        let side_of = |part: Rect| {
            power_of_two((area(part) * f64::from(width) * f64::from(height)).sqrt()).clamp(MIN_SIDE, side)
        };
        let whole = View { part: Rect::WHOLE, canvas: raster.canvas(Rect::WHOLE, side_of(Rect::WHOLE)) };
        if width.min(height) < LEAST_FRAMED_SIDE || !frame::has_plain_edge(&whole.canvas) {
            return Thumbnail { whole, inner: Vec::new(), on_black: None };
        }
        let canvas = raster.canvas(Rect::WHOLE, SEARCH_SIDE);
        let on_black = frame::on_black(&canvas)
            .map(|black| View { part: Rect::WHOLE, canvas: black.resized(Rect::WHOLE, whole.canvas.side()) });
        let view = |part: Rect| {
            let is_held =
                part.width.min(part.height) * f64::from(SEARCH_SIDE) >= 1.5 * f64::from(side_of(part));
            View {
                part,
                canvas: if is_held {
                    canvas.resized(part, side_of(part))
                } else {
                    raster.canvas(part, side_of(part))
                },
            }
        };
        Thumbnail { inner: frame::inner_parts(&canvas).into_iter().map(view).collect(), whole, on_black }
    }

    pub fn views(&self) -> impl Iterator<Item = &View> {
        [&self.whole].into_iter().chain(&self.inner).chain(&self.on_black)
    }

    /// The upright picture's width and height.
    pub fn size(&self) -> (u32, u32) {
        self.whole.canvas.source_size()
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        self.views().map(|view| size_of_val(view.canvas.pixels())).sum()
    }
}

/// The power of two that is nearest to a size, leaning downward.
pub(super) fn power_of_two(size: f64) -> u32 {
    1 << ((size * 1.25) as u32).max(1).ilog2()
}
