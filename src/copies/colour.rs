//! A colour as brightness and colour differences, which edits change apart from one another.

use crate::describe::formulas::LUMA_SHARES;

/// The brightness that a grey copy keeps.
#[inline]
pub(super) fn luma([red, green, blue]: [f32; 3]) -> f32 {
    LUMA_SHARES[0] * red + LUMA_SHARES[1] * green + LUMA_SHARES[2] * blue
}

/// How far red and blue are from the brightness.
#[inline]
pub(super) fn chroma(rgb: [f32; 3]) -> [f32; 2] {
    [rgb[0] - luma(rgb), rgb[2] - luma(rgb)]
}
