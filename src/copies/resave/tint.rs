//! How far two pictures' colours are apart.

use fast_image_resize::{FilterType, ResizeAlg};
use itertools::iproduct;

use super::samples::{Channel, Samples};
use crate::model::Rect;

/// The cells on each side of one that an encoder may smear its colour over.
const REACH: usize = 2;
/// The share of the range of colour there that may be smeared.
const SMEAR: f32 = 0.6;
/// The cells along each square whose mean colours give the saturation.
const SQUARE: usize = 4;
/// If a square's cells have more clipped pixels than this on average, it has this weight.
const CLIPPED: (f64, f64) = (0.5, 0.05);
/// Means are taken as if there were this many more squares with no difference, so that a few say little.
const FEW: f64 = 4.0;

/// In levels of Cb and Cr.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tint {
    /// For each as the target, the largest difference that smearing the other does not explain.
    pub worst: [f32; 2],
    /// The mean difference: a colour cast.
    pub cast: f32,
    /// The root mean square difference that a change of saturation or hue explains, and the colour that there is.
    pub regrade: f32,
    pub colourfulness: f32,
    /// The share of the weight that clipped squares have.
    clipped: f32,
}

impl Tint {
    /// They are compared on the smaller picture's cells. `None` if it has none.
    pub fn new(both: [&Samples; 2]) -> Option<Tint> {
        let small = both.into_iter().min_by_key(|samples| samples.pixels())?;
        let size = (small.chroma[0].width, small.chroma[0].height);
        let reduced = |samples: &Samples, plane: &Channel| {
            let cells = |cells: usize, own: usize, small: usize| (cells * own) as f64 / small as f64;
            let width = cells(size.0, samples.luma.width, small.luma.width);
            let height = cells(size.1, samples.luma.height, small.luma.height);
            plane.resized(
                Rect { x: 0.0, y: 0.0, width, height },
                size,
                ResizeAlg::Convolution(FilterType::Hamming),
            )
        };
        let pair = |plane: fn(&Samples) -> &Channel| {
            Some([reduced(both[0], plane(both[0]))?, reduced(both[1], plane(both[1]))?])
        };
        let (planes, clipped) = (
            [pair(|samples| &samples.chroma[0])?, pair(|samples| &samples.chroma[1])?],
            pair(|samples| &samples.clipped)?,
        );
        let mut tint = Tint::default();
        for pair in &planes {
            for (at, (a, b)) in pair[0].values.iter().zip(&pair[1].values).enumerate() {
                let difference = f32::from(a.abs_diff(*b));
                for (target, worst) in
                    tint.worst.iter_mut().enumerate().filter(|(_, worst)| difference > **worst)
                {
                    *worst = worst.max(difference - SMEAR * range(&pair[1 - target], at));
                }
            }
        }
        // As complex numbers, a change of saturation and hue is one factor.
        let (mut count, mut sums, mut energy, mut along, mut across) = (FEW, [0.0; 2], 1e-3, 0.0, 0.0);
        for (top, left) in iproduct!((0..size.1).step_by(SQUARE), (0..size.0).step_by(SQUARE)) {
            // Decoding cuts off what an encoder's noise takes past the limits, which shifts the mean.
            let is_clipped = clipped.iter().any(|plane| mean(plane, left, top) > CLIPPED.0);
            let weight = if is_clipped { CLIPPED.1 } else { 1.0 };
            tint.clipped += if is_clipped { weight as f32 } else { 0.0 };
            let [[a, b], [c, d]] =
                planes.each_ref().map(|pair| pair.each_ref().map(|plane| mean(plane, left, top) - 128.0));
            let (blue, red, change) = ((a + b) / 2.0, (c + d) / 2.0, [weight * (a - b), weight * (c - d)]);
            (count, sums) = (count + weight, [sums[0] + change[0], sums[1] + change[1]]);
            energy += weight * (blue * blue + red * red);
            along += blue * change[0] + red * change[1];
            across += blue * change[1] - red * change[0];
        }
        tint.clipped /= count as f32;
        tint.cast = (sums[0].abs().max(sums[1].abs()) / count) as f32;
        tint.regrade = (along.hypot(across) / (energy * count).sqrt()) as f32;
        tint.colourfulness = (energy / count).sqrt() as f32;
        tracing::trace!(?tint);
        Some(tint)
    }

    /// The largest share that it takes of what an encoder with this first step does to a target's colours.
    pub fn strain(&self, target: usize, step: f32) -> f32 {
        /// The cast that any encoder may add, what each unit of its step adds, and the share of the colour.
        const CAST: (f32, f32, f32) = (0.3, 0.045, 0.01);
        /// The cast that clipping adds where it is everywhere.
        const CLIPPING: f32 = 1.2;
        /// The change in one place that any encoder may make, and what each unit of its step adds.
        const WORST: (f32, f32) = (7.0, 0.3);
        let cast = CAST.0 + CAST.1 * step + CAST.2 * self.colourfulness + CLIPPING * self.clipped;
        (self.cast.max(self.regrade) / cast).max(self.worst[target] / (WORST.0 + WORST.1 * step))
    }
}

fn range(plane: &Channel, at: usize) -> f32 {
    let near = |at: usize, length: usize| at.saturating_sub(REACH)..length.min(at + REACH + 1);
    let cells = iproduct!(near(at / plane.width, plane.height), near(at % plane.width, plane.width));
    let values = cells.map(|(y, x)| plane.values[y * plane.width + x]);
    let (low, high) = values.fold((255, 0), |(low, high), value| (value.min(low), value.max(high)));
    f32::from(high - low)
}

fn mean(plane: &Channel, left: usize, top: usize) -> f64 {
    let (columns, rows) = (left..plane.width.min(left + SQUARE), top..plane.height.min(top + SQUARE));
    let sum: u32 = rows
        .clone()
        .flat_map(|y| &plane.values[y * plane.width..][columns.clone()])
        .map(|&value| u32::from(value))
        .sum();
    f64::from(sum) / (columns.len() * rows.len()) as f64
}
