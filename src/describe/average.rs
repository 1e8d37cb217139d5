//! Area averaging: each new pixel is the mean of the area that it covers.
//!
//! The box filters of resizing libraries take or leave a pixel by where its centre falls, which moves
//! edges by up to half a pixel and makes a descriptor depend on the picture's size. Here a pixel
//! that is partly covered counts in part. Sums are made in a fixed order, so every CPU agrees.

use fearless_simd::{Level, dispatch};

use crate::model::Rect;

/// Rows of interleaved 8-bit channels.
#[derive(Clone, Copy)]
pub(super) struct Grid<'a> {
    pub samples: &'a [u8],
    pub width: usize,
    pub height: usize,
    /// 1 to 4.
    pub channels: usize,
}

/// The old pixels under one new pixel, along one axis, and the share of it that each one has.
struct Span {
    first: usize,
    last: usize,
    first_share: f32,
    inner_share: f32,
    /// Zero if `last` is `first`.
    last_share: f32,
}

/// Divides `length` old pixels from `start` on into `count` spans, within `0..limit`.
fn spans(start: f64, length: f64, count: usize, limit: usize) -> Vec<Span> {
    let edge = |index: usize| (start + length * index as f64 / count as f64).clamp(0.0, limit as f64);
    let span = |index: usize| {
        let (from, to) = (edge(index), edge(index + 1));
        let first = (from as usize).min(limit - 1);
        let last = (to.ceil() as usize).clamp(first + 1, limit) - 1;
        if first == last {
            return Span { first, last, first_share: 1.0, inner_share: 0.0, last_share: 0.0 };
        }
        let share = |covered: f64| (covered / (to - from)) as f32;
        let (first_share, last_share) = (share(first as f64 + 1.0 - from), share(to - last as f64));
        Span { first, last, first_share, inner_share: share(1.0), last_share }
    };
    (0..count).map(span).collect()
}

impl Grid<'_> {
    /// Averages `part`, given in pixels, to `width` by `height` pixels of the same channels.
    pub fn average(self, part: Rect, width: usize, height: usize) -> Vec<u8> {
        let columns = spans(part.x, part.width, width, self.width);
        let rows = spans(part.y, part.height, height, self.height);
        dispatch!(Level::new(), _simd => self.average_spans(&columns, &rows))
    }

    /// Inlined so that the compiler vectorises it once for each instruction set.
    #[inline(always)]
    fn average_spans(self, columns: &[Span], rows: &[Span]) -> Vec<u8> {
        let channels = self.channels;
        let left = columns[0].first;
        let length = (columns[columns.len() - 1].last + 1 - left) * channels;
        let row = |y: usize| &self.samples[(y * self.width + left) * channels..][..length];
        let mut inner = vec![0_u32; length];
        // Every pixel is handled as four lanes, whatever it has, so the buffers have some to spare.
        let mut blended = vec![0_f32; length + LANES];
        let mut means = vec![0_f32; columns.len() * channels + LANES];
        let mut averaged = vec![0; rows.len() * columns.len() * channels];
        for (span, new_row) in rows.iter().zip(averaged.chunks_exact_mut(columns.len() * channels)) {
            inner.fill(0);
            for y in span.first + 1..span.last {
                for (sum, &sample) in inner.iter_mut().zip(row(y)) {
                    *sum = sum.wrapping_add(sample.into());
                }
            }
            let edges = row(span.first).iter().zip(row(span.last));
            for ((blend, &sum), (&first, &last)) in blended.iter_mut().zip(&inner).zip(edges) {
                *blend = span.blend(first.into(), sum as i32 as f32, last.into());
            }
            let pixel = |x: usize| -> [f32; LANES] {
                blended[(x - left) * channels..][..LANES].try_into().expect("the slice is that long")
            };
            for (index, span) in columns.iter().enumerate() {
                let mut sum = [0.0; LANES];
                for x in span.first + 1..span.last {
                    let pixel = pixel(x);
                    sum = std::array::from_fn(|lane| sum[lane] + pixel[lane]);
                }
                let (first, last) = (pixel(span.first), pixel(span.last));
                let mean: [f32; LANES] =
                    std::array::from_fn(|lane| span.blend(first[lane], sum[lane], last[lane]));
                means[index * channels..][..LANES].copy_from_slice(&mean);
            }
            for (sample, &mean) in new_row.iter_mut().zip(&means) {
                *sample = round(mean);
            }
        }
        averaged
    }
}

const LANES: usize = 4;

impl Span {
    #[inline(always)]
    fn blend(&self, first: f32, inner: f32, last: f32) -> f32 {
        first * self.first_share + inner * self.inner_share + last * self.last_share
    }
}

/// The nearest byte. Adding 2^23 leaves it in the low bits, which vectorises where a cast does not.
#[inline(always)]
fn round(mean: f32) -> u8 {
    // An exact half goes up, whichever way the order of the sums has nudged it.
    const NUDGE: f32 = 1.0 / 2048.0;
    ((mean + NUDGE).min(255.0) + 8_388_608.0).to_bits() as u8
}
