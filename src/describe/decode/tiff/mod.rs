//! TIFF: what its samples mean. `layout` finds them, and `codec` has other crates decompress them.
//!
//! The `tiff` crate is not used. It has no Group 3 fax, fill order, palette or subsampled YCbCr, loses
//! the end of some LZW tiles, and misplaces planar tiles and predicted extra samples without an error.

mod codec;
mod layout;
mod ycbcr;

use self::layout::Layout;
use super::depth::{self, Channels, Sample};
use super::{Request, damaged, orientation, raw, samples, truncated, unsupported};
use crate::describe::container::ifd::{Directory, Tiff, main_picture};
use crate::describe::container::tag;
use crate::describe::profile::Profile;
use crate::describe::raster::Raster;
use crate::error::Result;

/// Values of the tag `ExtraSamples`.
const PREMULTIPLIED: u64 = 1;
const STRAIGHT: u64 = 2;

/// The tag `PhotometricInterpretation`.
#[derive(Clone, Copy, PartialEq)]
enum Colours {
    WhiteIsZero,
    Grey,
    Rgb,
    Palette,
    Cmyk,
    YCbCr,
}

impl Colours {
    fn of(picture: Directory<'_>, samples: usize) -> Result<Colours> {
        let is_fax = matches!(picture.integer(tag::COMPRESSION), Some(2..=4));
        Ok(match picture.integer(tag::PHOTOMETRIC) {
            Some(0) => Colours::WhiteIsZero,
            Some(1) => Colours::Grey,
            Some(2) => Colours::Rgb,
            Some(3) => Colours::Palette,
            Some(5) if samples >= 4 && picture.integer(tag::INK_SET) != Some(2) => Colours::Cmyk,
            Some(5) => return Err(unsupported("TIFF in inks other than CMYK")),
            Some(6) if samples < 3 => Colours::Grey,
            Some(6) => Colours::YCbCr,
            Some(8..=10) => return Err(unsupported("TIFF in Lab")),
            Some(other) => return Err(unsupported(format_args!("TIFF of the colour type {other}"))),
            None if is_fax => Colours::WhiteIsZero,
            None if samples < 3 => Colours::Grey,
            None => Colours::Rgb,
        })
    }

    fn count(self) -> usize {
        match self {
            Colours::WhiteIsZero | Colours::Grey | Colours::Palette => 1,
            Colours::Rgb | Colours::YCbCr => 3,
            Colours::Cmyk => 4,
        }
    }
}

pub(super) fn decode(bytes: &[u8], request: &mut Request) -> Result<Raster> {
    let (pictures, _) = Tiff::new(bytes).ok_or_else(truncated)?.pictures();
    if pictures.iter().any(|picture| picture.is_raw()) {
        return raw::decode(bytes, request);
    }
    let picture = *pictures.get(main_picture(&pictures)).ok_or_else(truncated)?;
    let orientation = orientation(picture).or_else(|| orientation(pictures[0]));
    Ok(decode_picture(picture, request)?.oriented(orientation.unwrap_or_default()))
}

/// One directory's picture, as it is stored.
pub(super) fn decode_picture(picture: Directory<'_>, request: &mut Request) -> Result<Raster> {
    // A table that lies past the end would otherwise count as absent.
    let needed = [tag::BITS_PER_SAMPLE, tag::STRIP_BYTE_COUNTS, tag::TILE_BYTE_COUNTS, tag::SAMPLE_FORMAT];
    if needed.into_iter().filter_map(|tag| picture.field(tag)).any(|field| field.data.is_none()) {
        return Err(truncated());
    }
    let stored = usize::from(picture.integer(tag::SAMPLES_PER_PIXEL).unwrap_or(1) as u16);
    let colours = Colours::of(picture, stored)?;
    if stored < colours.count() {
        return Err(damaged("it has fewer samples than colours"));
    }
    // Any other extra sample is a mask or a spot colour.
    let extra = picture.integer(tag::EXTRA_SAMPLES);
    let has_alpha = match extra {
        Some(kind) => stored > colours.count() && matches!(kind, PREMULTIPLIED | STRAIGHT),
        None => stored == colours.count() + 1,
    };
    let count = colours.count() + usize::from(has_alpha);
    let layout = Layout::of(picture, stored, count, colours == Colours::YCbCr)?;
    let (size, bits) = (layout.size, layout.bits);
    let sample = sample_type(picture, bits)?;
    if colours == Colours::Palette && sample != Sample::U8 {
        return Err(unsupported(format_args!("TIFF with a palette of {bits} bits")));
    }
    let looked_up = if colours == Colours::Palette { 4 } else { 0 };
    request.admit(size, ((stored + count) * sample.bytes() + looked_up) as f64)?;

    let mut pixels = layout.read()?;
    let deep = request.deep_hash(size, &pixels, sample);
    let is_light = !matches!(colours, Colours::Cmyk | Colours::YCbCr);
    depth::narrow(&mut pixels, sample, Channels { count, has_alpha, is_light });
    if bits < 8 {
        let white = (1 << bits) - 1;
        let levels: [u8; 256] = std::array::from_fn(|level| ((level * 255 + white / 2) / white) as u8);
        let widen = |level: &mut u8| *level = levels[usize::from(*level)];
        match colours {
            Colours::Palette => {
                pixels.chunks_exact_mut(count).flat_map(|pixel| &mut pixel[1..]).for_each(widen)
            }
            _ => pixels.iter_mut().for_each(widen),
        }
    }
    match colours {
        Colours::WhiteIsZero if !has_alpha => samples::invert(&mut pixels),
        Colours::WhiteIsZero => pixels.iter_mut().step_by(count).for_each(|grey| *grey = !*grey),
        Colours::YCbCr => ycbcr::to_rgb(picture, &mut pixels, count),
        _ => {}
    }
    if has_alpha && extra == Some(PREMULTIPLIED) && colours != Colours::Palette {
        samples::straighten(&mut pixels, count);
    }
    let mut profile = picture.data(tag::ICC_PROFILE).and_then(Profile::from_icc);
    match colours {
        Colours::Palette => pixels = look_up(&pixels, count, picture, bits)?,
        Colours::Cmyk => pixels = samples::from_ink(pixels, count, profile.take()),
        _ => {}
    }
    Ok(Raster::new(pixels, size, 1).in_profile(profile).narrowed_from(deep))
}

/// The type that [`Layout::read`] gives samples of this many bits.
fn sample_type(picture: Directory<'_>, bits: usize) -> Result<Sample> {
    // The fourth format is "undefined".
    Ok(match (picture.integer(tag::SAMPLE_FORMAT).unwrap_or(1), bits) {
        (1 | 4, 1..=8) => Sample::U8,
        (1 | 4, 9..=16) => Sample::U16,
        (1 | 4, 32 | 64) => Sample::Unsigned(bits / 8),
        (2, 8 | 16 | 32 | 64) => Sample::Signed(bits / 8),
        (3, 16 | 32 | 64) => Sample::Float(bits / 8),
        (format, _) => {
            return Err(unsupported(format_args!("TIFF with {bits}-bit samples of format {format}")));
        }
    })
}

/// The palette lists every red, then every green, then every blue. A second channel is alpha.
fn look_up(indices: &[u8], channels: usize, picture: Directory<'_>, bits: usize) -> Result<Vec<u8>> {
    let colours = 1 << bits;
    let levels: Vec<_> = picture.integers(tag::COLOUR_MAP).take(3 * colours + 1).collect();
    if levels.len() != 3 * colours {
        return Err(damaged("its palette has the wrong length"));
    }
    // Levels have 16 bits, but some writers give them 8.
    let shift = if levels.iter().all(|&level| level < 256) { 0 } else { 8 };
    let mut pixels = Vec::with_capacity(indices.len() / channels * (channels + 2));
    for pixel in indices.chunks_exact(channels) {
        pixels.extend(
            [0, 1, 2].map(|channel| (levels[channel * colours + usize::from(pixel[0])] >> shift) as u8),
        );
        pixels.extend(&pixel[1..]);
    }
    Ok(pixels)
}
