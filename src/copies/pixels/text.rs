//! Tells a page, a receipt, a screenshot or an icon from a photo.
//!
//! Two of those can differ in one digit and be different things, so they get no allowance for edits.
//! The constants were tuned on typeset and photographed pages, receipts and screens. They take about one
//! in fifty of the benchmark's photos, half of which are charts and posters.

use itertools::{Itertools, iproduct};

use super::thumbnail::power_of_two;
use crate::copies::colour::luma;
use crate::describe::{Canvas, Picture};
use crate::error::Result;
use crate::model::{Rect, Transform};

const SIDE: u32 = 512;
/// The width of the strips in which lines of text are looked for, and the heights that a line may have.
const STRIP: usize = 32;
const HEIGHTS: std::ops::RangeInclusive<usize> = 3..=24;
/// The least grey levels between ink and its ground, and how often a row of a few letters passes between them.
const CONTRAST: u8 = 30;
const CROSSINGS: usize = 5;
/// A row is blank if it varies by at most this much, or by this part of the ink's contrast.
const BLANK: (u8, u8) = (6, 5);
/// A row that varies by no more than this ends a line, blank or not.
const QUIET: u8 = 12;
/// How far the ground above a line may be from that below it.
const GROUND: u8 = 16;
/// A document has this many pieces of lines at the full side, or this many at half of it.
const PIECES: (usize, usize) = (60, 10);
/// A picture with detail in less than this share of it needs only this many, and with less than this, none.
const SPARSE: (f32, usize, f32) = (0.2, 10, 0.06);

pub(in crate::copies) fn is_document(picture: &Picture) -> Result<bool> {
    let canvas = picture.with_raster((SIDE.into(), SIDE.into()), |raster| {
        let (width, height) = raster.upright_size();
        raster.canvas(
            Rect::WHOLE,
            power_of_two((f64::from(width) * f64::from(height)).sqrt()).clamp(STRIP as u32, SIDE),
        )
    })?;
    let either_way = |canvas: &Canvas| pieces(canvas).max(pieces(&canvas.transformed(Transform::Rotate90)));
    let (fine, detail) = (either_way(&canvas), detail(&canvas));
    Ok(fine >= PIECES.0
        || detail < SPARSE.0 && fine >= SPARSE.1
        || detail < SPARSE.2
        || either_way(&canvas.resized(Rect::WHOLE, canvas.side() / 2)) >= PIECES.1)
}

fn greys(canvas: &Canvas) -> Vec<u8> {
    canvas.pixels().iter().map(|pixel| luma(pixel.map(f32::from)) as u8).collect()
}

fn extremes<'a>(values: impl Iterator<Item = &'a u8>) -> (u8, u8) {
    values.fold((255, 0), |(low, high), &value| (value.min(low), value.max(high)))
}

/// The share of small squares that have as much contrast as ink.
fn detail(canvas: &Canvas) -> f32 {
    const SQUARE: usize = STRIP / 2;
    let (side, greys) = (canvas.side() as usize, greys(canvas));
    let has_detail = |&(top, left): &(usize, usize)| {
        let (low, high) = extremes((top..top + SQUARE).flat_map(|y| &greys[y * side + left..][..SQUARE]));
        high - low >= CONTRAST
    };
    let detailed = iproduct!((0..side).step_by(SQUARE), (0..side).step_by(SQUARE)).filter(has_detail).count();
    detailed as f32 / (side / SQUARE).pow(2) as f32
}

/// How often a strip has a band of strokes between two blank rows of one ground.
fn pieces(canvas: &Canvas) -> usize {
    let (side, greys, mut pieces) = (canvas.side() as usize, greys(canvas), 0);
    for left in (0..side / STRIP).map(|strip| strip * STRIP) {
        // The last quiet row with its middle grey and its range, and the most contrast since.
        let (mut above, mut ink, mut has_strokes) = (None::<(usize, u8, u8)>, 0, false);
        for (y, row) in greys.chunks_exact(side).map(|row| &row[left..][..STRIP]).enumerate() {
            let (low, high) = extremes(row.iter());
            let (middle, range) = (low.midpoint(high), high - low);
            if range > QUIET.max(ink / BLANK.1) {
                let crossings = || row.iter().map(|&grey| grey < middle).dedup().count() - 1;
                (ink, has_strokes) =
                    (ink.max(range), has_strokes || range >= CONTRAST && crossings() >= CROSSINGS);
                continue;
            }
            pieces += usize::from(
                has_strokes
                    && above.is_some_and(|(top, ground, top_range)| {
                        HEIGHTS.contains(&(y - top - 1))
                            && ground.abs_diff(middle) <= GROUND
                            && range.max(top_range) <= BLANK.0.max(ink / BLANK.1)
                    }),
            );
            (above, ink, has_strokes) = (Some((y, middle, range)), 0, false);
        }
    }
    pieces
}
