//! A picture at its own size, as brightness and colour differences, with what is known of its encoder.

use std::array::from_fn;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use xxhash_rust::xxh3::Xxh3Default;

use crate::copies::candidates::{Moves, transposed};
use crate::copies::kernel::{BLOCK, Coefficients, split_colours};
use crate::describe::{Coding, Colours, Picture, Precision, Raster};
use crate::error::Result;
use crate::kernel::Cpu;
use crate::model::Rect;

/// The pixels along each cell of the colour planes.
pub(super) const CELL: usize = 4;
/// The rows that are rendered at once.
const STRIP: usize = 128;
const FULL_SIZE: (f64, f64) = (f64::INFINITY, f64::INFINITY);

/// One channel, row by row.
pub(super) struct Channel {
    pub width: usize,
    pub height: usize,
    pub values: Vec<u8>,
}

impl Channel {
    /// A part, given in pixels, at another size. `None` if either is empty.
    pub fn resized(&self, part: Rect, (width, height): (usize, usize), kernel: ResizeAlg) -> Option<Channel> {
        let source =
            TypedImageRef::<U8>::from_buffer(self.width as u32, self.height as u32, &self.values).ok()?;
        let mut values = vec![0; width * height];
        let mut target = TypedImage::<U8>::from_buffer(width as u32, height as u32, &mut values).ok()?;
        // Rounding must not carry the part past an edge.
        let room = |length: usize, start: f64| {
            if start == 0.0 { length as f64 } else { length as f64 - start - 1e-9 }
        };
        let (across, down) =
            (part.width.min(room(self.width, part.x)), part.height.min(room(self.height, part.y)));
        let options = ResizeOptions::new().resize_alg(kernel).crop(part.x, part.y, across, down);
        Resizer::new().resize_typed(&source, &mut target, &options).ok()?;
        (!values.is_empty() && !self.values.is_empty()).then_some(Channel { width, height, values })
    }

    /// All of it at another size.
    pub fn scaled(&self, size: (usize, usize), filter: FilterType) -> Option<Channel> {
        let whole = Rect { x: 0.0, y: 0.0, width: self.width as f64, height: self.height as f64 };
        self.resized(whole, size, ResizeAlg::Convolution(filter))
    }

    pub fn size_at(&self, share: f64) -> (usize, usize) {
        [self.width, self.height].map(|side| (side as f64 * share).round() as usize).into()
    }

    /// The sum of the squared differences from a channel of its size.
    pub fn distance(&self, other: &Channel) -> u64 {
        self.values
            .chunks(1 << 12)
            .zip(other.values.chunks(1 << 12))
            .map(|(a, b)| squared_distance(a, b))
            .sum()
    }

    /// The block at a corner. Past the edges it repeats them, as encoders do.
    #[inline(always)]
    pub fn block(&self, left: isize, top: isize) -> [[u8; BLOCK]; BLOCK] {
        let within = |start: isize, step: usize, length: usize| {
            (start + step as isize).clamp(0, length as isize - 1) as usize
        };
        from_fn(|y| {
            let row = &self.values[within(top, y, self.height) * self.width..][..self.width];
            match usize::try_from(left).ok().and_then(|left| row.get(left..)?.first_chunk()) {
                Some(whole) => *whole,
                None => from_fn(|x| row[within(left, x, self.width)]),
            }
        })
    }
}

/// Of at most 65,536 samples.
pub(super) fn squared_distance(a: &[u8], b: &[u8]) -> u64 {
    a.iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(*b)).pow(2)).sum::<u32>().into()
}

pub(in crate::copies) struct Samples {
    pub(super) luma: Channel,
    /// The means of Cb and Cr in each whole cell.
    pub(super) chroma: [Channel; 2],
    /// For each cell, how many pixels have a channel at its limit, where decoding has cut something off.
    pub(super) clipped: Channel,
    /// The mean difference in colour between neighbouring pixels, which subsampling lowers.
    pub(super) chroma_detail: f32,
    /// Where the upright picture's first block starts: 0, or up to 7 pixels outside it.
    pub(super) origin: [isize; 2],
    pub(super) coding: Coding,
    /// The quantisation steps, upright. 0 for a lossless file, and `None` if they are not known.
    pub(super) steps: Option<Coefficients>,
    pub(super) precision: Precision,
    /// Of the upright pixels.
    pub(super) hash: u128,
    /// What tells its profile, if it has one that has not been applied.
    pub(super) profile: Option<Vec<u8>>,
    picture: Picture,
}

impl Samples {
    /// They are as stored, since that is what an encoder saw and what holds the colours outside sRGB.
    pub fn new(picture: &Picture, coding: Coding) -> Result<Samples> {
        let precision = picture.precision()?;
        picture
            .with_raster(FULL_SIZE, |raster| Samples::of(raster, Colours::Stored, picture, coding, precision))
    }

    /// Decodes it again with its profile applied, if it has one.
    pub(super) fn in_srgb(&self) -> Option<Samples> {
        self.profile.as_ref()?;
        let samples = |raster: &Raster| {
            Samples::of(raster, Colours::Srgb, &self.picture, self.coding, self.precision.clone())
        };
        self.picture.with_raster(FULL_SIZE, samples).ok()
    }

    fn of(
        raster: &Raster,
        colours: Colours,
        picture: &Picture,
        coding: Coding,
        precision: Precision,
    ) -> Samples {
        let (width, height) = raster.upright_size();
        let (width, height) = (width as usize, height as usize);
        let cells = || Channel { width: width / CELL, height: height / CELL, values: Vec::new() };
        let (mut luma, mut chroma, mut clipped) =
            (Vec::with_capacity(width * height), [cells(), cells()], cells());
        let (mut hash, mut detail, cpu) = (Xxh3Default::new(), 0, Cpu::best());
        for top in (0..height).step_by(STRIP) {
            let rows = STRIP.min(height - top);
            let [y, share] = [top, rows].map(|rows| rows as f64 / height as f64);
            let rgb = raster.render_in(
                colours,
                Rect { y, height: share, ..Rect::WHOLE },
                (width as u32, rows as u32),
            );
            hash.update(&rgb);
            for band in rgb.as_chunks().0.chunks(CELL * width) {
                let [blue, red] = &mut chroma;
                detail += split_colours(
                    cpu,
                    band,
                    width,
                    &mut luma,
                    [&mut blue.values, &mut red.values, &mut clipped.values],
                );
            }
        }
        let moves = Moves::of(raster.orientation());
        let start = |reversed: bool, length: usize| {
            if reversed { -((length.next_multiple_of(BLOCK) - length) as isize) } else { 0 }
        };
        let steps = match coding {
            Coding::Jpeg { luma_steps, .. } => {
                let stored = from_fn(|y| from_fn(|x| f32::from(luma_steps[BLOCK * y + x])));
                Some(if moves.swaps { transposed(&stored) } else { stored })
            }
            Coding::Lossless => Some(Coefficients::default()),
            Coding::Lossy | Coding::Palette | Coding::Raw => None,
        };
        Samples {
            luma: Channel { width, height, values: luma },
            chroma,
            clipped,
            chroma_detail: detail as f32 / (width * height) as f32,
            origin: [start(moves.reverses_across, width), start(moves.reverses_down, height)],
            coding,
            steps,
            precision,
            hash: hash.digest128(),
            profile: raster.profile_mark().filter(|_| colours == Colours::Stored),
            picture: picture.clone(),
        }
    }

    /// At another size, as if it had been stored so without loss.
    pub(super) fn reduced(&self, size: (usize, usize)) -> Option<Samples> {
        let cells = |plane: &Channel| plane.scaled((size.0 / CELL, size.1 / CELL), FilterType::Bilinear);
        Some(Samples {
            luma: self.luma.scaled(size, FilterType::Lanczos3)?,
            chroma: [cells(&self.chroma[0])?, cells(&self.chroma[1])?],
            clipped: cells(&self.clipped)?,
            origin: [0; 2],
            coding: Coding::Lossless,
            steps: Some(Coefficients::default()),
            precision: Precision::default(),
            profile: None,
            picture: self.picture.clone(),
            ..*self
        })
    }

    /// Whether it has next to no detail that this share of its resolution could not hold.
    pub fn is_enlarged_from(&self, share: f64) -> bool {
        /// What is lost at that resolution, over what is lost at half of it, is less than this in an enlargement.
        const ENLARGED: f64 = 0.1;
        let lost = |share: f64| {
            let back = self
                .luma
                .scaled(self.luma.size_at(share), FilterType::Lanczos3)?
                .scaled(self.size(), FilterType::Lanczos3)?;
            Some(back.distance(&self.luma) as f64)
        };
        let ratio = lost(share).zip(lost(share / 2.0)).map(|(fine, coarse)| fine / (coarse + 1.0));
        tracing::trace!(share, ratio, "enlarged");
        ratio.is_some_and(|ratio| ratio < ENLARGED)
    }

    pub(super) fn size(&self) -> (usize, usize) {
        (self.luma.width, self.luma.height)
    }

    pub(super) fn pixels(&self) -> usize {
        self.luma.values.len()
    }
}
