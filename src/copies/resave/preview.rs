//! A quick look that spares most pairs a comparison at full size.

use itertools::iproduct;

use crate::copies::colour::{chroma, luma};
use crate::describe::{Canvas, Coding, Colours, Contents, Raster};
use crate::model::Rect;

const SIDE: usize = 32;
/// The mean difference in brightness that resizing leaves, in grey levels, and what each unit of an
/// encoder's first step adds.
const BRIGHTNESS: (f32, f32) = (2.5, 0.06);
/// The same for the difference in mean brightness and colour.
const MEANS: (f32, f32) = (2.8, 0.07);
/// The step that is supposed for an encoder that states none.
const UNKNOWN_STEP: f32 = 16.0;
/// Saving a picture again with its own steps changes next to nothing. Two frames from one camera differ by more.
const SAME_CODING: f32 = 0.06;

pub(in crate::copies) struct Preview {
    size: (u32, u32),
    coding: Coding,
    facts: usize,
    srgb: Tiny,
    /// If it has a profile, without that.
    stored: Option<Box<Tiny>>,
}

struct Tiny {
    luma: [u8; SIDE * SIDE],
    /// Of the brightness and both colour differences.
    means: [f32; 3],
}

impl Tiny {
    fn new(pixels: &[[u8; 3]]) -> Tiny {
        let mut sums = [0.0; 3];
        let luma = std::array::from_fn(|at| {
            let rgb = pixels[at].map(f32::from);
            let ([red, blue], luma) = (chroma(rgb), luma(rgb));
            sums = [sums[0] + luma, sums[1] + red / 2.0, sums[2] + blue / 2.0];
            (luma + 0.5) as u8
        });
        Tiny { luma, means: sums.map(|sum| sum / (SIDE * SIDE) as f32) }
    }

    fn has_the_means_of(&self, other: &Tiny, within: f32) -> bool {
        (0..3).all(|plane| (self.means[plane] - other.means[plane]).abs() <= within)
    }

    fn distance(&self, other: &Tiny) -> f32 {
        let sum: u32 = self.luma.iter().zip(&other.luma).map(|(a, b)| u32::from(a.abs_diff(*b))).sum();
        sum as f32 / (SIDE * SIDE) as f32
    }
}

impl Preview {
    /// `canvas` is all of the raster.
    pub fn new(raster: &Raster, canvas: &Canvas, contents: &Contents) -> Preview {
        let side = SIDE as u32;
        let stored = |_| {
            Box::new(Tiny::new(raster.render_in(Colours::Stored, Rect::WHOLE, (side, side)).as_chunks().0))
        };
        Preview {
            size: canvas.source_size(),
            coding: contents.coding,
            facts: contents.facts(),
            srgb: Tiny::new(canvas.resized(Rect::WHOLE, side).pixels()),
            stored: raster.profile_mark().map(stored),
        }
    }

    fn step(&self) -> f32 {
        match self.coding {
            Coding::Jpeg { luma_steps, .. } => luma_steps[0].into(),
            Coding::Lossless => 0.0,
            Coding::Lossy | Coding::Palette | Coding::Raw => UNKNOWN_STEP,
        }
    }

    /// How far apart two pictures are, if one may be the other resized or encoded again.
    pub fn distance(&self, other: &Preview) -> Option<f32> {
        let step = self.step().max(other.step());
        if !self.has_the_shape_of(other) {
            return None;
        }
        // The distance in sRGB, or else with the profile of one or both dropped.
        let pairs = iproduct!(
            [&self.srgb].into_iter().chain(self.stored.as_deref()),
            [&other.srgb].into_iter().chain(other.stored.as_deref())
        );
        let near = pairs.filter(|(own, other)| own.has_the_means_of(other, MEANS.0 + MEANS.1 * step));
        let distance = near.map(|(own, other)| own.distance(other)).reduce(f32::min)?;
        let has_steps = matches!(self.coding, Coding::Jpeg { .. } | Coding::Lossless);
        let most = if has_steps && self.is_written_like(other) {
            SAME_CODING
        } else {
            // In a small picture, a cell is a few pixels, and encoders' noise is not averaged away.
            let shortest = self.size.0.min(self.size.1).min(other.size.0).min(other.size.1);
            (BRIGHTNESS.0 + BRIGHTNESS.1 * step) * (8.0 * SIDE as f32 / shortest as f32).clamp(1.0, 3.0)
        };
        (distance <= most).then_some(distance)
    }

    pub fn has_the_exposure_of(&self, other: &Preview) -> bool {
        const STEADY: f32 = 1.5;
        self.srgb.has_the_means_of(&other.srgb, STEADY)
    }

    /// Whether the two have one size and one encoder, as frames from one camera do.
    pub fn is_written_like(&self, other: &Preview) -> bool {
        (self.size, &self.coding, self.facts) == (other.size, &other.coding, other.facts)
    }

    /// Whether one size is the other scaled by one factor, with each side then rounded.
    fn has_the_shape_of(&self, other: &Preview) -> bool {
        let [(a, b), (c, d)] =
            [self.size, other.size].map(|(width, height)| (u64::from(width), u64::from(height)));
        (a * d).abs_diff(b * c) <= (a + b).max(c + d)
    }
}
