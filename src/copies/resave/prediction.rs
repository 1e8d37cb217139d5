//! What a target's encoder was given if it was made from a source, and which steps it then used.

use std::array::from_fn;
use std::ops::Range;

use fast_image_resize::{FilterType, ResizeAlg};
use itertools::{Itertools, iproduct};

use super::samples::{CELL, Channel, Samples, squared_distance};
use crate::copies::kernel::{BLOCK, Coefficients, block_dct};
use crate::model::Rect;

/// The usual ways to resize.
const KERNELS: [ResizeAlg; 8] = [
    ResizeAlg::Convolution(FilterType::Lanczos3),
    ResizeAlg::Convolution(FilterType::CatmullRom),
    ResizeAlg::Convolution(FilterType::Bilinear),
    ResizeAlg::Convolution(FilterType::Box),
    ResizeAlg::Convolution(FilterType::Mitchell),
    ResizeAlg::Convolution(FilterType::Hamming),
    ResizeAlg::Interpolation(FilterType::CatmullRom),
    ResizeAlg::Interpolation(FilterType::Bilinear),
];
/// The side of the part on which the kernel is chosen, and about that from which steps are estimated.
const TRIAL_SIDE: usize = 128;
/// An unknown encoder's step, in units of the noise in a picture's noisier blocks.
const STEP_PER_NOISE: f32 = 4.0;
/// The luma table of the JPEG standard, which most encoders scale.
const STANDARD_STEPS: [[u8; 8]; 8] = [
    [16, 11, 10, 16, 24, 40, 51, 61],
    [12, 12, 14, 19, 26, 58, 60, 55],
    [14, 13, 16, 24, 40, 57, 69, 56],
    [14, 17, 22, 29, 51, 87, 80, 62],
    [18, 22, 37, 56, 68, 109, 103, 77],
    [24, 35, 55, 64, 81, 104, 113, 92],
    [49, 64, 78, 87, 103, 121, 120, 101],
    [72, 92, 95, 98, 112, 100, 103, 99],
];

/// A block's top and left.
type Corner = (isize, isize);

pub(super) struct Prediction<'a> {
    target: &'a Samples,
    source: &'a Channel,
    resized: Option<Channel>,
}

impl<'a> Prediction<'a> {
    pub fn new(target: &'a Samples, source: &'a Channel) -> Option<Prediction<'a>> {
        let mut prediction = Prediction { target, source, resized: None };
        if target.size() != (source.width, source.height) {
            prediction.resized = Some(prediction.part([0, 0], target.size(), prediction.kernel()?)?);
        }
        Some(prediction)
    }

    /// With the sharpest kernel, for a target that has been resized too often for its own to be told.
    pub fn sharpest(target: &'a Samples, source: &'a Channel) -> Option<Prediction<'a>> {
        Some(Prediction {
            target,
            source,
            resized: Some(source.scaled(target.size(), FilterType::Lanczos3)?),
        })
    }

    /// What the source gives for a part of the target.
    fn part(&self, [left, top]: [usize; 2], size: (usize, usize), kernel: ResizeAlg) -> Option<Channel> {
        let across = |pixels: usize| (pixels * self.source.width) as f64 / self.target.luma.width as f64;
        let down = |pixels: usize| (pixels * self.source.height) as f64 / self.target.luma.height as f64;
        let part = Rect { x: across(left), y: down(top), width: across(size.0), height: down(size.1) };
        self.source.resized(part, size, kernel)
    }

    /// The kernel that best explains the target's most detailed part.
    fn kernel(&self) -> Option<ResizeAlg> {
        let luma = &self.target.luma;
        let size = (TRIAL_SIDE.min(luma.width), TRIAL_SIDE.min(luma.height));
        let rows = |[left, top]: [usize; 2]| {
            (top..top + size.1).map(move |y| &luma.values[y * luma.width + left..][..size.0])
        };
        let corners = iproduct!(0..=4, 0..=4)
            .map(|(x, y)| [(luma.width - size.0) * x / 4, (luma.height - size.1) * y / 4]);
        let detail = |&corner: &[usize; 2]| {
            rows(corner).step_by(8).map(|row| squared_distance(row, &row[1..])).sum::<u64>()
        };
        let corner = corners.dedup().max_by_key(detail)?;
        let error = |kernel: &ResizeAlg| match self.part(corner, size, *kernel) {
            Some(trial) => {
                rows(corner).zip(trial.values.chunks(size.0)).map(|(a, b)| squared_distance(a, b)).sum()
            }
            None => u64::MAX,
        };
        KERNELS.into_iter().min_by_key(error)
    }

    pub fn is_resized(&self) -> bool {
        self.resized.is_some()
    }

    pub fn corners(&self) -> impl Iterator<Item = Corner> + use<> {
        let ([left, top], (width, height)) = (self.target.origin, self.target.size());
        iproduct!((top..height as isize).step_by(BLOCK), (left..width as isize).step_by(BLOCK))
    }

    /// The target's coefficients and the predicted ones.
    #[inline(always)]
    pub fn blocks(&self, (top, left): Corner) -> [Coefficients; 2] {
        let predicted = self.resized.as_ref().unwrap_or(self.source);
        let (own, mut predicted) = (self.target.luma.block(left, top), predicted.block(left, top));
        if self.crosses_an_edge((top, left)) {
            // Repeating the edge would repeat its error too.
            let is_inside = |start: isize, step: usize, length: usize| {
                (0..length as isize).contains(&(start + step as isize))
            };
            let (width, height) = self.target.size();
            for (y, x) in iproduct!(0..BLOCK, 0..BLOCK)
                .filter(|&(y, x)| !is_inside(top, y, height) || !is_inside(left, x, width))
            {
                predicted[y][x] = own[y][x];
            }
        }
        [block_dct(&own), block_dct(&predicted)]
    }

    #[inline(always)]
    fn crosses_an_edge(&self, (top, left): Corner) -> bool {
        let (width, height) = self.target.size();
        left.min(top) < 0 || left as usize + BLOCK > width || top as usize + BLOCK > height
    }

    /// The share of the pixels in and around a block that are clipped, and its range of colour. A block
    /// that crosses an edge counts as clipped, since its encoder saw other pixels there.
    #[inline(always)]
    pub fn clipping(&self, (top, left): Corner) -> (f32, f32) {
        let Samples { clipped, chroma, .. } = self.target;
        let span = |start: isize, reach: isize, cells: usize| {
            let cell = |pixel: isize| (pixel.max(0) as usize / CELL).min(cells - 1);
            cell(start - reach)..cell(start + BLOCK as isize - 1 + reach) + 1
        };
        let cells = |plane: &'a Channel, reach: isize| {
            let columns = span(left, reach, plane.width);
            span(top, reach, plane.height)
                .flat_map(move |y| &plane.values[y * plane.width..][columns.clone()])
        };
        let count: u32 = if self.crosses_an_edge((top, left)) {
            64
        } else {
            cells(clipped, 0).map(|&count| u32::from(count)).sum()
        };
        if count == 0 {
            return (0.0, 0.0);
        }
        let range = |plane: &'a Channel| {
            let (low, high) =
                cells(plane, 1).fold((255, 0), |(low, high), &value| (value.min(low), value.max(high)));
            high - low
        };
        ((count as f32 / 64.0).min(1.0), range(&chroma[0]).max(range(&chroma[1])).into())
    }

    fn sample(&self) -> Vec<[Coefficients; 2]> {
        let stride = (self.target.pixels() / (TRIAL_SIDE * TRIAL_SIDE)) | 1;
        self.corners().step_by(stride).map(|corner| self.blocks(corner)).collect()
    }

    /// How much of the detail the chosen kernel gets wrong, as a share of it. 0 if nothing was resized.
    pub fn mismatch(&self, steps: &Coefficients) -> f32 {
        if self.resized.is_none() {
            return 0.0;
        }
        let (mut wrong, mut detail) = (0.0, 1.0);
        for ([own, predicted], y, x) in iproduct!(&self.sample(), 1..BLOCK, 1..BLOCK) {
            wrong += ((own[y][x] - predicted[y][x]).abs() - steps[y][x] / 2.0).max(0.0).powi(2);
            detail += predicted[y][x].powi(2);
        }
        (wrong / detail).sqrt()
    }

    /// How densely the source's coefficients lie about half a step, over how densely about a whole one.
    ///
    /// In a picture that has not been through these steps, small values are the commoner, and it is 2 or
    /// more. In an edit of the target they still gather at whole steps. `None` if there are too few to tell.
    pub fn density_between_steps(&self, steps: &Coefficients) -> Option<f32> {
        const HALF: Range<f32> = 0.35..0.65;
        const WHOLE: Range<f32> = 0.8..1.4;
        /// A smaller step does not show through rounding, and fewer coefficients say little.
        const LEAST: (f32, f32) = (4.0, 40.0);
        let (mut counts, mut weights) = (0.0, [0.0; 2]);
        for ([_, predicted], y, x) in iproduct!(&self.sample(), 0..BLOCK, 0..BLOCK) {
            let step = steps[y][x];
            for (weight, range) in weights.iter_mut().zip([HALF, WHOLE]) {
                if x + y > 0 && step >= LEAST.0 && range.contains(&(predicted[y][x].abs() / step)) {
                    // Coarse steps count most, since an edit blurs them least.
                    (counts, *weight) = (counts + 1.0, *weight + step * step / (range.end - range.start));
                }
            }
        }
        (counts >= LEAST.1).then(|| weights[0] / weights[1])
    }

    /// One step for all frequencies, for an encoder that does not state its own.
    pub fn estimated_steps(&self) -> Coefficients {
        let noise = |[own, predicted]: &[Coefficients; 2]| {
            let errors = iproduct!(0..4, 0..4).skip(1).map(|(y, x)| (own[y][x] - predicted[y][x]).powi(2));
            (errors.sum::<f32>() / 15.0).sqrt()
        };
        let noises = self.sample().iter().map(noise).sorted_by(f32::total_cmp).collect_vec();
        [[STEP_PER_NOISE * noises[noises.len() * 9 / 10]; BLOCK]; BLOCK]
    }

    /// The target's own steps and those of an earlier JPEG together, if it was plainly saved again from one.
    pub fn earlier_steps(&self, own_steps: &Coefficients) -> Option<Coefficients> {
        /// The share of the error that the earlier quantisation may leave unexplained.
        const UNEXPLAINED: f32 = 0.9;
        /// How near its multiples the target must be, as a share of how near the source is, without and with
        /// resizing, and in how many coefficients.
        const ON_MULTIPLES: (f32, f32) = (0.65, 0.92);
        const FEW: usize = 100;
        const COARSER: f32 = 1.4;
        /// Coarser steps than this quality's leave only zeros, as a blur does.
        const LEAST_QUALITY: u32 = 25;
        /// Adding and taking away 1.5 x 2^23 rounds, and vectorises where `round` does not.
        const ROUNDER: f32 = 12_582_912.0;
        let sample = self.sample();
        // Resizing has changed the finer coefficients too much.
        let columns = if self.resized.is_some() { BLOCK / 2 } else { BLOCK };
        let quantised = |value: f32, step: f32| (value / step + ROUNDER - ROUNDER) * step;
        let error = |steps: &Coefficients| {
            let mut sums = [0.0; BLOCK];
            for ([own, predicted], y) in iproduct!(sample.iter().step_by(2), 0..BLOCK / 2) {
                for x in 0..BLOCK {
                    sums[x] += ((own[y][x] - quantised(predicted[y][x], steps[y][x])).abs()
                        - own_steps[y][x] / 2.0)
                        .max(0.0);
                }
            }
            sums[..columns].iter().sum::<f32>()
        };
        let table = |quality: u32| {
            let percent = if quality < 50 { 5000 / quality } else { 200 - 2 * quality };
            STANDARD_STEPS
                .map(|row| row.map(|step| ((u32::from(step) * percent + 50) / 100).clamp(1, 255) as f32))
        };
        let (least, steps) = (LEAST_QUALITY..=95)
            .map(table)
            .map(|steps| (error(&steps), steps))
            .min_by(|a, b| a.0.total_cmp(&b.0))?;
        // A denoiser makes zeros too. Only quantisation moves the other coefficients to its multiples.
        let (mut from_multiples, mut from_source, mut count) = (0.0, 0.0, 0);
        for ([own, predicted], y, x) in iproduct!(&sample, 0..BLOCK / 2, 0..columns) {
            let (own, predicted, step) = (own[y][x], predicted[y][x], steps[y][x]);
            if quantised(predicted, step) != 0.0 && quantised(own, step) != 0.0 {
                from_multiples += (own - quantised(own, step)).abs();
                from_source += (predicted - quantised(predicted, step)).abs();
                count += 1;
            }
        }
        // A JPEG lies on its own multiples, whatever it is held against.
        let is_coarser = steps[0].iter().sum::<f32>() >= COARSER * own_steps[0].iter().sum::<f32>();
        let is_quantised = is_coarser
            && count >= FEW
            && from_multiples
                < from_source * if self.resized.is_some() { ON_MULTIPLES.1 } else { ON_MULTIPLES.0 };
        (is_quantised && least < UNEXPLAINED * error(&table(100)))
            .then(|| from_fn(|y| from_fn(|x| steps[y][x] + own_steps[y][x])))
    }
}
