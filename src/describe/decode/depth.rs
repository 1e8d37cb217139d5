//! Narrows samples of any depth to bytes.
//!
//! A picture's file says how large a sample may be, but not how large its samples are: a microscope
//! puts 12 bits in 16, and a thermal camera puts kelvins in floats. Narrowed by their type alone, all
//! such pictures would be one plain black or grey. So the samples choose their own black and white.

use half::f16;
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// Samples that span less than this share of their range would be left with under 16 levels.
const SMALL: f64 = 1.0 / 16.0;
/// Floats are signed if more than this share is below zero. In a photo, a few overshoot.
const MANY_NEGATIVE: f64 = 1.0 / 8.0;
/// Below this, the largest sample is taken for white, and not for a dark one of 8 bits.
const LEAST_OF_8_BITS: f64 = 32.0;

/// A sample's type, in native byte order, with its length in bytes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sample {
    Unsigned(usize),
    Signed(usize),
    Float(usize),
}

impl Sample {
    pub const U8: Sample = Sample::Unsigned(1);
    pub const U16: Sample = Sample::Unsigned(2);

    pub fn bytes(self) -> usize {
        let (Sample::Unsigned(bytes) | Sample::Signed(bytes) | Sample::Float(bytes)) = self;
        bytes
    }

    /// White, by the type alone.
    fn white(self) -> f64 {
        match self {
            Sample::Unsigned(bytes) => 256_f64.powi(bytes as i32) - 1.0,
            Sample::Signed(bytes) => 256_f64.powi(bytes as i32) / 2.0 - 1.0,
            Sample::Float(_) => 1.0,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Channels {
    /// With alpha, which is the last.
    pub count: usize,
    pub has_alpha: bool,
    /// Whether the colours are amounts of light. Inks and chroma keep their type's range.
    pub is_light: bool,
}

impl Channels {
    /// Grey or RGB, with or without alpha.
    pub fn light(count: usize) -> Channels {
        Channels { count, has_alpha: count.is_multiple_of(2), is_light: true }
    }

    fn colours(self) -> usize {
        self.count - usize::from(self.has_alpha)
    }
}

/// The hash of samples and their size, unless they are bytes, or bytes that were widened by repeating
/// or by shifting.
pub(super) fn deep_hash(size: (u32, u32), samples: &[u8], sample: Sample) -> Option<u128> {
    let is_shifted = || words(samples).all(|word| word % 256 == 0 || word == u16::MAX);
    let is_shallow = sample.bytes() == 1 || sample == Sample::U16 && (is_repeated(samples) || is_shifted());
    (!is_shallow).then(|| xxh3_128_with_seed(samples, u64::from(size.0) << 32 | u64::from(size.1)))
}

fn words(samples: &[u8]) -> impl Iterator<Item = u16> {
    samples.as_chunks().0.iter().map(|&word| u16::from_ne_bytes(word))
}

fn is_repeated(samples: &[u8]) -> bool {
    words(samples).all(|word| word % 257 == 0)
}

/// In place.
pub(super) fn narrow(samples: &mut Vec<u8>, sample: Sample, channels: Channels) {
    match sample {
        Sample::U8 => {}
        // Nearly every deep picture is of this kind, so it is spared the survey.
        Sample::U16 if !channels.is_light || is_spread(samples, channels) || is_repeated(samples) => {
            let count = samples.len() / 2;
            for index in 0..count {
                samples[index] =
                    ((u32::from(u16::from_ne_bytes(samples.as_chunks().0[index])) + 128) / 257) as u8;
            }
            samples.truncate(count);
        }
        Sample::U16 => rescale(samples, sample, channels, |bytes| u16::from_ne_bytes(bytes).into()),
        Sample::Unsigned(4) => rescale(samples, sample, channels, |bytes| u32::from_ne_bytes(bytes).into()),
        Sample::Unsigned(_) => rescale(samples, sample, channels, |bytes| u64::from_ne_bytes(bytes) as f64),
        Sample::Signed(1) => rescale(samples, sample, channels, |bytes| i8::from_ne_bytes(bytes).into()),
        Sample::Signed(2) => rescale(samples, sample, channels, |bytes| i16::from_ne_bytes(bytes).into()),
        Sample::Signed(4) => rescale(samples, sample, channels, |bytes| i32::from_ne_bytes(bytes).into()),
        Sample::Signed(_) => rescale(samples, sample, channels, |bytes| i64::from_ne_bytes(bytes) as f64),
        Sample::Float(2) => rescale(samples, sample, channels, |bytes| f16::from_ne_bytes(bytes).into()),
        Sample::Float(4) => rescale(samples, sample, channels, |bytes| f32::from_ne_bytes(bytes).into()),
        Sample::Float(_) => rescale(samples, sample, channels, f64::from_ne_bytes),
    }
}

/// Whether 16-bit colours span more than a small part of their range. Most show it in their first rows.
fn is_spread(samples: &[u8], channels: Channels) -> bool {
    let (mut least, mut most) = (u16::MAX, 0);
    samples.chunks_exact(2 * channels.count).any(|pixel| {
        words(&pixel[..2 * channels.colours()])
            .for_each(|word| (least, most) = (least.min(word), most.max(word)));
        most - least >= (SMALL * 65536.0) as u16
    })
}

fn rescale<const N: usize>(
    samples: &mut Vec<u8>,
    sample: Sample,
    channels: Channels,
    value: impl Fn([u8; N]) -> f64,
) {
    let (mut colours, mut alpha) = (Survey::EMPTY, Survey::EMPTY);
    for pixel in samples.as_chunks::<N>().0.chunks_exact(channels.count) {
        let (light, rest) = pixel.split_at(channels.colours());
        light.iter().for_each(|&bytes| colours.add(value(bytes), sample));
        rest.iter().for_each(|&bytes| alpha.add(value(bytes), sample));
    }
    let is_float = matches!(sample, Sample::Float(_));
    let mut range = match is_float {
        true => colours.float_range(channels.is_light),
        false if channels.is_light => colours.integer_range(sample),
        false => (0.0, sample.white()),
    };
    let opaque = match is_float {
        true => alpha.float_range(false).1,
        false if alpha.most == range.1 => range.1,
        false => sample.white(),
    };
    // Measurements can also lie in a narrow band far from zero. In colour, that is a plain surface.
    let span = colours.most - colours.least;
    if channels.colours() == 1 && span > 0.0 && span < SMALL * (range.1 - range.0) {
        range = (colours.least, colours.most);
    }
    let mut scales = vec![(range.0, 255.0 / (range.1 - range.0)); channels.colours()];
    scales.resize(channels.count, (0.0, 255.0 / opaque));
    let count = samples.len() / N;
    for (index, (black, scale)) in (0..count).zip(scales.iter().cycle()) {
        samples[index] = ((value(samples.as_chunks().0[index]) - black) * scale + 0.5) as u8;
    }
    samples.truncate(count);
}

struct Survey {
    least: f64,
    most: f64,
    count: u64,
    negative: u64,
    positive: u64,
    above_one: u64,
}

impl Survey {
    const EMPTY: Survey =
        Survey { least: f64::MAX, most: f64::MIN, count: 0, negative: 0, positive: 0, above_one: 0 };

    #[inline]
    fn add(&mut self, value: f64, sample: Sample) {
        // Maps mark missing data with -9999 or with the lowest float.
        if value.is_finite() && value > -1e38 && (value != -9999.0 || !matches!(sample, Sample::Float(_))) {
            (self.least, self.most) = (self.least.min(value), self.most.max(value));
            self.count += 1;
            self.negative += u64::from(value < 0.0);
            self.positive += u64::from(value > 0.0);
            self.above_one += u64::from(value > 1.0);
        }
    }

    /// Black and white. The type's length plays no part, so a picture may be widened and stay the same.
    fn integer_range(&self, sample: Sample) -> (f64, f64) {
        if self.least < 0.0 {
            return self.signed_range(
                &[Sample::Signed(1), Sample::Signed(2), Sample::Signed(4)]
                    .map(|kind| (-kind.white() - 1.0, kind.white())),
            );
        }
        let signed = if matches!(sample, Sample::Signed(_)) { 32767.0 } else { 65535.0 };
        let usual = [255.0, 1023.0, 4095.0, signed, 65535.0].into_iter().find(|&white| self.most <= white);
        let white = usual.unwrap_or_else(|| self.most.log2().ceil().exp2());
        (0.0, if self.most < LEAST_OF_8_BITS { self.most.max(1.0) } else { white })
    }

    /// Floats run from 0 to 1 by convention, perhaps with highlights above.
    fn float_range(&self, may_stretch: bool) -> (f64, f64) {
        let is_signed =
            self.negative as f64 > MANY_NEGATIVE * self.count as f64 && -self.least > SMALL * self.most;
        match self.most {
            _ if may_stretch && is_signed => self.signed_range(&[(-1.0, 1.0)]),
            most if may_stretch && most > 0.0 && most < SMALL => (0.0, most),
            _ if 2 * self.above_one <= self.positive => (0.0, 1.0),
            // Where most are above 1, the writer had another scale.
            LEAST_OF_8_BITS..256.0 => (0.0, 255.0),
            most => (0.0, most),
        }
    }

    /// One of the usual ranges about zero, if the samples fill more than half of it, or else their own.
    fn signed_range(&self, usual: &[(f64, f64)]) -> (f64, f64) {
        let fits = |&(black, white): &(f64, f64)| {
            black <= self.least && self.most <= white && self.most - self.least > white
        };
        usual.iter().copied().find(fits).unwrap_or((self.least, self.most))
    }
}
