//! One AV1 picture, through `re_rav1d`, as the planes that an HEVC picture has too.

use heifer::heifer_hevc_dec::recon::Frame;
use re_rav1d::dav1d::pixel::YUVRange;
use re_rav1d::dav1d::{Decoder, InloopFilterType, Picture, PixelLayout, PlanarImageComponent, Settings};

use super::damaged;
use crate::describe::container::av1::units;
use crate::error::Result;

/// The types of the units that start a frame.
const FRAME_UNITS: [u8; 2] = [3, 6];
/// A picture has up to four layers. Frames that are never shown take a few bytes each, and a whole decode.
const MAX_FRAMES: usize = 16;

/// `rough` skips the loop filters and the film grain.
pub(super) fn decode(data: Vec<u8>, max_pixels: u64, rough: bool) -> Result<Frame> {
    if data.is_empty() {
        return Err(damaged("a picture in it has no data"));
    }
    if units(&data).filter(|(kind, _)| FRAME_UNITS.contains(kind)).count() > MAX_FRAMES {
        return Err(damaged("a picture in it has too many frames"));
    }
    let mut settings = Settings::new();
    settings.set_n_threads(1);
    settings.set_max_frame_delay(1);
    settings.set_all_layers(false);
    settings.set_frame_size_limit(max_pixels.try_into().unwrap_or(u32::MAX));
    if rough {
        settings.set_apply_grain(false);
        settings.set_inloop_filters(InloopFilterType::empty());
    }
    let picture = Decoder::with_settings(&settings).and_then(|mut decoder| {
        match decoder.send_data(data, None, None, None) {
            Err(error) if !error.is_again() => Err(error),
            _ => decoder.get_picture(),
        }
    });
    Ok(frame(&picture.map_err(|_| damaged("its AV1 data cannot be decoded"))?))
}

fn frame(picture: &Picture) -> Frame {
    let (chroma_format, across, down) = match picture.pixel_layout() {
        PixelLayout::I400 => (0, 1, 1),
        PixelLayout::I420 => (1, 2, 2),
        PixelLayout::I422 => (2, 2, 1),
        PixelLayout::I444 => (3, 1, 1),
    };
    let (width, height) = (picture.width(), picture.height());
    let chroma = if chroma_format == 0 { (0, 0) } else { (width.div_ceil(across), height.div_ceil(down)) };
    // AV1 allows odd sizes, but the conversion to RGB wants whole chroma samples.
    let luma = (width.next_multiple_of(across), height.next_multiple_of(down));
    Frame {
        widths: [luma.0, chroma.0, chroma.0],
        heights: [luma.1, chroma.1, chroma.1],
        planes: [
            plane(picture, PlanarImageComponent::Y, luma),
            plane(picture, PlanarImageComponent::U, chroma),
            plane(picture, PlanarImageComponent::V, chroma),
        ],
        bit_depth: [picture.bit_depth() as u8; 2],
        chroma_format,
        full_range: picture.color_range() == YUVRange::Full,
        matrix_coeffs: picture.matrix_coefficients() as u8,
    }
}

fn plane(picture: &Picture, component: PlanarImageComponent, (width, height): (u32, u32)) -> Vec<u16> {
    let (width, height) = (width as usize, height as usize);
    let mut samples = Vec::with_capacity(width * height);
    if width > 0 {
        for row in picture.plane(component).chunks_exact(picture.stride(component) as usize) {
            if picture.bit_depth() == 8 {
                samples.extend(row[..width].iter().map(|&sample| u16::from(sample)));
            } else {
                samples.extend(row.as_chunks().0[..width].iter().map(|&sample| u16::from_ne_bytes(sample)));
            }
        }
    }
    samples.resize(width * height, 0);
    samples
}
