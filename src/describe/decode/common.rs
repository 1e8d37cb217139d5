//! PNG, GIF, WebP and BMP, through the `image` crate.

use std::io::{Cursor, ErrorKind};

use image::codecs::png::PngDecoder;
use image::{AnimationDecoder, ImageDecoder, ImageError, ImageReader, Limits};

use super::depth::{self, Channels, Sample};
use super::{Request, damaged, exif_orientation, out_of_proportion, truncated, unsupported};
use crate::describe::container::gif::{Block, Blocks};
use crate::describe::container::png::Chunks;
use crate::describe::profile::Profile;
use crate::describe::raster::Raster;
use crate::error::{Error, Result};

/// What a decoder may take for metadata and rows, apart from the pixels.
const SPARE_BYTES: u64 = 64 << 20;
const PNG_END: &[u8] = b"\0\0\0\0IEND\xae\x42\x60\x82";

/// BMP, and GIF and WebP once their headers are checked.
pub(super) fn decode(bytes: &[u8], request: &mut Request) -> Result<Raster> {
    let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format().map_err(damaged)?;
    reader.limits(limits(0));
    // The decoder may fill a second buffer of RGBA.
    read(reader.into_decoder().map_err(explain)?, request, 4.0, still)
}

pub(super) fn decode_webp(bytes: &[u8], request: &mut Request) -> Result<Raster> {
    // The lossy decoder carries on past the end of its data, so the stated length is checked here.
    // It leaves out the first 8 bytes, and the last byte may be only padding.
    let stated = u32::from_le_bytes(bytes.as_chunks().0[1]) as usize;
    if bytes.len() - 7 < stated { Err(truncated()) } else { decode(bytes, request) }
}

/// Browsers enlarge the screen to fit the first frame, and writers have come to rely on it.
pub(super) fn decode_gif(bytes: &[u8], request: &mut Request) -> Result<Raster> {
    let mut blocks = Blocks::of(bytes).ok_or_else(truncated)?;
    let screen = blocks.screen;
    let Some(Block::Frame([left, top, width, height])) =
        blocks.find(|block| matches!(block, Block::Frame(_)))
    else {
        return decode(bytes, request);
    };
    let fitted = [screen[0].max(left.saturating_add(width)), screen[1].max(top.saturating_add(height))];
    if fitted == screen {
        return decode(bytes, request);
    }
    decode(&[&bytes[..6], fitted.map(u16::to_le_bytes).as_flattened(), &bytes[10..]].concat(), request)
}

pub(super) fn decode_png(bytes: &[u8], request: &mut Request) -> Result<Raster> {
    let mut chunks = Chunks::of(bytes);
    // The decoder would see it only before the pixels, but ImageMagick writes it after them.
    let orientation = chunks
        .by_ref()
        .filter(|(kind, _)| *kind == b"eXIf")
        .map(|(_, exif)| exif)
        .reduce(|first, _| first)
        .and_then(exif_orientation);
    let raster = if chunks.ended {
        read_png(bytes, request)?
    } else {
        // The pixels may all be there, and the decoder notices if they are not.
        let closed = [&bytes[..bytes.len() - chunks.rest.len()], PNG_END].concat();
        read_png(&closed, request).map_err(|error| match error {
            Error::Unreadable(_) => truncated(),
            other => other,
        })?
    };
    Ok(raster.oriented(orientation.unwrap_or_default()))
}

fn read_png(bytes: &[u8], request: &mut Request) -> Result<Raster> {
    let decoder = PngDecoder::with_limits(Cursor::new(bytes), limits(0)).map_err(explain)?;
    // An animation may start with a still that is no part of it. `image` animates only 8-bit files.
    if decoder.is_apng().map_err(explain)? && bytes_per_sample(&decoder) == 1 {
        return read(decoder, request, 12.0, |decoder| {
            let frame = decoder.apng().map_err(explain)?.into_frames().next().ok_or_else(truncated)?;
            Ok(frame.map_err(explain)?.into_buffer().into_raw())
        });
    }
    read(decoder, request, 0.0, still)
}

fn read<D: ImageDecoder>(
    mut decoder: D,
    request: &mut Request,
    scratch_per_pixel: f64,
    pixels: impl FnOnce(D) -> Result<Vec<u8>>,
) -> Result<Raster> {
    let size = decoder.dimensions();
    let bytes_per_pixel = f64::from(decoder.color_type().bytes_per_pixel()) + scratch_per_pixel;
    request.admit(size, bytes_per_pixel)?;
    // Metadata that cannot be read is no reason to refuse the pixels.
    let profile = decoder.icc_profile().ok().flatten().and_then(|icc| Profile::from_icc(&icc));
    let orientation = decoder.exif_metadata().ok().flatten().as_deref().and_then(exif_orientation);
    let admitted = f64::from(size.0) * f64::from(size.1) * bytes_per_pixel;
    decoder.set_limits(limits(admitted as u64)).map_err(explain)?;
    let (sample, channels) =
        (Sample::Unsigned(bytes_per_sample(&decoder)), decoder.color_type().channel_count());
    let mut pixels = pixels(decoder)?;
    let deep = request.deep_hash(size, &pixels, sample);
    depth::narrow(&mut pixels, sample, Channels::light(channels.into()));
    Ok(Raster::new(pixels, size, 1)
        .oriented(orientation.unwrap_or_default())
        .in_profile(profile)
        .narrowed_from(deep))
}

fn still(decoder: impl ImageDecoder) -> Result<Vec<u8>> {
    let mut pixels = vec![0; decoder.total_bytes() as usize];
    decoder.read_image(&mut pixels).map_err(explain)?;
    Ok(pixels)
}

fn bytes_per_sample(decoder: &impl ImageDecoder) -> usize {
    (decoder.color_type().bytes_per_pixel() / decoder.color_type().channel_count()).into()
}

fn limits(pixel_bytes: u64) -> Limits {
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(pixel_bytes + SPARE_BYTES);
    limits
}

fn explain(error: ImageError) -> Error {
    match error {
        ImageError::Unsupported(cause) => unsupported(cause),
        ImageError::IoError(cause) if cause.kind() == ErrorKind::UnexpectedEof => truncated(),
        ImageError::Limits(_) => out_of_proportion(),
        other => damaged(other),
    }
}
