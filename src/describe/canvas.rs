//! The small square that features see.

use std::fmt;

use super::average::Grid;
use crate::model::{Node, Rect, Transform};

/// A picture or a part of one as a square of upright, opaque sRGB pixels.
///
/// It is area-averaged from the picture, ignoring the aspect ratio.
#[derive(Clone, PartialEq, Eq)]
pub struct Canvas {
    side: u32,
    /// R, G and B of each pixel.
    samples: Vec<u8>,
    source_size: (u32, u32),
}

impl Canvas {
    pub(super) fn new(side: u32, samples: Vec<u8>, source_size: (u32, u32)) -> Canvas {
        debug_assert_eq!(samples.len(), 3 * side as usize * side as usize);
        Canvas { side, samples, source_size }
    }

    /// The width and height in pixels.
    pub fn side(&self) -> u32 {
        self.side
    }

    /// Red, green and blue of each pixel, row by row from the top left.
    pub fn pixels(&self) -> &[[u8; 3]] {
        self.samples.as_chunks().0
    }

    /// The width and height of the whole upright picture that this came from.
    pub(crate) fn source_size(&self) -> (u32, u32) {
        self.source_size
    }

    /// The canvas of the turned or mirrored picture.
    pub(crate) fn transformed(&self, transform: Transform) -> Canvas {
        if transform == Transform::None {
            return self.clone();
        }
        let samples = rearrange(&self.samples, (self.side, self.side), transform);
        Canvas::new(self.side, samples, turned(self.source_size, transform))
    }

    /// This canvas with each pixel changed.
    pub(crate) fn mapped(&self, change: impl Fn([u8; 3]) -> [u8; 3]) -> Canvas {
        Canvas::new(
            self.side,
            self.pixels().iter().copied().map(change).collect::<Vec<_>>().into_flattened(),
            self.source_size,
        )
    }

    /// A part of this canvas, area-averaged to `side` pixels, which must not be zero. Where the
    /// part reaches past an edge, that edge is repeated.
    pub(crate) fn resized(&self, part: Rect, side: u32) -> Canvas {
        if part == Rect::WHOLE && side == self.side {
            return self.clone();
        }
        let (old, new) = (self.side as usize, side as usize);
        let grid = Grid { samples: &self.samples, width: old, height: old, channels: 3 };
        let part = stretched(part, self.side.into(), self.side.into());
        Canvas::new(side, grid.average(part, new, new), self.source_size)
    }

    /// A node's pixels. The side must be a multiple of that of the node's grid.
    pub(super) fn quadrant(&self, node: Node) -> Canvas {
        let side = self.side / node.side();
        let (column, row) = node.cell();
        let mut samples = Vec::with_capacity(3 * (side * side) as usize);
        for y in row * side..(row + 1) * side {
            let start = (y * self.side + column * side) as usize;
            samples.extend_from_slice(self.pixels()[start..][..side as usize].as_flattened());
        }
        Canvas::new(side, samples, self.source_size)
    }
}

impl fmt::Debug for Canvas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Canvas").field("side", &self.side).finish_non_exhaustive()
    }
}

/// A part in fractions, as pixels of a picture of this size.
pub(super) fn stretched(part: Rect, width: f64, height: f64) -> Rect {
    Rect { x: part.x * width, y: part.y * height, width: part.width * width, height: part.height * height }
}

/// A width and height after a transform, or before it.
pub(super) fn turned<T>((width, height): (T, T), transform: Transform) -> (T, T) {
    if transform.quarter_turns() % 2 == 1 { (height, width) } else { (width, height) }
}

/// Turns or mirrors RGB pixels.
pub(super) fn rearrange(samples: &[u8], (width, height): (u32, u32), transform: Transform) -> Vec<u8> {
    // The picture is moved as the top left of a square, then slid back to that corner.
    let side = width.max(height);
    let corners = [(0, 0), (width - 1, height - 1)].map(|corner| transform.cell(corner, side));
    let (left, top) = (corners[0].0.min(corners[1].0), corners[0].1.min(corners[1].1));
    let new_width = turned((width, height), transform).0 as usize;
    // A transform is linear, so each step along a row or a column moves a pixel by the same number of places.
    let place = |cell: (u32, u32)| {
        let (x, y) = transform.cell(cell, side);
        (y - top) as isize * new_width as isize + (x - left) as isize
    };
    let first = place((0, 0));
    let (across, down) = (place((1.min(width - 1), 0)) - first, place((0, 1.min(height - 1))) - first);
    let mut moved = vec![[0; 3]; samples.len() / 3];
    for (y, row) in (0..).zip(samples.as_chunks::<3>().0.chunks_exact(width as usize)) {
        for (x, &pixel) in (0..).zip(row) {
            moved[(first + y * down + x * across) as usize] = pixel;
        }
    }
    moved.into_flattened()
}
