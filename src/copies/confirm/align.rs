//! Slides, scales and turns one picture until it lies on another: Gauss-Newton, from coarse to fine.

use std::array::from_fn;
use std::iter::successors;

use super::plane::{Plane, centre};
use crate::model::Rect;

const COARSEST_SIDE: usize = 16;
const FINEST_SIDE: usize = 128;
const MAX_STEPS: usize = 16;
/// A step that moves no corner by this many pixels is the last at its size.
const SETTLED: f32 = 0.05;
/// A pixel that is off by this many grey levels has half the say, so that a watermark cannot pull.
const OUTLIER: f32 = 12.0;

/// An affine map between fractions of two pictures: for x and for y, the factors of x, y and 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Warp([[f32; 3]; 2]);

impl Warp {
    /// The map of the whole picture on to a window.
    pub fn onto(window: Rect) -> Warp {
        Warp([[window.width, 0.0, window.x], [0.0, window.height, window.y]].map(|row| row.map(|v| v as f32)))
    }

    /// The window that the picture would cover without the slant.
    pub fn window(self) -> Rect {
        let [x, y] = self.apply([0.5, 0.5]).map(f64::from);
        let (width, height) = (f64::from(self.0[0][0]), f64::from(self.0[1][1]));
        Rect { x: x - width / 2.0, y: y - height / 2.0, width, height }
    }

    /// About the angle of its turn, in radians.
    pub fn slant(self) -> f32 {
        let [[width, across, _], [down, height, _]] = self.0;
        (across.abs() + down.abs()) / (width + height)
    }

    #[inline]
    pub fn apply(self, [x, y]: [f32; 2]) -> [f32; 2] {
        self.0.map(|[across, down, start]| across * x + down * y + start)
    }

    /// Where the centre of each pixel of a square lands.
    pub fn points(self, side: usize) -> Vec<[f32; 2]> {
        let mut points = Vec::with_capacity(side * side);
        for y in 0..side {
            points.extend((0..side).map(|x| self.apply([centre(x, side), centre(y, side)])));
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
pub(super) fn inside(point: [f32; 2], margin: f32) -> bool {
    point.iter().all(|value| (margin..=1.0 - margin).contains(value))
}

/// Improves a map from `frame` into `other`. `None` if there is nothing to hold on to, or it runs off.
pub(super) fn align(frame: &Plane, other: &Plane, start: Warp) -> Option<Warp> {
    let pyramid = |plane: &Plane| -> Vec<Plane> {
        successors(Some(plane.clone()), |plane| (plane.side > COARSEST_SIDE).then(|| plane.halved()))
            .collect()
    };
    let (frames, others) = (pyramid(frame), pyramid(other));
    let mut fit = Fit { warp: start, gain: 1.0, offset: 0.0 };
    for (halvings, frame) in frames.iter().enumerate().rev().filter(|(_, frame)| frame.side <= FINEST_SIDE) {
        let (frame, other) = (frame.smoothed(), others[halvings.min(others.len() - 1)].smoothed());
        let slopes = frame.slopes();
        for _ in 0..(MAX_STEPS * COARSEST_SIDE / frame.side).max(2) {
            if fit.step(&frame, &slopes, &other)? < SETTLED {
                break;
            }
        }
    }
    let (from, to) = (start.window(), fit.warp.window());
    let kept = |before: f64, after: f64| (0.6..1.6).contains(&(after / before));
    (kept(from.width, to.width) && kept(from.height, to.height)).then_some(fit.warp)
}

/// The frame is about `gain` times the warped other picture, plus `offset`.
struct Fit {
    warp: Warp,
    gain: f32,
    offset: f32,
}

impl Fit {
    /// Takes one step, and returns its length in pixels.
    fn step(&mut self, frame: &Plane, slopes: &[Plane; 2], other: &Plane) -> Option<f32> {
        let side = frame.side;
        // Neighbours in a smoothed plane say much the same.
        let stride = (side / 32).clamp(1, 2);
        let mut sums = [[0.0; 8]; 9];
        for y in (1..side - 1).step_by(stride) {
            for x in (1..side - 1).step_by(stride) {
                let here = [centre(x, side), centre(y, side)];
                let there = self.warp.apply(here);
                if !inside(there, 1.5 / other.side as f32) {
                    continue;
                }
                let (at, seen) = (y * side + x, other.at(there));
                let error = frame.values[at] - self.gain * seen - self.offset;
                let ([dx, dy], [u, v]) = (slopes.each_ref().map(|s| s.values[at]), here.map(|c| c - 0.5));
                let row = [dx * u, dx * v, dx, dy * u, dy * v, dy, seen / 128.0 - 1.0, 1.0, error];
                let weight = 1.0 / (1.0 + (error / OUTLIER).powi(2));
                for (sums, factor) in sums.iter_mut().zip(row) {
                    sums.iter_mut().zip(&row).for_each(|(sum, term)| *sum += weight * factor * term);
                }
            }
        }
        let equations = from_fn(|equation| sums.map(|sums| sums[equation]));
        let [motion @ .., gain, offset] = solve(equations)?;
        self.warp = self.warp.nudged(motion.map(|pixels| pixels / side as f32));
        self.gain += gain / 128.0;
        self.offset += offset - gain;
        Some(motion.iter().fold(0.0, |longest, pixels| pixels.abs().max(longest)))
    }
}

/// Solves normal equations, damped so that a direction with no detail stays where it is.
fn solve(mut equations: [[f32; 9]; 8]) -> Option<[f32; 8]> {
    for (index, equation) in equations.iter_mut().enumerate() {
        equation[index] = equation[index] * 1.001 + 1.0;
    }
    for pivot in 0..8 {
        let row = equations[pivot].map(|value| value / equations[pivot][pivot]);
        for equation in &mut equations {
            *equation = from_fn(|term| equation[term] - equation[pivot] * row[term]);
        }
        equations[pivot] = row;
    }
    let solution = equations.map(|equation| equation[8]);
    solution.iter().all(|value| value.is_finite()).then_some(solution)
}
