//! The kernels that shortlist copies: correlations of DCT coefficients, and Hamming distances of their signs.

use fearless_simd::{dispatch, f32x16, prelude::*, u64x8};

use crate::kernel::{Cpu, vectorised};
use crate::model::tile::{LANES, lanes, unpack};

/// An 8 x 8 table of DCT coefficients, by vertical and then horizontal frequency.
pub(crate) type Coefficients = [[f32; 8]; 8];

/// The products of two tables, summed by the parity of the vertical and then the horizontal frequency.
///
/// A mirror only negates the odd frequencies of one axis, so these give its correlation too.
#[inline]
pub(crate) fn parity_sums(a: &Coefficients, b: &Coefficients) -> [[f32; 2]; 2] {
    let mut columns = [[0.0; 8]; 2];
    for (down, (a, b)) in a.iter().zip(b).enumerate() {
        (0..8).for_each(|across| columns[down % 2][across] += a[across] * b[across]);
    }
    columns.map(|sums| [0, 1].map(|odd| sums[odd] + sums[odd + 2] + sums[odd + 4] + sums[odd + 6]))
}

/// What a `shape` byte stands for, with the sum of a picture's magnitudes at about 1.
#[inline(always)]
pub(crate) fn coefficient(byte: u8) -> f32 {
    let root = (f32::from(byte) - 128.0) / 256.0;
    root * root.abs()
}

/// Sixteen tables of length 1, a lane to each.
pub(crate) type ShapeTile = [[f32; LANES]; 64];

/// The tables of a stored tile of `shape`, with the coefficients that `kept` lets through.
pub(crate) fn expand_shapes(cpu: Cpu, tile: &[u8; 63 * LANES], kept: &Coefficients) -> ShapeTile {
    vectorised(
        cpu,
        #[inline(always)]
        || {
            let mut values = [[0.0; LANES]; 64];
            unpack(tile, &mut values[1..], coefficient);
            let mut lengths = [1e-12_f32; LANES];
            for (values, kept) in values.iter_mut().zip(kept.as_flattened()) {
                for lane in 0..LANES {
                    values[lane] *= kept;
                    lengths[lane] += values[lane] * values[lane];
                }
            }
            (0..LANES).for_each(|lane| lengths[lane] = 1.0 / lengths[lane].sqrt());
            for values in &mut values {
                (0..LANES).for_each(|lane| values[lane] *= lengths[lane]);
            }
            values
        },
    )
}

/// Hands over each table that correlates by more than `floor` with a probe, under any turn or mirror and
/// with either sign. `each` gets its position and the correlation, and returns the floor from then on.
///
/// A probe has length 1, and comes with its transpose.
pub(crate) fn correlate_shapes(
    cpu: Cpu,
    tiles: &[ShapeTile],
    probes: &[[Coefficients; 2]],
    floor: f32,
    each: impl FnMut(usize, f32) -> f32,
) {
    #[inline(always)]
    fn kernel<S: Simd>(
        simd: S,
        tiles: &[ShapeTile],
        probes: &[[Coefficients; 2]],
        mut floor: f32,
        mut each: impl FnMut(usize, f32) -> f32,
    ) {
        let zero = f32x16::splat(simd, 0.0);
        for (position, tile) in tiles.iter().enumerate() {
            let mut best = zero;
            for probe in probes {
                let mut sums = [[zero; 4]; 2];
                for square in 0..16 {
                    let [plain, transposed] = &mut sums;
                    for (class, (plain, transposed)) in plain.iter_mut().zip(transposed).enumerate() {
                        let (down, across) = (square / 4 * 2 + class / 2, square % 4 * 2 + class % 2);
                        let value = f32x16::from_slice(simd, &tile[8 * down + across]);
                        *plain = value.mul_add(probe[0][down][across], *plain);
                        *transposed = value.mul_add(probe[1][down][across], *transposed);
                    }
                }
                for [even, across, down, both] in sums {
                    let (kept, reversed) = ((even + both).abs(), (even - both).abs());
                    best = best.max((kept + (across + down).abs()).max(reversed + (across - down).abs()));
                }
            }
            for lane in lanes(best.simd_gt(floor).to_bitmask() as u16) {
                floor = each(position * LANES + lane, best[lane]);
            }
        }
    }
    dispatch!(cpu.0, simd => kernel(simd, tiles, probes, floor, each))
}

/// The bits of many pictures, a word to an array. See `Signature` for what they mean.
#[derive(Default)]
pub(crate) struct Signs {
    pub positive: [Vec<u64>; 2],
    pub strong: [Vec<u64>; 2],
}

/// How many differences in strength one conflict counts for: two strong coefficients of opposite signs.
const CONFLICT_SHIFT: u32 = 2;

/// For each of the first `count` pictures, hands over those among the next `window` that are at most
/// `most` apart from it, as `(first, second, distance)`. `window` is a multiple of 8, and that many follow.
pub(crate) fn near_signs(
    cpu: Cpu,
    signs: &Signs,
    (count, window): (usize, usize),
    most: u64,
    each: impl FnMut(usize, usize, u32),
) {
    #[inline(always)]
    fn kernel<S: Simd>(
        simd: S,
        signs: &Signs,
        (count, window): (usize, usize),
        most: u64,
        mut each: impl FnMut(usize, usize, u32),
    ) {
        let Signs { positive: [p0, p1], strong: [s0, s1] } = signs;
        for first in 0..count {
            let own = [p0[first], p1[first], s0[first], s1[first]];
            let next = [p0, p1, s0, s1].map(|words| &words[first + 1..][..window]);
            for start in (0..window).step_by(8) {
                let signs = u64x8::from_slice(simd, &next[0][start..][..8]) ^ own[0];
                let map_signs = u64x8::from_slice(simd, &next[1][start..][..8]) ^ own[1];
                let strong = u64x8::from_slice(simd, &next[2][start..][..8]);
                let map_strong = u64x8::from_slice(simd, &next[3][start..][..8]);
                let conflicts =
                    (signs & strong & own[2]).count_ones() + (map_signs & map_strong & own[3]).count_ones();
                let distance = (conflicts << CONFLICT_SHIFT) + (strong ^ own[2]).count_ones();
                let mut near = distance.simd_le(most).to_bitmask();
                while near != 0 {
                    let lane = near.trailing_zeros() as usize;
                    near &= near - 1;
                    // The weak signs tell apart pictures of one layout.
                    each(first, first + 1 + start + lane, distance[lane] as u32 + signs[lane].count_ones());
                }
            }
        }
    }
    dispatch!(cpu.0, simd => kernel(simd, signs, (count, window), most, each))
}
