//! How far one picture's brightness is from what an encoder would have made of another's.
//!
//! Quantisation moves each coefficient of a block by at most half a step. So a JPEG that was made from
//! a picture lies within half of its own steps of that picture, in every block, and next to nothing
//! else does: not an edit, and not the next frame from a tripod.

use std::array::from_fn;

use super::prediction::Prediction;
use crate::copies::kernel::{BLOCK, Coefficients};
use crate::kernel::{Cpu, vectorised};

/// What rounding to 8 bits moves a coefficient by at most, and the first one if the rounding is downward.
const ROUNDING: (f32, f32) = (1.5, 6.0);
/// An unlisted kernel moves a coefficient by this share of it for each step of frequency, and by this
/// share of the block's fine detail.
const RESAMPLING: (f32, f32) = (0.03, 0.5);
/// The mismatch of kernels at which all of that is allowed. One that fits better gets less.
const UNLISTED: f32 = 0.06;
/// Clipping moves a coefficient by this many times the block's noise, and this share of its range of colour.
const CLIPPING: (f32, f32) = (2.0, 0.45);
/// The share of a change of tone that counts in clipped blocks, whose mean clipping itself moves.
const CLIPPED_TONE: f32 = 0.45;
/// A step that is at least this large shows through rounding.
const COARSE_STEP: f32 = 4.0;
/// The sum of its two frequencies from which a coefficient is fine detail. There are 49 such.
const FINE: f32 = 5.0;

/// What is left of a target once its source is resized and quantisation is allowed for. In grey levels.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Residual {
    /// The root mean square of what is past half a step, allowing only for clipping. It tells the direction.
    pub misfit: f32,
    /// The same past every allowance.
    pub excess: f32,
    /// That excess in the worst block, as the length of its vector.
    pub worst: f32,
    /// The variance of the difference in coarsely coded coefficients, over that which quantising leaves.
    /// It is about 1 if the target was made from the source, and far less if the source was made from the target.
    pub scatter: Option<f32>,
    /// The root mean square of what the target has more of, and less of.
    pub gained: f32,
    pub lost: f32,
    /// The factor on strong edges, which a blur lowers and sharpening raises.
    pub sharpness: f32,
    /// The largest mean change in brightness among the dark, middling and light blocks.
    pub tone: f32,
    /// The first step: as stated, or as estimated.
    pub step: f32,
}

/// The sums that make up a residual, for each column of a block or for a whole picture.
#[derive(Default)]
struct Sums<T> {
    excess: T,
    misfit: T,
    scatter: T,
    coded: T,
    gained: T,
    lost: T,
    strong: T,
    predicted_strong: T,
}

type Lanes = [f32; BLOCK];

impl Residual {
    pub fn new(prediction: &Prediction, steps: &Coefficients) -> Residual {
        /// Fewer coefficients or blocks than this say little.
        const FEW: f64 = 30.0;
        /// A block with this share of its pixels clipped no longer shows where its coefficients were.
        const HIDDEN: f32 = 0.25;
        /// Strong edges whose sum is far below this say nothing of sharpness.
        const FAINT: f64 = 1000.0;
        let mismatch = (prediction.mismatch(steps) / UNLISTED).min(1.0);
        let resampling = (RESAMPLING.0 * mismatch, RESAMPLING.1 * mismatch);
        let (mut sums, mut worst, mut blocks, mut tones) =
            (Sums::<f64>::default(), 0.0_f32, 0.0, [[(0.0, 0.0); 3]; 2]);
        // Resizing rounds to whole levels, even for a lossless file.
        let least_error = if prediction.is_resized() { 0.5 } else { 0.0 };
        let frequencies: Coefficients = from_fn(|y| from_fn(|x| (x + y) as f32));
        vectorised(
            Cpu::best(),
            #[inline(always)]
            || {
                for corner in prediction.corners() {
                    let ([own, predicted], (clipped, range)) =
                        (prediction.blocks(corner), prediction.clipping(corner));
                    let (mut noise, mut fine) = ([0.0; BLOCK], [0.0; BLOCK]);
                    for y in 0..BLOCK {
                        for x in 0..BLOCK {
                            noise[x] += (own[y][x] - predicted[y][x]).abs().min(steps[y][x] / 2.0).powi(2);
                            fine[x] += if frequencies[y][x] >= FINE { predicted[y][x].powi(2) } else { 0.0 };
                        }
                    }
                    let clipping =
                        clipped.sqrt() * (CLIPPING.0 * (total(noise) / 64.0).sqrt() + CLIPPING.1 * range);
                    let allowance = ROUNDING.0 + clipping + resampling.1 * (total(fine) / 49.0).sqrt();
                    let mut block = Sums::<Lanes>::default();
                    for y in 0..BLOCK {
                        for x in 0..BLOCK {
                            let (own, predicted, step, frequency) =
                                (own[y][x], predicted[y][x], steps[y][x], frequencies[y][x]);
                            let is_first = frequency == 0.0;
                            let error = (own - predicted).abs();
                            let growth = if is_first { 0.0 } else { own.abs() - predicted.abs() };
                            // An encoder that weighs bits against error rounds toward zero by up to a whole step.
                            let quantisation = if growth < 0.0 { step } else { step / 2.0 };
                            let extra = if is_first {
                                ROUNDING.1 + clipping
                            } else {
                                resampling.0 * frequency * predicted.abs()
                            };
                            let is_coded = (step >= COARSE_STEP) & (own.abs() > step / 2.0) & !is_first;
                            let is_strong = (predicted.abs() > 2.0 * step + COARSE_STEP) & (frequency >= 2.0);
                            block.excess[x] += (error - quantisation - allowance - extra).max(0.0).powi(2);
                            block.misfit[x] += if is_first {
                                0.0
                            } else {
                                (error - (step / 2.0).max(least_error) - clipping).max(0.0).powi(2)
                            };
                            block.scatter[x] += if is_coded { (error / step).min(1.0).powi(2) } else { 0.0 };
                            block.coded[x] += if is_coded { 1.0 } else { 0.0 };
                            block.gained[x] += growth.max(0.0).powi(2);
                            block.lost[x] += growth.min(0.0).powi(2);
                            block.strong[x] += if is_strong { own * predicted.signum() } else { 0.0 };
                            block.predicted_strong[x] += if is_strong { predicted.abs() } else { 0.0 };
                        }
                    }
                    worst = worst.max(total(block.excess));
                    if clipped < HIDDEN {
                        sums.scatter += f64::from(total(block.scatter));
                        sums.coded += f64::from(total(block.coded));
                    }
                    sums.excess += f64::from(total(block.excess));
                    sums.misfit += f64::from(total(block.misfit));
                    sums.gained += f64::from(total(block.gained));
                    sums.lost += f64::from(total(block.lost));
                    sums.strong += f64::from(total(block.strong));
                    sums.predicted_strong += f64::from(total(block.predicted_strong));
                    blocks += 1.0;
                    let (change, count) = &mut tones[usize::from(clipped > 0.0)]
                        [(((predicted[0][0] + 1024.0) * 3.0 / 2048.0) as usize).min(2)];
                    (*change, *count) = (*change + f64::from(own[0][0] - predicted[0][0]), *count + 1.0);
                }
            },
        );
        let rms = |sum: f64| (sum / blocks / (BLOCK * BLOCK) as f64).sqrt() as f32;
        let shift = |&(change, blocks): &(f64, f64)| (change / (blocks + FEW)).abs() as f32 / BLOCK as f32;
        let tones = tones[0].iter().map(shift).chain(tones[1].iter().map(|tone| CLIPPED_TONE * shift(tone)));
        Residual {
            misfit: rms(sums.misfit),
            excess: rms(sums.excess),
            worst: worst.sqrt(),
            // A uniform error has a variance of a twelfth.
            scatter: (sums.coded >= FEW).then(|| (12.0 * sums.scatter / sums.coded) as f32),
            gained: rms(sums.gained),
            lost: rms(sums.lost),
            sharpness: ((sums.strong + FAINT) / (sums.predicted_strong + FAINT)) as f32,
            tone: tones.fold(0.0, f32::max),
            step: steps[0][0],
        }
    }
}

#[inline(always)]
fn total(lanes: Lanes) -> f32 {
    ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))
}
