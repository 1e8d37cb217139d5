//! JPEG XL, through `jxl-oxide`, which turns the picture upright itself.

use jxl_oxide::{EnumColourEncoding, InitializeResult, JxlImage, JxlThreadPool, RenderingIntent};

use super::{Detail, Request, damaged, samples, truncated};
use crate::describe::profile::Profile;
use crate::describe::raster::Raster;
use crate::error::Result;

/// Several planes of floats at each step of rendering.
const BYTES_PER_PIXEL: f64 = 40.0;
/// The file is fed in steps, so that its size is judged early and an animation stops at one frame.
const STEP_BYTES: usize = 16 << 10;

pub(super) fn decode(bytes: &[u8], request: &mut Request) -> Result<Raster> {
    let mut feed = Feed { bytes, used: 0, offered: 0 };
    let mut start = JxlImage::builder().pool(JxlThreadPool::none()).build_uninit();
    let mut image = loop {
        feed.step(|bytes| start.feed_bytes(bytes))?;
        match start.try_init().map_err(damaged)? {
            InitializeResult::NeedMoreData(unready) => start = unready,
            InitializeResult::Initialized(image) => break image,
        }
    };
    let size = (image.width(), image.height());
    request.admit(size, BYTES_PER_PIXEL)?;
    while image.num_loaded_keyframes() == 0 {
        feed.step(|bytes| image.feed_bytes(bytes))?;
    }

    let metadata = &image.image_header().metadata;
    let premultiplied = metadata.ec_info.iter().find_map(|channel| channel.alpha_associated()) == Some(true);
    // Only samples that are stored in an ICC profile's own space are left for us to convert.
    let icc = image.original_icc().filter(|_| !metadata.xyb_encoded || image.pixel_format().has_black());
    let mut profile = icc.and_then(Profile::from_icc);
    if icc.is_none() {
        let srgb =
            if metadata.grayscale() { EnumColourEncoding::gray_srgb } else { EnumColourEncoding::srgb };
        image.request_color_encoding(srgb(RenderingIntent::Relative));
    }
    let render = image.render_frame(0).map_err(damaged)?;
    let mut stream = render.stream();
    let mut channels = stream.channels() as usize;
    let mut pixels = vec![0_u8; size.0 as usize * size.1 as usize * channels];
    stream.write_to_buffer(&mut pixels);
    let mut deep = None;
    if matches!(request.detail, Detail::Exact)
        && image.image_header().metadata.bit_depth.bits_per_sample() > 8
    {
        let mut words = vec![0_u16; pixels.len()];
        render.stream().write_to_buffer(&mut words);
        deep = request.deep_hash(size, &Vec::from_iter(words.into_iter().flat_map(u16::to_ne_bytes)), 2);
    }
    if image.pixel_format().has_black() {
        pixels.chunks_exact_mut(channels).for_each(|pixel| samples::invert(&mut pixel[..4]));
        pixels = samples::from_ink(pixels, channels, profile.take());
        channels -= 1;
    }
    if premultiplied {
        samples::straighten(&mut pixels, channels);
    }
    Ok(Raster::new(pixels, size, 1).in_profile(profile).narrowed_from(deep))
}

struct Feed<'a> {
    bytes: &'a [u8],
    used: usize,
    offered: usize,
}

impl Feed<'_> {
    /// Offers more of the file to `take`, which says how much it used. Steps double, since a header
    /// is parsed afresh at each.
    fn step(&mut self, take: impl FnOnce(&[u8]) -> jxl_oxide::Result<usize>) -> Result<()> {
        if self.offered == self.bytes.len() {
            return Err(truncated());
        }
        self.offered = self.bytes.len().min(2 * self.offered + STEP_BYTES);
        self.used += take(&self.bytes[self.used..self.offered]).map_err(damaged)?;
        Ok(())
    }
}
