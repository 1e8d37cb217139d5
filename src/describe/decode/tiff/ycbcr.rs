//! TIFF's own form of YCbCr: its units of shared chroma, and its tags for converting to RGB.

use crate::describe::formulas::LUMA_SHARES;
use itertools::Itertools;

use super::codec::Shape;
use crate::describe::container::ifd::{Directory, Field};
use crate::describe::container::tag;
use crate::describe::decode::damaged;
use crate::error::Result;

/// How many pixels across and down share their chroma.
pub(super) fn subsampling(picture: Directory<'_>) -> Result<(usize, usize)> {
    match picture.integers(tag::YCBCR_SUBSAMPLING).collect_tuple().unwrap_or((2, 2)) {
        (across @ (1 | 2 | 4), down @ (1 | 2 | 4)) => Ok((across as usize, down as usize)),
        (across, down) => Err(damaged(format_args!("its chroma is shared by {across} x {down} pixels"))),
    }
}

pub(super) fn subsampled_bytes(shape: Shape, (across, down): (usize, usize)) -> usize {
    shape.width.div_ceil(across) * shape.rows.div_ceil(down) * (across * down + 2)
}

/// A unit has its pixels' luma, row by row, and then the two chroma samples that they share.
pub(super) fn upsample(units: &[u8], shape: Shape, (across, down): (usize, usize), samples: &mut [u8]) {
    let lumas = across * down;
    let row_bytes = shape.width.div_ceil(across) * (lumas + 2);
    for (y, row) in samples.as_chunks_mut::<3>().0.chunks_exact_mut(shape.width).enumerate() {
        let units = units[y / down * row_bytes..].chunks_exact(lumas + 2);
        for (pixels, unit) in row.chunks_mut(across).zip(units) {
            for (pixel, &luma) in pixels.iter_mut().zip(&unit[y % down * across..]) {
                *pixel = [luma, unit[lumas], unit[lumas + 1]];
            }
        }
    }
}

/// Converts the first three of each pixel's channels. Without tags it is full-range BT.601, as in JPEG.
pub(super) fn to_rgb(picture: Directory<'_>, pixels: &mut [u8], channels: usize) {
    let numbers =
        |tag: u16| picture.field(tag).into_iter().flat_map(Field::numbers).map(|number| number as f32);
    let weights = numbers(tag::YCBCR_COEFFICIENTS).collect_array().filter(|all| all.iter().all(|&w| w > 0.0));
    let [red, green, blue] = weights.unwrap_or(LUMA_SHARES);
    // The codes of black and white for luma, and of zero and the most for each chroma. JPEG has its own.
    let is_usable = |codes: &[f32; 6]| {
        picture.integer(tag::COMPRESSION) != Some(7)
            && codes.chunks(2).all(|pair| pair[0] < pair[1] && pair[1] < 256.0)
    };
    let codes = numbers(tag::REFERENCE_BLACK_WHITE).collect_array().filter(is_usable);
    let codes = codes.unwrap_or([0.0, 255.0, 128.0, 255.0, 128.0, 255.0]);
    let [luma_scale, blue_scale, red_scale] =
        [(0, 255.0), (2, 127.0), (4, 127.0)].map(|(at, span)| span / (codes[at + 1] - codes[at]));
    let (to_red, to_blue) = (red_scale * (2.0 - 2.0 * red), blue_scale * (2.0 - 2.0 * blue));
    let (red_in_green, blue_in_green) = (red / green, blue / green);
    for pixel in pixels.chunks_exact_mut(channels) {
        let luma = (f32::from(pixel[0]) - codes[0]) * luma_scale;
        let (blue, red) =
            ((f32::from(pixel[1]) - codes[2]) * to_blue, (f32::from(pixel[2]) - codes[4]) * to_red);
        let chroma = [red, -red_in_green * red - blue_in_green * blue, blue];
        pixel[..3].copy_from_slice(&chroma.map(|chroma| (luma + chroma + 0.5) as u8));
    }
}
