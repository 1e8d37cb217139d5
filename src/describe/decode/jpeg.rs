//! JPEG, through `zune-jpeg`: strict, so that a short file is not filled with grey, and reduced.

use zune_core::bytestream::ZCursor;
use zune_core::colorspace::ColorSpace;
use zune_core::options::DecoderOptions;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::{JpegDecoder, JpegScale};

use super::jpeg_stream::Stream;
use super::{Request, damaged, exif_orientation, samples, truncated, unsupported};
use crate::describe::canvas::turned;
use crate::describe::profile::Profile;
use crate::describe::raster::Raster;
use crate::error::{Error, Result};
use crate::model::Transform;

pub(super) fn decode(bytes: &[u8], request: &mut Request) -> Result<Raster> {
    decode_oriented(bytes, None, request)
}

/// `orientation` overrules the JPEG's own.
pub(super) fn decode_oriented(
    bytes: &[u8],
    orientation: Option<Transform>,
    request: &mut Request,
) -> Result<Raster> {
    let stream = Stream::parse(bytes)?;
    let orientation = orientation.or_else(|| exif_orientation(stream.exif()?)).unwrap_or_default();
    let reduction = if stream.lossless || stream.has_thirds {
        1
    } else {
        request.reduction(turned(stream.size, orientation))
    };
    // Two bytes for each coefficient if all are kept; then planes of two bytes and pixels of one.
    let coefficients = if stream.is_one_scan() && !stream.has_thirds { 0.0 } else { 2.0 };
    let per_sample = coefficients + 3.0 / f64::from(reduction * reduction);
    request.admit(stream.size, stream.components as f64 * per_sample)?;

    let scale = match reduction {
        8 => Some(JpegScale::Eighth),
        4 => Some(JpegScale::Quarter),
        2 => Some(JpegScale::Half),
        _ => None,
    };
    let colours = match stream.components {
        1 => ColorSpace::Luma,
        4 => ColorSpace::CMYK,
        _ => ColorSpace::RGB,
    };
    let options = DecoderOptions::new_fast()
        .set_strict_mode(true)
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into())
        .jpeg_set_scale(scale)
        .jpeg_set_out_colorspace(colours);
    let attempt = |zeros: usize| {
        if stream.has_thirds {
            return decode_thirds(&stream.tidy(false, zeros), stream.components);
        }
        let mut decoder =
            JpegDecoder::new_with_options(ZCursor::new(stream.tidy(reduction == 8, zeros)), options);
        decoder.decode().map(|pixels| (pixels, decoder.icc_profile())).map_err(|error| match error {
            DecodeErrors::Unsupported(scheme) => unsupported(format_args!("{scheme:?}")),
            other => damaged(other.to_string().replace('"', "")),
        })
    };
    let mut outcome = attempt(0);
    // A flat area can be coded as zeros too. They are that, and not padding, if the picture needs them all.
    if outcome.is_err() && stream.last_zeros > 0 && attempt(stream.last_zeros - 2).is_err() {
        outcome = attempt(stream.last_zeros);
    }
    let (mut pixels, icc) = outcome.map_err(|error| match error {
        Error::Unreadable(_) if !stream.ended => truncated(),
        other => other,
    })?;
    let mut profile = icc.and_then(|icc| Profile::from_icc(&icc));
    if colours == ColorSpace::CMYK {
        // JPEG files follow Photoshop, which writes 255 for no ink.
        samples::invert(&mut pixels);
        pixels = samples::from_ink(pixels, 4, profile.take());
    }
    Ok(Raster::new(pixels, stream.size, reduction).oriented(orientation).in_profile(profile))
}

/// `zune-jpeg` takes only horizontal sampling factors that are powers of two. This gives what it would.
fn decode_thirds(bytes: &[u8], components: usize) -> Result<(Vec<u8>, Option<Vec<u8>>)> {
    let mut decoder = jpeg_decoder::Decoder::new(bytes);
    let mut pixels = decoder.decode().map_err(|error| match error {
        jpeg_decoder::Error::Unsupported(feature) => unsupported(format_args!("JPEG with {feature:?}")),
        other => damaged(other),
    })?;
    if components == 4 {
        samples::invert(&mut pixels);
    }
    Ok((pixels, decoder.icc_profile()))
}
