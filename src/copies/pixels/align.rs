//! Lucas-Kanade alignment: slides, scales and turns one picture until it lies on another, from coarse to fine.

use std::iter::successors;

use super::plane::{Plane, centre};
use crate::copies::kernel::least_squares;
use crate::kernel::Cpu;
use crate::model::Rect;

const COARSEST_SIDE: usize = 16;
/// At the coarsest side. Each finer one has half as many.
const MAX_STEPS: usize = 16;
/// A step that moves no corner by this many pixels is the last at its size.
const SETTLED: f32 = 0.05;
/// A normalised pixel that is off by this much has half the say, so that a watermark cannot pull.
const OUTLIER: f32 = 1.0;
/// Pictures that correlate less than this once they are aligned at a size are not worth the next size.
const LEAST_CORRELATION: f32 = 0.4;
/// How far the scale may move from the first guess.
const SCALES: std::ops::Range<f64> = 0.6..1.6;
/// The largest turn, in radians.
const MAX_ROTATION: f32 = 0.25;

/// An affine map between fractions of two pictures: for x and for y, the factors of x, y and 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Warp([[f32; 3]; 2]);

impl Warp {
    /// The map of the whole picture on to a window.
    pub fn onto(window: Rect) -> Warp {
        Warp([[window.width, 0.0, window.x], [0.0, window.height, window.y]].map(|row| row.map(|v| v as f32)))
    }

    /// The window that the picture would cover without the rotation.
    pub fn window(self) -> Rect {
        let [x, y] = self.apply([0.5, 0.5]).map(f64::from);
        let (width, height) = (f64::from(self.0[0][0]), f64::from(self.0[1][1]));
        Rect { x: x - width / 2.0, y: y - height / 2.0, width, height }
    }

    /// About the angle of its turn, in radians.
    fn rotation(self) -> f32 {
        let [[width, across, _], [down, height, _]] = self.0;
        (across.abs() + down.abs()) / (width + height)
    }

    #[inline]
    pub fn apply(self, [x, y]: [f32; 2]) -> [f32; 2] {
        let [[a, b, c], [d, e, f]] = self.0;
        [a * x + b * y + c, d * x + e * y + f]
    }

    /// Where the centre of each pixel of a square lands.
    pub fn points(self, side: usize) -> Vec<[f32; 2]> {
        let (mut points, centres) =
            (Vec::with_capacity(side * side), (0..side).map(|at| centre(at, side)).collect::<Vec<_>>());
        for &y in &centres {
            points.extend(centres.iter().map(|&x| self.apply([x, y])));
        }
        points
    }

    /// This map, after a small one about the picture's centre.
    fn nudged(self, [xx, xy, x, yx, yy, y]: [f32; 6]) -> Warp {
        let shift = [x - (xx + xy) / 2.0, y - (yx + yy) / 2.0];
        Warp(self.0.map(|[a, b, c]| {
            [a * (1.0 + xx) + b * yx, a * xy + b * (1.0 + yy), a * shift[0] + b * shift[1] + c]
        }))
    }
}

/// Whether a point is at least `margin` inside the picture.
#[inline]
pub(super) fn inside([x, y]: [f32; 2], margin: f32) -> bool {
    (x - 0.5).abs() <= 0.5 - margin && (y - 0.5).abs() <= 0.5 - margin
}

/// Improves a map from `template` into `image`. `None` if they do not come to agree, or it runs off.
pub(super) fn align(template: &Plane, image: &Plane, start: Warp, finest_side: usize) -> Option<Warp> {
    let pyramid = |plane: &Plane| -> Vec<Plane> {
        successors(Some(plane.clone()), |plane| (plane.side > COARSEST_SIDE).then(|| plane.halved()))
            .collect()
    };
    let (templates, images) = (pyramid(template), pyramid(image));
    let mut warp = start;
    for (halvings, template) in templates.iter().enumerate().rev().filter(|level| level.1.side <= finest_side)
    {
        let (template, image) = (template.normalised(), images[halvings.min(images.len() - 1)].normalised());
        let (gradients, mut correlation) = (template.gradients(), 0.0);
        for _ in 0..MAX_STEPS * COARSEST_SIDE / template.side {
            let motion;
            (motion, correlation) = step(&template, &gradients, &image, warp)?;
            warp = warp.nudged(motion.map(|pixels| pixels / template.side as f32));
            // A finer size will move it again anyway.
            let settled =
                if 2 * template.side > finest_side.min(templates[0].side) { SETTLED } else { 2.0 * SETTLED };
            if motion.iter().all(|pixels| pixels.abs() < settled) {
                break;
            }
        }
        if correlation.abs() < LEAST_CORRELATION {
            return None;
        }
    }
    let (from, to) = (start.window(), warp.window());
    let is_near = SCALES.contains(&(to.width / from.width)) && SCALES.contains(&(to.height / from.height));
    (is_near && warp.rotation() <= MAX_ROTATION).then_some(warp)
}

/// One Gauss-Newton step, in pixels, and how well the two correlated before it.
fn step(template: &Plane, gradients: &[Plane; 2], image: &Plane, warp: Warp) -> Option<([f32; 6], f32)> {
    let side = template.side;
    // Neighbours in a smoothed plane say much the same.
    let stride = (side / 32).clamp(1, 2);
    let mut observations = Vec::with_capacity((side / stride).pow(2));
    let [mut own, mut other, mut common] = [f32::MIN_POSITIVE; 3];
    let (margin, pixel) = (1.0 / image.side as f32, 1.0 / side as f32);
    for y in (1..side - 1).step_by(stride) {
        let [values, across, down] =
            [template, &gradients[0], &gradients[1]].map(|plane| &plane.values[y * side..][..side]);
        let v = centre(y, side) - 0.5;
        for x in (1..side - 1).step_by(stride) {
            let u = (x as i32 as f32 + 0.5) * pixel - 0.5;
            let there = warp.apply([u + 0.5, v + 0.5]);
            if inside(there, margin) {
                let (value, seen, dx, dy) = (values[x], image.at(there), across[x], down[x]);
                (own, other, common) = (own + value * value, other + seen * seen, common + value * seen);
                observations.push(([dx * u, dx * v, dx, dy * u, dy * v, dy, 0.0, 0.0], value, seen));
            }
        }
    }
    // The sign makes a negative align too.
    let gain = (own / other).sqrt().copysign(common);
    // The two values give way to their error and its weight.
    for (_, value, seen) in &mut observations {
        *value -= gain * *seen;
        *seen = 1.0 / (1.0 + (*value / OUTLIER).powi(2));
    }
    let [motion @ .., _, _] = least_squares(Cpu::best(), &observations)?;
    Some((motion, common / (own.sqrt() * other.sqrt())))
}
