//! Two aligned pictures, brought to one tone and one sharpness so that what still differs is content.

use itertools::izip;

use super::align::{Warp, inside};
use super::plane::Plane;
use crate::copies::tint::{chroma, luma};
use crate::model::Rect;

/// The most extra smoothing that the sharper picture gets: a blur of 2.5 pixels.
const MAX_SMOOTHINGS: usize = 12;
/// About how many pixels a tone is fitted to.
const SAMPLES: usize = 600;

/// A change of brightness and contrast.
#[derive(Clone, Copy)]
pub(super) struct Tone {
    pub gain: f32,
    pub offset: f32,
}

impl Tone {
    fn apply(self, value: f32) -> f32 {
        self.gain * value + self.offset
    }

    /// The tone that takes `other` to `frame` at most of these pixels, and the mean error that it leaves.
    fn fit(frame: &Plane, other: &Plane, samples: &[usize]) -> (Tone, f32) {
        let pairs: Vec<_> = samples.iter().map(|&at| (frame.values[at], other.values[at])).collect();
        let (mut tone, mut error) = (Tone { gain: 1.0, offset: 0.0 }, f32::INFINITY);
        for _ in 0..4 {
            let (mut sums, mut errors) = ([0.0; 5], 0.0);
            for &(a, b) in &pairs {
                let weight = f64::from(1.0 / (1.0 + ((a - tone.apply(b)) / (error + 0.5)).powi(2)));
                let (a, b) = (f64::from(a), f64::from(b));
                sums.iter_mut().zip([1.0, a, b, a * a, b * b]).for_each(|(sum, term)| *sum += weight * term);
            }
            let [_, a, b, aa, bb] = sums.map(|sum| sum / sums[0]);
            // The ratio of the deviations, unlike a regression, does not depend on which picture is which.
            let gain = ((aa - a * a + 1.0) / (bb - b * b + 1.0)).sqrt();
            tone = Tone { gain: gain as f32, offset: (a - gain * b) as f32 };
            pairs.iter().for_each(|&(a, b)| errors += (a - tone.apply(b)).abs());
            error = errors / pairs.len() as f32;
        }
        (tone, error)
    }
}

/// Each picture's slopes to the right and downward.
pub(super) type Slopes = [[Plane; 2]; 2];

/// Both pictures on the frame's pixels; the frame comes first in each pair.
pub(super) struct Overlay {
    pub luma: [Plane; 2],
    /// Each picture's two colour differences, at half the side.
    pub chroma: [[Plane; 2]; 2],
    /// Whether both pictures show the pixel.
    pub shared: Vec<bool>,
    /// What was applied to the other picture.
    pub tone: Tone,
    /// Whether just one of the two is grey.
    pub greyed: bool,
    /// Whether the other picture had to be moved.
    pub moved: bool,
}

impl Overlay {
    /// `None` if the pictures share next to nothing. Without `retone`, both keep their tones.
    pub fn new(frame: &[Plane; 3], other: &[Plane; 3], warp: Warp, retone: bool) -> Option<Overlay> {
        let side = frame[0].side;
        let (mut frame, mut other, mut shared) = (frame.clone(), other.clone(), vec![true; side * side]);
        let moved = warp != Warp::onto(Rect::WHOLE);
        if moved || other[0].side != side {
            let points = warp.points(side);
            other =
                other.map(|plane| Plane { side, values: points.iter().map(|&at| plane.at(at)).collect() });
            // Smoothing spreads whatever lies past an edge, such as the black corners of a turn.
            let margin = 0.008 + 2.0 / side as f32;
            let own = Warp::onto(Rect::WHOLE).points(side);
            shared =
                izip!(own, points).map(|(own, there)| inside(own, margin) && inside(there, margin)).collect();
        }
        let step = (side * side / SAMPLES) | 1;
        let samples: Vec<_> = (0..side * side).step_by(step).filter(|&at| shared[at]).collect();
        if samples.len() < 32 {
            return None;
        }
        let greyed = is_grey(&frame, &samples) != is_grey(&other, &samples);
        let mut tone = Tone { gain: 1.0, offset: 0.0 };
        if retone {
            tone = Tone::fit(&Plane::mix(&frame, luma), &Plane::mix(&other, luma), &samples).0;
            // What the brighter picture has clipped is clipped in both, channel by channel.
            let (floor, ceiling) = (tone.apply(0.0).max(0.0), tone.apply(255.0).min(255.0));
            let clip = |value: f32| if greyed { value } else { value.max(floor).min(ceiling) };
            frame.iter_mut().flat_map(|plane| &mut plane.values).for_each(|value| *value = clip(*value));
            other
                .iter_mut()
                .for_each(|plane| plane.values.iter_mut().for_each(|v| *v = clip(tone.apply(*v))));
        }
        let both = [&frame, &other];
        let (mut luma, rest) = equalise(both.map(|rgb| Plane::mix(rgb, luma).smoothed()), &samples);
        if retone {
            luma[1].values.iter_mut().for_each(|value| *value = rest.apply(*value));
            tone = Tone { gain: rest.gain * tone.gain, offset: rest.apply(tone.offset) };
        }
        let chroma = both.map(|rgb| {
            let halves = rgb.each_ref().map(Plane::halved);
            [0, 1].map(|axis| Plane::mix(&halves, |pixel| chroma(pixel)[axis]).smoothed())
        });
        Some(Overlay { luma, chroma, shared, tone, greyed, moved })
    }

    /// Zero where either picture has no pixel.
    pub fn slopes(&self) -> Slopes {
        let mut slopes = self.luma.each_ref().map(Plane::slopes);
        for plane in slopes.as_flattened_mut() {
            izip!(&mut plane.values, &self.shared).for_each(|(slope, &shared)| *slope *= f32::from(shared));
        }
        slopes
    }
}

fn is_grey(rgb: &[Plane; 3], samples: &[usize]) -> bool {
    let tinted =
        |&at: &usize| chroma(rgb.each_ref().map(|plane| plane.values[at])).iter().any(|c| c.abs() > 2.0);
    !samples.iter().any(tinted)
}

/// Smooths the sharper picture for as long as that brings the two closer. Returns the tone left between them.
fn equalise(mut planes: [Plane; 2], samples: &[usize]) -> ([Plane; 2], Tone) {
    let (mut tone, mut error) = Tone::fit(&planes[0], &planes[1], samples);
    for sharper in 0..2 {
        for _ in 0..MAX_SMOOTHINGS {
            if error < 0.4 {
                break;
            }
            let smoothed = planes[sharper].smoothed();
            let mut trial = planes.each_ref();
            trial[sharper] = &smoothed;
            let (trial_tone, trial_error) = Tone::fit(trial[0], trial[1], samples);
            if trial_error > 0.95 * error {
                break;
            }
            (planes[sharper], tone, error) = (smoothed, trial_tone, trial_error);
        }
    }
    (planes, tone)
}
