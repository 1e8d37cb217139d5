//! Brings 8-bit samples to what a raster takes: grey or RGB, with straight alpha.

use crate::describe::profile::Profile;

pub(super) fn invert(samples: &mut [u8]) {
    samples.iter_mut().for_each(|sample| *sample = !*sample);
}

/// Undoes premultiplication by alpha, which is the last channel.
pub(super) fn straighten(samples: &mut [u8], channels: usize) {
    for pixel in samples.chunks_exact_mut(channels) {
        let alpha = u16::from(pixel[channels - 1]).max(1);
        for sample in &mut pixel[..channels - 1] {
            *sample = ((u16::from(*sample) * 255 + alpha / 2) / alpha).min(255) as u8;
        }
    }
}

/// Turns CMYK, where 0 is no ink, into sRGB, in place. A fifth channel is alpha, and is kept.
///
/// Inks mix by multiplying, so unlike other colours they are converted before they are averaged.
pub(super) fn from_ink(mut samples: Vec<u8>, channels: usize, profile: Option<Profile>) -> Vec<u8> {
    const BATCH: usize = 4096;
    let profile = profile.filter(|profile| profile.channels() == 4);
    let plain = |&[cyan, magenta, yellow, black]: &[u8; 4]| {
        [cyan, magenta, yellow].map(|ink| ((u16::from(!ink) * u16::from(!black) + 127) / 255) as u8)
    };
    let count = samples.len() / channels;
    for start in (0..count).step_by(BATCH) {
        let batch = start..count.min(start + BATCH);
        let ink: Vec<[u8; 4]> =
            batch.clone().map(|pixel| std::array::from_fn(|ink| samples[pixel * channels + ink])).collect();
        let converted = profile.as_ref().and_then(|profile| profile.convert(ink.as_flattened()));
        let srgb = converted.unwrap_or_else(|| ink.iter().flat_map(plain).collect());
        for (pixel, colour) in batch.zip(srgb.as_chunks::<3>().0) {
            let new = pixel * (channels - 1);
            samples.copy_within(pixel * channels + 4..(pixel + 1) * channels, new + 3);
            samples[new..new + 3].copy_from_slice(colour);
        }
    }
    samples.truncate(count * (channels - 1));
    samples
}
