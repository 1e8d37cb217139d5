//! Decoded pixels as the file stores them, and what it takes to show them.

use super::average::Grid;
use super::canvas::{rearrange, stretched, turned};
use super::profile::Profile;
use super::transparency::flatten;
use crate::model::{Rect, Transform};

/// An opaque picture, perhaps reduced, not yet upright and not yet in sRGB.
pub(crate) struct Raster {
    samples: Vec<u8>,
    /// Grey, grey and a spare, RGB, or RGB and a spare.
    channels: usize,
    /// The stored picture's width and height, before any reduction.
    size: (u32, u32),
    /// Each pixel stands for this many along each axis, or for fewer at the right and bottom edges.
    reduction: u32,
    /// What turns it upright.
    orientation: Transform,
    profile: Option<Profile>,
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
        Raster { samples, channels, size, reduction, orientation: Transform::None, profile: None }
    }

    pub fn oriented(self, orientation: Transform) -> Raster {
        Raster { orientation, ..self }
    }

    /// A profile for other channels than the raster's is ignored.
    pub fn in_profile(self, profile: Option<Profile>) -> Raster {
        Raster { profile, ..self }
    }

    /// The upright picture's full width and height.
    pub fn upright_size(&self) -> (u32, u32) {
        turned(self.size, self.orientation)
    }

    /// A part of the upright picture as sRGB pixels, area-averaged to a size.
    pub fn render(&self, part: Rect, size: (u32, u32)) -> Vec<u8> {
        let reduced = |length: u32| f64::from(length) / f64::from(self.reduction);
        let (width, height) = (reduced(self.size.0), reduced(self.size.1));
        let grid = Grid {
            samples: &self.samples,
            width: width.ceil() as usize,
            height: height.ceil() as usize,
            channels: self.channels,
        };
        let size = turned(size, self.orientation);
        let averaged =
            grid.average(stretched(self.stored(part), width, height), size.0 as usize, size.1 as usize);
        let srgb = self.to_srgb(averaged);
        if self.orientation == Transform::None { srgb } else { rearrange(&srgb, size, self.orientation) }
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

    fn to_srgb(&self, averaged: Vec<u8>) -> Vec<u8> {
        let pixels = || averaged.chunks_exact(self.channels);
        let profile =
            |channels: usize| self.profile.as_ref().filter(|profile| profile.channels() == channels);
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
