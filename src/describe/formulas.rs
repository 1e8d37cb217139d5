//! The formulas that the built-in features, the decoders and copy detection share.

use std::f64::consts::{PI, SQRT_2};
use std::ops::{Mul, Sub};

/// BT.601's weights of red, green and blue, in thousandths. Their sum is what a grey JPEG keeps.
pub(crate) const LUMA: [i32; 3] = [299, 587, 114];

/// The same as fractions.
pub(crate) const LUMA_SHARES: [f32; 3] =
    [LUMA[0] as f32 / 1000.0, LUMA[1] as f32 / 1000.0, LUMA[2] as f32 / 1000.0];

/// The DCT-II basis at a position from 0 to 1, scaled so that each frequency has a mean square of 1.
pub(crate) fn cosine(frequency: usize, position: f64) -> f64 {
    if frequency == 0 { 1.0 } else { SQRT_2 * (PI * frequency as f64 * position).cos() }
}

/// From the sums of `n` samples, of their squares and of their cubes: the second central moment times
/// n², and the third times n³.
#[inline(always)]
pub(crate) fn central_moments<T>(n: T, [sum, squares, cubes]: [T; 3]) -> [T; 2]
where
    T: Copy + From<u8> + Sub<Output = T> + Mul<Output = T>,
{
    let third = n * n * cubes - sum * (T::from(3) * n * squares - T::from(2) * sum * sum);
    [n * squares - sum * sum, third]
}
