//! One channel of a square picture.

use crate::describe::Canvas;
use crate::kernel::{Cpu, vectorised};

/// Samples on a scale of 0 to 255, row by row.
#[derive(Clone)]
pub(super) struct Plane {
    pub side: usize,
    pub values: Vec<f32>,
}

impl Plane {
    /// One value for each of a canvas's pixels.
    pub fn of(canvas: &Canvas, value: impl Fn([f32; 3]) -> f32) -> Plane {
        let mut values = vec![0.0; canvas.pixels().len()];
        vectorised(
            Cpu::best(),
            #[inline(always)]
            || {
                for (sample, &[red, green, blue]) in values.iter_mut().zip(canvas.pixels()) {
                    *sample = value([red.into(), green.into(), blue.into()]);
                }
            },
        );
        Plane { side: canvas.side() as usize, values }
    }

    /// Combines the samples of two planes of one size.
    pub fn zip(&self, other: &Plane, combine: impl Fn(f32, f32) -> f32) -> Plane {
        let values = self.values.iter().zip(&other.values).map(|(&a, &b)| combine(a, b)).collect();
        Plane { side: self.side, values }
    }

    /// Band-passed and divided by the local contrast, so that no change of tone alters it.
    pub fn normalised(&self) -> Plane {
        /// The share of the whole picture's contrast, and the grey levels, below which a part counts as flat.
        const FLAT: (f32, f32) = (0.4, 0.3);
        let blurred = |plane: &Plane| plane.smoothed().smoothed().smoothed();
        let fine = self.smoothed();
        let band = fine.zip(&blurred(&fine), |fine, coarse| fine - coarse);
        let energy = blurred(&band.zip(&band, |a, b| a * b));
        let mean = energy.values.iter().sum::<f32>() / energy.values.len() as f32;
        let floor = (FLAT.0 * mean.sqrt() + FLAT.1).powi(2);
        band.zip(&energy, |value, energy| value / (energy + floor).sqrt())
    }

    /// The values at these points, as a plane of this side.
    pub fn sampled(&self, side: usize, points: &[[f32; 2]]) -> Plane {
        Plane { side, values: points.iter().map(|&point| self.at(point)).collect() }
    }

    /// Averaged down by halves, until it is no larger than `side`.
    pub fn reduced(self, side: usize) -> Plane {
        if self.side <= side { self } else { self.halved().reduced(side) }
    }

    pub fn halved(&self) -> Plane {
        let mut values = Vec::with_capacity(self.values.len() / 4);
        for rows in self.values.chunks_exact(2 * self.side) {
            let (upper, lower) = rows.split_at(self.side);
            let blocks = upper.as_chunks::<2>().0.iter().zip(lower.as_chunks::<2>().0);
            values.extend(blocks.map(|([a, b], [c, d])| (a + b + c + d) / 4.0));
        }
        Plane { side: self.side / 2, values }
    }

    /// Blurred by 1, 2, 1 in both directions.
    pub fn smoothed(&self) -> Plane {
        let side = self.side;
        let row = |y: usize| &self.values[y * side..][..side];
        let mut values = Vec::with_capacity(self.values.len());
        let mut sums = vec![0.0; side + 2];
        for y in 0..side {
            let column = row(y.saturating_sub(1)).iter().zip(row(y)).zip(row((y + 1).min(side - 1)));
            for (sum, ((above, here), below)) in sums[1..].iter_mut().zip(column) {
                *sum = above + 2.0 * here + below;
            }
            (sums[0], sums[side + 1]) = (sums[1], sums[side]);
            let across = sums.iter().zip(&sums[1..]).zip(&sums[2..]);
            values.extend(across.map(|((left, here), right)| (left + 2.0 * here + right) / 16.0));
        }
        Plane { side, values }
    }

    /// The change per pixel to the right, and downward. Both are zero along the edges.
    pub fn gradients(&self) -> [Plane; 2] {
        let side = self.side;
        [1, side].map(|step| {
            let mut values = vec![0.0; self.values.len()];
            for start in (1..side - 1).map(|y| y * side + 1) {
                let ends = self.values[start - step..].iter().zip(&self.values[start + step..]);
                for (gradient, (before, after)) in values[start..][..side - 2].iter_mut().zip(ends) {
                    *gradient = (after - before) / 2.0;
                }
            }
            Plane { side, values }
        })
    }

    /// The value at a point given in fractions of the picture. Outside it, that of the nearest edge.
    #[inline(always)]
    pub fn at(&self, [x, y]: [f32; 2]) -> f32 {
        /// Adding 1.5 x 2^23 leaves the nearest whole number in the low bits, without a cast's checks.
        const ROUNDER: f32 = 12_582_912.0;
        let side = self.side as i32 as f32;
        let split = |fraction: f32| {
            let pixel = fraction * side - 0.5;
            let pixel = if pixel > 0.001 { pixel } else { 0.001 };
            let pixel = if pixel < side - 1.001 { pixel } else { side - 1.001 };
            let before = pixel - 0.5 + ROUNDER;
            ((before.to_bits() & 0xffff) as usize, pixel - (before - ROUNDER))
        };
        let ((x, across), (y, down)) = (split(x), split(y));
        let near = &self.values[y * self.side + x..][..self.side + 2];
        let upper = near[0] + across * (near[1] - near[0]);
        let lower = near[self.side] + across * (near[self.side + 1] - near[self.side]);
        upper + down * (lower - upper)
    }
}

/// The centre of a pixel, as a fraction of the side.
#[inline]
pub(super) fn centre(pixel: usize, side: usize) -> f32 {
    (pixel as f32 + 0.5) / side as f32
}
