//! Brings what decoders give to what a raster takes: 8-bit grey or RGB, with straight alpha.

use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::describe::profile::Profile;

/// The hash of native-endian samples and their size, unless they are bytes, or bytes that were widened
/// by repeating or by shifting.
pub(super) fn deep_hash(size: (u32, u32), samples: &[u8], bytes_per_sample: usize) -> Option<u128> {
    let words = || samples.as_chunks().0.iter().map(|&word| u16::from_ne_bytes(word));
    let is_widened =
        || words().all(|word| word % 257 == 0) || words().all(|word| word % 256 == 0 || word == u16::MAX);
    let is_deep = bytes_per_sample > 2 || bytes_per_sample == 2 && !is_widened();
    is_deep.then(|| xxh3_128_with_seed(samples, u64::from(size.0) << 32 | u64::from(size.1)))
}

/// Narrows native-endian samples of 16-bit integers or 32-bit floats to bytes, in place.
pub(super) fn narrow(samples: &mut Vec<u8>, bytes_per_sample: usize) {
    match bytes_per_sample {
        2 => narrow_by(samples, |wide| ((u32::from(u16::from_ne_bytes(wide)) + 128) / 257) as u8),
        4 => {
            let scale = 255.0 / white(samples.as_chunks().0);
            narrow_by(samples, |wide| (f32::from_ne_bytes(wide) * scale + 0.5) as u8);
        }
        _ => {}
    }
}

/// Floats run from 0 to 1 by convention, perhaps with highlights above. Where most are above, the
/// writer had another scale, and clipping would make every such picture the same plain white.
fn white(samples: &[[u8; 4]]) -> f32 {
    let lit = samples
        .iter()
        .map(|&wide| f32::from_ne_bytes(wide))
        .filter(|value| value.is_finite() && *value > 0.0);
    let (lead, largest) = lit.fold((0_i64, 0.0_f32), |(lead, largest), value| {
        (lead + if value > 1.0 { 1 } else { -1 }, largest.max(value))
    });
    match largest {
        _ if lead <= 0 => 1.0,
        32.0..256.0 => 255.0,
        _ => largest,
    }
}

fn narrow_by<const N: usize>(samples: &mut Vec<u8>, byte: impl Fn([u8; N]) -> u8) {
    let count = samples.len() / N;
    for index in 0..count {
        samples[index] = byte(samples.as_chunks().0[index]);
    }
    samples.truncate(count);
}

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
