//! JPEG XL, through `jxl-oxide`, which turns the picture upright itself.

use jxl_oxide::image::BitDepth;
use jxl_oxide::{EnumColourEncoding, InitializeResult, JxlImage, JxlThreadPool, RenderingIntent};

use super::depth::{self, Channels, Sample};
use super::{Request, damaged, out_of_proportion, samples, truncated};
use crate::describe::profile::Profile;
use crate::describe::raster::Raster;
use crate::error::Result;

/// Several planes of floats at each step of rendering.
const BYTES_PER_PIXEL: f64 = 40.0;
/// The file is fed in steps, so that its size is judged early and an animation stops at one frame.
const STEP_BYTES: usize = 16 << 10;
/// How many frames of RGBA, each of the picture's size, may go into it, and how many samples besides.
const MAX_LAYERS: u64 = 64;
const SPARE_SAMPLES: u64 = 1 << 26;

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
    check_frames(&image)?;

    let metadata = &image.image_header().metadata;
    let premultiplied = metadata.ec_info.iter().find_map(|channel| channel.alpha_associated()) == Some(true);
    let has_16_bits = !metadata.xyb_encoded
        && matches!(metadata.bit_depth, BitDepth::IntegerSample { bits_per_sample: 16 });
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
    let count = size.0 as usize * size.1 as usize * channels;
    let (mut pixels, mut deep) = (Vec::new(), None);
    if has_16_bits && !image.pixel_format().has_black() {
        let mut words = vec![0_u16; count];
        stream.write_to_buffer(&mut words);
        pixels.extend(words.into_iter().flat_map(u16::to_ne_bytes));
        deep = request.deep_hash(size, &pixels, Sample::U16);
        depth::narrow(&mut pixels, Sample::U16, Channels::light(channels));
    } else {
        pixels.resize(count, 0);
        stream.write_to_buffer(&mut pixels);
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

/// The first picture is blended from any number of frames, of any size, and a plain one takes a few bytes.
fn check_frames(image: &JxlImage) -> Result<()> {
    let planes = 3 + image.image_header().metadata.ec_info.len() as u64;
    let mut samples_left =
        MAX_LAYERS * 4 * u64::from(image.width()) * u64::from(image.height()) + SPARE_SAMPLES;
    for header in (0..).map_while(|index| image.frame(index)).map(|frame| frame.header()) {
        // Blending a small frame copies the whole picture.
        let area = u64::from(header.width.max(image.width())) * u64::from(header.height.max(image.height()));
        samples_left = samples_left.checked_sub(area.saturating_mul(planes)).ok_or_else(out_of_proportion)?;
        if header.is_keyframe() {
            break;
        }
    }
    Ok(())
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
