//! PNG, GIF, WebP, BMP and TIFF, through the `image` crate.

use std::io::{Cursor, ErrorKind};

use image::{DynamicImage, ImageDecoder, ImageError, ImageReader, Limits};

use super::{Request, damaged, truncated, upright};
use crate::describe::profile::Profile;
use crate::describe::raster::Raster;
use crate::error::{Error, Result};

pub(super) fn decode(bytes: &[u8], request: &mut Request) -> Result<Raster> {
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format().map_err(damaged)?;
    let mut decoder = reader.into_decoder().map_err(explain)?;
    let size = decoder.dimensions();
    request.admit(size, 2.0 * f64::from(decoder.color_type().bytes_per_pixel()))?;
    // Metadata that cannot be read is no reason to refuse the pixels.
    let profile = decoder.icc_profile().ok().flatten().and_then(|icc| Profile::from_icc(&icc));
    let orientation = decoder.orientation().map(upright).unwrap_or_default();
    decoder.set_limits(Limits::no_limits()).map_err(explain)?;
    let image = DynamicImage::from_decoder(decoder).map_err(explain)?;
    let samples = match image.color().channel_count() {
        1 => image.into_luma8().into_raw(),
        2 => image.into_luma_alpha8().into_raw(),
        3 => image.into_rgb8().into_raw(),
        _ => image.into_rgba8().into_raw(),
    };
    let mut raster = Raster::new(samples, size, 1);
    (raster.orientation, raster.profile) = (orientation, profile);
    Ok(raster)
}

fn explain(error: ImageError) -> Error {
    match error {
        ImageError::Unsupported(cause) => Error::Unsupported(cause.to_string()),
        ImageError::IoError(cause) if cause.kind() == ErrorKind::UnexpectedEof => truncated(),
        other => damaged(other),
    }
}
