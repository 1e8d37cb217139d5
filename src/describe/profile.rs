//! Conversion to sRGB from the colour space that a file states.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use moxcms::{
    ColorProfile, DataColorSpace, Layout, TransferCharacteristics, Transform8BitExecutor, TransformOptions,
};
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128;

/// A collection holds few distinct profiles, and preparing one costs more than decoding a small picture.
static PREPARED: LazyLock<Mutex<HashMap<u128, Option<Profile>>>> = LazyLock::new(Mutex::default);
const MAX_PREPARED: usize = 32;

/// A prepared conversion to sRGB.
#[derive(Clone)]
pub(super) struct Profile {
    /// 1 for grey, 3 for RGB, 4 for CMYK.
    channels: usize,
    transform: Arc<Transform8BitExecutor>,
    /// For CMYK, what each converted sample becomes.
    levels: Option<Arc<[u8; 256]>>,
}

impl Profile {
    /// `None` if the profile is sRGB already or cannot be used, in which case viewers ignore it too.
    pub fn from_icc(icc: &[u8]) -> Option<Profile> {
        Profile::remembered(icc, || ColorProfile::new_from_slice(icc).ok())
    }

    /// The same for the code points of ITU-T H.273, by which video codecs name a colour space.
    #[cfg(any(feature = "avif", feature = "heic"))]
    pub fn from_code_points(primaries: u8, transfer: u8) -> Option<Profile> {
        Profile::remembered(&[primaries, transfer], || super::code_points::profile(primaries, transfer))
    }

    fn remembered(name: &[u8], source: impl FnOnce() -> Option<ColorProfile>) -> Option<Profile> {
        let key = xxh3_128(name);
        if let Some(known) = PREPARED.lock().get(&key) {
            return known.clone();
        }
        let profile = source().and_then(|source| Profile::prepare(&source));
        let mut prepared = PREPARED.lock();
        if prepared.len() >= MAX_PREPARED {
            prepared.clear();
        }
        prepared.insert(key, profile.clone());
        profile
    }

    fn prepare(source: &ColorProfile) -> Option<Profile> {
        let (channels, layout) = match source.color_space {
            DataColorSpace::Gray => (1, Layout::Gray),
            DataColorSpace::Rgb => (3, Layout::Rgb),
            DataColorSpace::Cmyk => (4, Layout::Rgba),
            _ => return None,
        };
        let srgb = ColorProfile::new_srgb();
        let transform = source.create_transform_8bit(layout, &srgb, Layout::Rgb, TransformOptions::default());
        let mut profile = Profile { channels, transform: transform.ok()?, levels: None };
        if channels == 4 {
            profile.levels = Some(Arc::new(black_point_levels(profile.convert(&[255; 4])?[1])));
        }
        (!profile.is_srgb()).then_some(profile)
    }

    /// Many profiles are sRGB by another name. Converting by one would only add rounding, and set a
    /// file apart from its copy without metadata.
    fn is_srgb(&self) -> bool {
        let steps = || (0..=255_u8).step_by(15);
        let probe: Vec<u8> =
            itertools::iproduct!(steps(), steps(), steps()).flat_map(<[u8; 3]>::from).collect();
        let same = |converted: Vec<u8>| converted.iter().zip(&probe).all(|(a, b)| a.abs_diff(*b) <= 2);
        self.channels == 3 && self.convert(&probe).is_some_and(same)
    }

    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The sRGB of pixels that have this profile's channels.
    pub fn convert(&self, samples: &[u8]) -> Option<Vec<u8>> {
        let mut srgb = vec![0; samples.len() / self.channels * 3];
        self.transform.transform(samples, &mut srgb).ok()?;
        if let Some(levels) = &self.levels {
            srgb.iter_mut().for_each(|sample| *sample = levels[usize::from(*sample)]);
        }
        Some(srgb)
    }
}

/// The darkest ink is only a dark grey. Editors show it as black, and separate black to it, by
/// stretching the light above it over the whole range.
fn black_point_levels(darkest: u8) -> [u8; 256] {
    let srgb = TransferCharacteristics::Srgb;
    let light = |level: usize| srgb.linearize(level as f64 / 255.0);
    // A profile whose darkest ink is not dark is not describing a press.
    let black = light(darkest.min(80).into());
    std::array::from_fn(|level| {
        (255.0 * srgb.gamma((light(level) - black).max(0.0) / (1.0 - black))).round() as u8
    })
}
