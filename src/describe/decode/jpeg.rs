//! JPEG, through `zune-jpeg`: strict, so that a short file is not filled with grey, and reduced.

use image::metadata::Orientation;
use zune_core::bytestream::ZCursor;
use zune_core::colorspace::ColorSpace;
use zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use super::{Request, damaged, upright};
use crate::describe::canvas::turned;
use crate::describe::profile::Profile;
use crate::describe::raster::Raster;
use crate::error::Result;

pub(super) fn decode(bytes: &[u8], request: &mut Request) -> Result<Raster> {
    let options =
        DecoderOptions::new_fast().set_strict_mode(true).set_max_width(65_535).set_max_height(65_535);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers().map_err(damaged)?;
    let (width, height) = decoder.dimensions().unwrap_or_default();
    let size = (width as u32, height as u32);
    let orientation = decoder.exif().and_then(|exif| Orientation::from_exif_chunk(exif)).map(upright);
    let orientation = orientation.unwrap_or_default();
    let reduction = request.reduction(turned(size, orientation));
    request.admit(size, 9.0)?;
    let scale = match reduction {
        8 => Some(JpegScale::Eighth),
        4 => Some(JpegScale::Quarter),
        2 => Some(JpegScale::Half),
        _ => None,
    };
    decoder.set_options(options.jpeg_set_scale(scale).jpeg_set_out_colorspace(ColorSpace::RGB));
    let mut raster = Raster::new(decoder.decode().map_err(damaged)?, size, reduction);
    raster.orientation = orientation;
    raster.profile = decoder.icc_profile().and_then(|icc| Profile::from_icc(&icc));
    Ok(raster)
}
