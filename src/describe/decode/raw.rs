//! Camera RAW, by the largest preview that the camera put in it. The sensor's samples are not read.

use std::cmp::Reverse;

use super::jpeg_stream::Stream;
use super::{Request, jpeg, orientation, tiff, unsupported};
use crate::describe::container::ifd::Directory;
use crate::describe::container::raw::Raw;
use crate::describe::container::tag;
use crate::describe::format::RAW;
use crate::describe::raster::Raster;
use crate::error::{Error, Result};

/// Smaller ones are EXIF thumbnails of 160 x 120, with black bars that the picture does not have.
const LEAST_SIDE: u64 = 256;
/// Cameras write up to four. Each may be as long as the file, so not any number is tried.
const MAX_PREVIEWS: usize = 8;

enum Preview<'a> {
    Jpeg(&'a [u8]),
    Tiff(Directory<'a>),
}

pub(super) fn decode(bytes: &[u8], request: &mut Request) -> Result<Raster> {
    let raw = Raw::of(bytes);
    let jpegs = raw.jpegs.iter().take(MAX_PREVIEWS).filter_map(|&jpeg| {
        let (width, height) = Stream::parse(jpeg).ok().filter(|stream| !stream.lossless)?.size;
        Some((width.into(), height.into(), Preview::Jpeg(jpeg)))
    });
    let pictures = raw.pictures.iter().take(MAX_PREVIEWS).filter_map(|&picture| {
        Some((picture.integer(tag::WIDTH)?, picture.integer(tag::HEIGHT)?, Preview::Tiff(picture)))
    });
    let mut previews: Vec<_> =
        jpegs.chain(pictures).filter(|&(width, height, _)| width.max(height) >= LEAST_SIDE).collect();
    previews.sort_by_key(|&(width, height, _)| Reverse(width.saturating_mul(height)));
    // A preview is stored as the sensor saw it, and seldom has an orientation of its own.
    let orientation = raw.exif.first().and_then(|&first| orientation(first));
    for (_, _, preview) in previews {
        let outcome = match preview {
            Preview::Jpeg(bytes) => jpeg::decode_oriented(bytes, orientation, request),
            Preview::Tiff(picture) => tiff::decode_picture(picture, request)
                .map(|raster| raster.oriented(orientation.unwrap_or_default())),
        };
        match outcome {
            // The limit must not decide which preview stands for the file.
            Err(cause @ Error::TooManyPixels { .. }) => return Err(cause),
            Err(_) => {}
            decoded => return decoded,
        }
    }
    Err(unsupported(RAW))
}
