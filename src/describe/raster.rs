//! Decoded pixels as the file stores them, and what it takes to show them.

use super::average::Grid;
use super::canvas::{Canvas, rearrange, stretched, turned};
use super::profile::Profile;
use super::transparency::flatten;
use crate::model::{Rect, Transform};

/// Whether a raster's profile is applied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Colours {
    Srgb,
    /// The numbers as they are, which a program that drops profiles keeps.
    Stored,
}

/// An opaque picture, perhaps reduced, not yet upright and not yet in sRGB.
pub(crate) struct Raster {
    samples: Vec<u8>,
    /// Grey or RGB, and perhaps the alpha by which they were flattened.
    channels: usize,
    /// The stored picture's width and height, before any reduction.
    size: (u32, u32),
    /// Each pixel stands for this many along each axis, or for fewer at the right and bottom edges.
    reduction: u32,
    /// What turns it upright.
    orientation: Transform,
    profile: Option<Profile>,
    /// The hash of the samples of more than 8 bits that these were narrowed from, if it was asked for.
    deep: Option<u128>,
}

impl Raster {
    /// Takes grey or RGB pixels, with or without straight alpha. There must be at least one.
    pub fn new(mut samples: Vec<u8>, size: (u32, u32), reduction: u32) -> Raster {
        let channels =
            samples.len() / (size.0.div_ceil(reduction) as usize * size.1.div_ceil(reduction) as usize);
        match channels {
            2 => flatten::<2>(samples.as_chunks_mut().0),
            4 => flatten::<4>(samples.as_chunks_mut().0),
            _ => {}
        }
        Raster { samples, channels, size, reduction, orientation: Transform::None, profile: None, deep: None }
    }

    pub fn oriented(self, orientation: Transform) -> Raster {
        Raster { orientation, ..self }
    }

    /// A profile for other channels than the raster's is ignored.
    pub(super) fn in_profile(self, profile: Option<Profile>) -> Raster {
        Raster { profile, ..self }
    }

    pub(super) fn narrowed_from(self, deep: Option<u128>) -> Raster {
        Raster { deep, ..self }
    }

    pub(super) fn deep(&self) -> Option<u128> {
        self.deep
    }

    pub fn is_transparent(&self) -> bool {
        self.channels.is_multiple_of(2)
            && self.samples.chunks_exact(self.channels).any(|pixel| pixel.last() != Some(&255))
    }

    /// The upright alpha, area-averaged to a square, unless every pixel is opaque.
    pub(super) fn opacity(&self, side: u32) -> Option<Vec<u8>> {
        if !self.is_transparent() {
            return None;
        }
        let last = self.channels - 1;
        let averaged = self.averaged(Rect::WHOLE, (side, side));
        let grey: Vec<_> = averaged.chunks_exact(self.channels).flat_map(|pixel| [pixel[last]; 3]).collect();
        Some(rearrange(&grey, (side, side), self.orientation).into_iter().step_by(3).collect())
    }

    /// What turns it upright.
    pub fn orientation(&self) -> Transform {
        self.orientation
    }

    /// A part of the upright picture as a square.
    pub fn canvas(&self, part: Rect, side: u32) -> Canvas {
        Canvas::new(side, self.render(part, (side, side)), self.upright_size())
    }

    /// The upright picture's full width and height.
    pub fn upright_size(&self) -> (u32, u32) {
        turned(self.size, self.orientation)
    }

    /// A part of the upright picture as sRGB pixels, area-averaged to a size.
    pub fn render(&self, part: Rect, size: (u32, u32)) -> Vec<u8> {
        self.render_in(Colours::Srgb, part, size)
    }

    pub fn render_in(&self, colours: Colours, part: Rect, size: (u32, u32)) -> Vec<u8> {
        let size = turned(size, self.orientation);
        let rgb = self.to_rgb(self.averaged(part, size), colours);
        if self.orientation == Transform::None { rgb } else { rearrange(&rgb, size, self.orientation) }
    }

    /// What its profile makes of a few colours, which tells profiles apart. `None` if it leaves them as they are.
    pub fn profile_mark(&self) -> Option<Vec<u8>> {
        const COLOURS: [[u8; 4]; 6] = [
            [24, 24, 24, 255],
            [64, 64, 64, 255],
            [160, 160, 160, 255],
            [190, 90, 70, 255],
            [90, 170, 80, 255],
            [70, 90, 190, 255],
        ];
        self.profile.as_ref()?;
        let stored: Vec<_> = COLOURS.iter().flat_map(|colour| &colour[..self.channels]).copied().collect();
        let [plain, shown] =
            [Colours::Stored, Colours::Srgb].map(|colours| self.to_rgb(stored.clone(), colours));
        plain.iter().zip(&shown).any(|(a, b)| a.abs_diff(*b) > 1).then_some(shown)
    }

    /// A part of the upright picture with the stored channels and orientation, and a size in that orientation.
    fn averaged(&self, part: Rect, size: (u32, u32)) -> Vec<u8> {
        let reduced = |length: u32| f64::from(length) / f64::from(self.reduction);
        let (width, height) = (reduced(self.size.0), reduced(self.size.1));
        let grid = Grid {
            samples: &self.samples,
            width: width.ceil() as usize,
            height: height.ceil() as usize,
            channels: self.channels,
        };
        grid.average(stretched(self.stored(part), width, height), size.0 as usize, size.1 as usize)
    }

    /// Where a part of the upright picture lies in the stored one.
    fn stored(&self, part: Rect) -> Rect {
        let turn_back = |part: Rect, _| Rect {
            x: part.y,
            y: 1.0 - part.x - part.width,
            width: part.height,
            height: part.width,
        };
        let part = (0..self.orientation.quarter_turns()).fold(part, turn_back);
        if self.orientation.mirrors() { Rect { x: 1.0 - part.x - part.width, ..part } } else { part }
    }

    fn to_rgb(&self, averaged: Vec<u8>, colours: Colours) -> Vec<u8> {
        let pixels = || averaged.chunks_exact(self.channels);
        let profile = |channels: usize| {
            self.profile.as_ref().filter(|profile| colours == Colours::Srgb && profile.channels() == channels)
        };
        let rgb = match self.channels {
            1 | 2 => {
                let grey: Vec<_> = pixels().map(|pixel| pixel[0]).collect();
                match profile(1).and_then(|profile| profile.convert(&grey)) {
                    Some(srgb) => return srgb,
                    None => grey.into_iter().flat_map(|grey| [grey; 3]).collect(),
                }
            }
            3 => averaged,
            _ => pixels().flat_map(|pixel| [pixel[0], pixel[1], pixel[2]]).collect(),
        };
        profile(3).and_then(|profile| profile.convert(&rgb)).unwrap_or(rgb)
    }
}
