//! The kernels that build and walk lines: distances to boxes and centroids.

use fearless_simd::{f32x16, prelude::*, u32x16};

use super::gauge::run;
use super::{Cpu, Gauge, Target};
use crate::model::tile::LANES;

/// The distance from `target` to each vector of a tile.
pub(crate) fn distances(cpu: Cpu, gauge: &Gauge, tile: &[u8], target: &Target) -> [f32; LANES] {
    #[inline(always)]
    fn kernel<S: Simd, const FORM: u8>(simd: S, gauge: &Gauge, tile: &[u8], target: &Target) -> [f32; LANES] {
        (gauge.to_tile::<S, FORM>(simd, tile, target) * gauge.scale).into()
    }
    run!(cpu, gauge, kernel(gauge, tile, target))
}

/// The distance from `target` to each of sixteen boxes: a tile of low corners, then one of high.
pub(crate) fn box_distances(cpu: Cpu, gauge: &Gauge, corners: &[u8], target: &Target) -> [f32; LANES] {
    #[inline(always)]
    fn kernel<S: Simd, const FORM: u8>(
        simd: S,
        gauge: &Gauge,
        corners: &[u8],
        target: &Target,
    ) -> [f32; LANES] {
        (gauge.to_boxes::<S, FORM>(simd, corners, target) * gauge.scale).into()
    }
    run!(cpu, gauge, kernel(gauge, corners, target))
}

/// The position of the nearest centroid to each vector of a tile; the first wins a tie.
pub(crate) fn nearest(cpu: Cpu, gauge: &Gauge, tile: &[u8], centroids: &[Target]) -> [u32; LANES] {
    #[inline(always)]
    fn kernel<S: Simd, const FORM: u8>(
        simd: S,
        gauge: &Gauge,
        tile: &[u8],
        centroids: &[Target],
    ) -> [u32; LANES] {
        let (mut least, mut winner) = (f32x16::splat(simd, f32::INFINITY), u32x16::splat(simd, 0));
        for (position, centroid) in centroids.iter().enumerate() {
            let distance = gauge.to_tile::<S, FORM>(simd, tile, centroid);
            winner = distance.simd_lt(least).select(u32x16::splat(simd, position as u32), winner);
            least = least.min(distance);
        }
        winner.into()
    }
    run!(cpu, gauge, kernel(gauge, tile, centroids))
}
