//! TIFF, through the `tiff` crate.
//!
//! `image` wraps the same crate, but refuses palettes, grey with alpha and the YCbCr that scanners
//! write, and takes no notice of a CMYK profile or of premultiplied alpha.

use std::borrow::Cow;
use std::io::{Cursor, ErrorKind};

use image::metadata::Orientation;
use tiff::decoder::{BufferLayoutPreference, ChunkType, Decoder, Limits};
use tiff::tags::{SampleFormat, Tag};
use tiff::{ColorType, TiffError};

use super::{Request, damaged, samples, truncated, unsupported, upright};
use crate::describe::profile::Profile;
use crate::describe::raster::Raster;
use crate::error::{Error, Result};

/// Values of the tag `PhotometricInterpretation`.
const GREY: u16 = 1;
const PALETTE: u16 = 3;
/// Values of the tag `ExtraSamples`.
const PREMULTIPLIED: u16 = 1;
const STRAIGHT: u16 = 2;

type Reader<'a> = Decoder<Cursor<Cow<'a, [u8]>>>;

pub(super) fn decode(bytes: &[u8], request: &mut Request) -> Result<Raster> {
    let mut reader = open(bytes.into())?;
    let mut palette = None;
    if first(&mut reader, Tag::PhotometricInterpretation) == Some(PALETTE) {
        palette = Some(reader.get_tag_u16_vec(Tag::ColorMap).map_err(explain)?);
        reader = open(relabelled_as_grey(bytes, &mut reader)?.into())?;
    }
    let (size, colour) = (reader.dimensions().map_err(explain)?, reader.colortype().map_err(explain)?);
    let (bits, stored_channels) = (colour.bit_depth(), usize::from(colour.num_samples()));
    let colour_channels = match colour {
        ColorType::Gray(_) | ColorType::GrayA(_) | ColorType::Multiband { num_samples: 2, .. } => 1,
        ColorType::RGB(_) | ColorType::RGBA(_) | ColorType::YCbCr(_) => 3,
        ColorType::CMYK(_) | ColorType::CMYKA(_) => 4,
        _ => return Err(unsupported(format_args!("TIFF of the colour type {colour:?}"))),
    };
    let channels = if palette.is_some() { stored_channels + 3 } else { stored_channels };
    request.admit(size, (channels * (usize::from(bits.div_ceil(8)) + 1)) as f64)?;
    let layout = reader.image_buffer_layout().map_err(explain)?;
    match (layout.sample_format, bits) {
        (SampleFormat::Uint, 1 | 2 | 4) if stored_channels == 1 => {}
        (SampleFormat::Uint, 8) => {}
        (SampleFormat::Uint, 16) | (SampleFormat::IEEEFP, 32) if palette.is_none() => {}
        (format, _) => {
            return Err(unsupported(format_args!("TIFF with {bits}-bit samples of type {format:?}")));
        }
    }

    // The crate misplaces the tiles of every plane but the first.
    if layout.planes > 1 && reader.get_chunk_type() == ChunkType::Tile {
        return Err(unsupported("TIFF in tiles with a plane for each colour"));
    }

    let mut pixels = vec![0; layout.complete_len];
    reader.read_image_bytes(&mut pixels).map_err(explain)?;
    let deep = request.deep_hash(size, &pixels, usize::from(bits / 8));
    samples::narrow(&mut pixels, usize::from(bits / 8));
    let mut pixels = interleaved(pixels, &layout, size, bits, stored_channels);
    let extra = first(&mut reader, Tag::ExtraSamples);
    if stored_channels > colour_channels {
        match extra {
            Some(PREMULTIPLIED) => samples::straighten(&mut pixels, stored_channels),
            Some(STRAIGHT) | None => {}
            // The channel is a mask or a spot colour, not alpha.
            Some(_) => {
                pixels.iter_mut().skip(colour_channels).step_by(stored_channels).for_each(|a| *a = 255)
            }
        }
    }
    let mut profile = reader.get_tag_u8_vec(Tag::IccProfile).ok().and_then(|icc| Profile::from_icc(&icc));
    if let Some(palette) = palette {
        pixels = look_up(&pixels, stored_channels, &palette, bits)?;
    } else if bits < 8 {
        pixels.iter_mut().for_each(|grey| *grey *= 255 / ((1 << bits) - 1));
    } else if colour_channels == 4 {
        pixels = samples::from_ink(pixels, stored_channels, profile.take());
    } else if matches!(colour, ColorType::YCbCr(_)) {
        pixels.as_chunks_mut().0.iter_mut().for_each(from_ycbcr);
    }
    let orientation =
        first(&mut reader, Tag::Orientation).and_then(|tag| Orientation::from_exif(tag.try_into().ok()?));
    Ok(Raster::new(pixels, size, 1)
        .oriented(orientation.map(upright).unwrap_or_default())
        .in_profile(profile)
        .narrowed_from(deep))
}

fn open(bytes: Cow<'_, [u8]>) -> Result<Reader<'_>> {
    // No strip is longer than the file, however long that is.
    let mut limits = Limits::default();
    limits.intermediate_buffer_size = limits.intermediate_buffer_size.max(bytes.len());
    Ok(Decoder::new(Cursor::new(bytes)).map_err(explain)?.with_limits(limits))
}

fn first(reader: &mut Reader<'_>, tag: Tag) -> Option<u16> {
    reader.find_tag_unsigned_vec(tag).ok()??.first().copied()
}

/// The crate reads no palette picture, but will read the same indices as greys.
fn relabelled_as_grey(bytes: &[u8], reader: &mut Reader<'_>) -> Result<Vec<u8>> {
    let word = if bytes[0] == b'I' { u16::to_le_bytes } else { u16::to_be_bytes };
    // Widths of the directory's count and of an entry's count and value: classic, or BigTIFF.
    let (count_bytes, field_bytes) = if bytes[2..4] == word(42) { (2, 4) } else { (8, 8) };
    let start = reader.ifd_pointer().map_or(0, |pointer| pointer.0 as usize) + count_bytes;
    let mut copy = bytes.to_vec();
    let value = copy
        .get_mut(start..)
        .unwrap_or_default()
        .chunks_exact_mut(4 + 2 * field_bytes)
        .find(|entry| entry[..2] == word(Tag::PhotometricInterpretation.to_u16()))
        .ok_or_else(|| damaged("its directory is incomplete"))?;
    value[4 + field_bytes..][..2].copy_from_slice(&word(GREY));
    Ok(copy)
}

/// One byte for each sample, pixel by pixel, from packed bits or separate planes.
fn interleaved(
    stored: Vec<u8>,
    layout: &BufferLayoutPreference,
    size: (u32, u32),
    bits: u8,
    channels: usize,
) -> Vec<u8> {
    let (width, bits) = (size.0 as usize, usize::from(bits));
    let area = width * size.1 as usize;
    let mut pixels = Vec::new();
    if bits < 8 {
        pixels.reserve_exact(area);
        for row in stored.chunks_exact((width * bits).div_ceil(8)) {
            pixels.extend((0..width).map(|x| row[x * bits / 8] << (x * bits % 8) >> (8 - bits)));
        }
    } else if layout.planes > 1 {
        pixels.resize(area * channels, 0);
        for (channel, plane) in stored.chunks_exact(area).take(channels).enumerate() {
            pixels[channel..].iter_mut().step_by(channels).zip(plane).for_each(|(new, &old)| *new = old);
        }
    } else {
        pixels = stored;
    }
    pixels
}

/// The palette lists every red, then every green, then every blue. A second channel is alpha.
fn look_up(indices: &[u8], channels: usize, palette: &[u16], bits: u8) -> Result<Vec<u8>> {
    let colours = 1 << bits;
    if palette.len() != 3 * colours {
        return Err(damaged("its palette has the wrong length"));
    }
    let mut pixels = Vec::with_capacity(indices.len() / channels * (channels + 2));
    for pixel in indices.chunks_exact(channels) {
        pixels
            .extend([0, 1, 2].map(|channel| (palette[channel * colours + usize::from(pixel[0])] >> 8) as u8));
        pixels.extend(&pixel[1..]);
    }
    Ok(pixels)
}

/// Full-range BT.601, as in JPEG, which is what such a TIFF nearly always holds.
fn from_ycbcr(pixel: &mut [u8; 3]) {
    let (luma, blue, red) = (f32::from(pixel[0]), f32::from(pixel[1]) - 128.0, f32::from(pixel[2]) - 128.0);
    *pixel = [1.402 * red, -0.344136 * blue - 0.714136 * red, 1.772 * blue]
        .map(|chroma| (luma + chroma + 0.5) as u8);
}

fn explain(error: TiffError) -> Error {
    match error {
        TiffError::UnsupportedError(cause) => unsupported(format_args!("this kind of TIFF ({cause})")),
        TiffError::IoError(cause) if cause.kind() == ErrorKind::UnexpectedEof => truncated(),
        other => damaged(other),
    }
}
