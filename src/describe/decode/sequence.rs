//! Tells a file with further frames or pages from one that is a single picture.

use std::io::Cursor;

use image::AnimationDecoder;
use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;

use super::guard;
use crate::describe::format::Format;

/// `bytes` have been decoded before, so their size is within the limits.
pub(in crate::describe) fn is_sequence(bytes: &[u8]) -> bool {
    let file = Cursor::new(bytes);
    let ask = || match Format::of(bytes) {
        Format::Gif => GifDecoder::new(file).is_ok_and(|gif| gif.into_frames().nth(1).is_some()),
        Format::Png => PngDecoder::new(file).and_then(|png| png.is_apng()).unwrap_or(false),
        Format::WebP => WebPDecoder::new(file).is_ok_and(|webp| webp.has_animation()),
        Format::Tiff => tiff::decoder::Decoder::new(file).is_ok_and(|tiff| tiff.more_images()),
        #[cfg(any(feature = "avif", feature = "heic"))]
        Format::Heif => matches!(bytes.get(8..12), Some(b"avis" | b"msf1" | b"hevc")),
        #[cfg(feature = "jxl")]
        Format::Jxl => {
            let image = jxl_oxide::JxlImage::builder().pool(jxl_oxide::JxlThreadPool::none()).read(file);
            image.is_ok_and(|image| image.num_loaded_keyframes() > 1)
        }
        _ => false,
    };
    // What cannot be told is not taken for a single picture.
    guard::contain(|| Ok(ask())).unwrap_or(true)
}
