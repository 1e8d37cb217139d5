//! From a file's bytes to a raster: one decoder for each format, and the limits that all of them keep.
//!
//! A decoder reads the header, has the size admitted by its [`Request`], and only then allocates.
//! It runs on the calling thread alone.

#[cfg(feature = "avif")]
mod av1;
mod budget;
mod common;
mod depth;
mod guard;
#[cfg(any(feature = "avif", feature = "heic"))]
mod heif;
mod jpeg;
mod jpeg_stream;
#[cfg(feature = "jxl")]
mod jxl;
mod raw;
mod samples;
mod tiff;

use std::fmt;

pub(crate) use self::budget::lease_file;
use self::budget::{BUDGET, Lease};
use self::depth::Sample;
pub(super) use self::guard::contain;
use super::container::ifd::{Directory, Tiff};
use super::container::tag;
use super::format::Format;
use super::raster::Raster;
use crate::error::{Error, Result};
use crate::model::Transform;

/// Keeps the sum of a column within 31 bits, and the memory of a row small.
const MAX_SIDE: u32 = 1_000_000;

/// The least size of the upright picture that will do, for a decoder that can reduce.
#[derive(Clone, Copy)]
pub(super) enum Detail {
    /// This width and this height.
    Each(f64, f64),
    /// This much along the longer side.
    Longest(u32),
    /// Every pixel, and the hash of samples that use more than 8 bits.
    Exact,
}

/// What is asked of a decoder, and the memory that it has been granted.
pub(super) struct Request {
    detail: Detail,
    max_megapixels: u32,
    lease: Option<Lease<'static>>,
}

impl Request {
    pub fn new(detail: Detail, max_megapixels: u32) -> Request {
        Request { detail, max_megapixels, lease: None }
    }

    /// The largest of 1, 2, 4 and 8 by which a picture of this upright size can be divided.
    fn reduction(&self, (width, height): (u32, u32)) -> u32 {
        let spare = match self.detail {
            Detail::Each(across, down) => (f64::from(width) / across).min(f64::from(height) / down),
            Detail::Longest(side) => f64::from(width.max(height)) / f64::from(side),
            Detail::Exact => 1.0,
        };
        [8, 4, 2].into_iter().find(|&reduction| f64::from(reduction) <= spare).unwrap_or(1)
    }

    /// Refuses a size that is empty or over the limit, or else waits until there is memory for it.
    fn admit(&mut self, (width, height): (u32, u32), bytes_per_pixel: f64) -> Result<()> {
        let pixels = u64::from(width) * u64::from(height);
        if pixels == 0 {
            return Err(damaged(format_args!("its size is {width} x {height}")));
        }
        if pixels > self.max_pixels() {
            return Err(Error::TooManyPixels { width, height, max_megapixels: self.max_megapixels });
        }
        check_sides((width, height))?;
        // A thread that waited while it held a lease could be waiting for itself.
        self.lease = None;
        self.lease = Some(BUDGET.lease((pixels as f64 * bytes_per_pixel) as u64));
        Ok(())
    }

    /// For [`Detail::Exact`]: [`depth::deep_hash`].
    fn deep_hash(&self, size: (u32, u32), samples: &[u8], sample: Sample) -> Option<u128> {
        matches!(self.detail, Detail::Exact).then(|| depth::deep_hash(size, samples, sample))?
    }

    fn max_pixels(&self) -> u64 {
        u64::from(self.max_megapixels) * 1_000_000
    }
}

pub(super) fn check_sides((width, height): (u32, u32)) -> Result<()> {
    if width.max(height) > MAX_SIDE {
        let problem = format!("too large: {width} x {height} has a side of over {MAX_SIDE} pixels");
        return Err(Error::Unreadable(problem));
    }
    Ok(())
}

type Decoder = fn(&[u8], &mut Request) -> Result<Raster>;

/// The decoder of a format, or why there is none for a file that starts with `head`.
pub(super) fn decoder(format: Format, head: &[u8]) -> Result<Decoder> {
    match format {
        Format::Jpeg => Ok(jpeg::decode),
        Format::Png => Ok(common::decode_png),
        Format::WebP => Ok(common::decode_webp),
        Format::Gif => Ok(common::decode_gif),
        Format::Bmp => Ok(common::decode),
        Format::Tiff => Ok(tiff::decode),
        Format::Raw => Ok(raw::decode),
        #[cfg(any(feature = "avif", feature = "heic"))]
        Format::Heif => Ok(heif::decode),
        #[cfg(feature = "jxl")]
        Format::Jxl => Ok(jxl::decode),
        Format::Unsupported(name) => Err(unsupported(name)),
        Format::Unknown if head.is_empty() => Err(Error::Unreadable("not a picture: it is empty".into())),
        Format::Unknown => Err(Error::Unreadable("not a picture, or damaged at its start".into())),
    }
}

/// Decodes a file and lends the raster to `view`. Its memory counts against the budget until then.
pub(super) fn decode<T>(
    bytes: &[u8],
    format: Format,
    mut request: Request,
    view: impl FnOnce(&Raster) -> T,
) -> Result<T> {
    let decoder = decoder(format, bytes)?;
    contain(|| Ok(view(&decoder(bytes, &mut request)?)))
}

fn damaged(cause: impl fmt::Display) -> Error {
    Error::Unreadable(format!("damaged: {}", one_line(cause)))
}

fn unsupported(what: impl fmt::Display) -> Error {
    Error::Unsupported(one_line(what))
}

/// Decoders quote the file's own bytes, and some write several lines.
fn one_line(message: impl fmt::Display) -> String {
    message.to_string().replace(char::is_control, " ").trim().to_owned()
}

fn truncated() -> Error {
    damaged("the file ends before the picture does")
}

fn out_of_proportion() -> Error {
    Error::Unreadable("too large: a part of it is out of all proportion".into())
}

/// What turns upright the picture that has this EXIF block.
fn exif_orientation(exif: &[u8]) -> Option<Transform> {
    orientation(Tiff::of_exif(exif)?.first()?)
}

fn orientation(directory: Directory<'_>) -> Option<Transform> {
    Some(match directory.integer(tag::ORIENTATION)? {
        1 => Transform::None,
        2 => Transform::Mirror,
        3 => Transform::Rotate180,
        4 => Transform::MirrorRotate180,
        5 => Transform::MirrorRotate270,
        6 => Transform::Rotate90,
        7 => Transform::MirrorRotate90,
        8 => Transform::Rotate270,
        _ => return None,
    })
}
