//! The kernels that build and search lines: distances to boxes and centroids.

use fearless_simd::{f32x16, prelude::*, u32x16};

use super::lower_bound::run;
use super::{Cpu, LowerBound, Target};
use crate::model::tile::LANES;

/// The distance from `target` to each vector of a tile.
pub(crate) fn distances(cpu: Cpu, lower_bound: &LowerBound, tile: &[u8], target: &Target) -> [f32; LANES] {
    #[inline(always)]
    fn kernel<S: Simd, const FORM: u8>(
        simd: S,
        lower_bound: &LowerBound,
        tile: &[u8],
        target: &Target,
    ) -> [f32; LANES] {
        (lower_bound.to_tile::<S, FORM>(simd, tile, target) * lower_bound.scale).into()
    }
    run!(cpu, lower_bound, kernel(lower_bound, tile, target))
}

/// The distance from `target` to each of sixteen boxes: a tile of low corners, then one of high.
pub(crate) fn box_distances(
    cpu: Cpu,
    lower_bound: &LowerBound,
    corners: &[u8],
    target: &Target,
) -> [f32; LANES] {
    #[inline(always)]
    fn kernel<S: Simd, const FORM: u8>(
        simd: S,
        lower_bound: &LowerBound,
        corners: &[u8],
        target: &Target,
    ) -> [f32; LANES] {
        (lower_bound.to_boxes::<S, FORM>(simd, corners, target) * lower_bound.scale).into()
    }
    run!(cpu, lower_bound, kernel(lower_bound, corners, target))
}

/// The position of the nearest centroid to each vector of a tile; the first wins a tie.
pub(crate) fn nearest(cpu: Cpu, lower_bound: &LowerBound, tile: &[u8], centroids: &[Target]) -> [u32; LANES] {
    #[inline(always)]
    fn kernel<S: Simd, const FORM: u8>(
        simd: S,
        lower_bound: &LowerBound,
        tile: &[u8],
        centroids: &[Target],
    ) -> [u32; LANES] {
        let (mut least, mut winner) = (f32x16::splat(simd, f32::INFINITY), u32x16::splat(simd, 0));
        for (position, centroid) in centroids.iter().enumerate() {
            let distance = lower_bound.to_tile::<S, FORM>(simd, tile, centroid);
            winner = distance.simd_lt(least).select(u32x16::splat(simd, position as u32), winner);
            least = least.min(distance);
        }
        winner.into()
    }
    run!(cpu, lower_bound, kernel(lower_bound, tile, centroids))
}
