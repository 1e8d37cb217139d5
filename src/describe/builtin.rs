//! The built-in features, as `docs/features.md` defines them. Their bytes are part of the format.
//!
//! Every sum is an integer, so no order of summing can change a result: a turned quadrant gives
//! exactly the vector that the feature's symmetry predicts. Cube roots come from `libm`, since a
//! perfect cube falls on a tie between two bytes, and each system's own may round it differently.

use std::array::from_fn;
use std::sync::LazyLock;

use super::feature::QUADRANT_SIDE;
use super::formulas::{LUMA, central_moments, cosine};
use super::{Canvas, Feature};
use crate::model::{Builtin, FeatureSpec};

const SIDE: usize = QUADRANT_SIDE as usize;
const AREA: usize = SIDE * SIDE;
const FREQUENCIES: usize = Builtin::SHAPE_SIDE;

type Quadrant = [[u8; 3]; AREA];

impl Feature for Builtin {
    fn spec(&self) -> FeatureSpec {
        Builtin::spec(*self)
    }

    fn describe(&self, quadrant: &Canvas, vector: &mut [u8]) {
        let pixels = quadrant.pixels().try_into().expect("a quadrant comes at the side asked for");
        match self {
            Builtin::Colour => vector.copy_from_slice(moments(pixels).as_flattened()),
            Builtin::Mean => vector.copy_from_slice(&moments(pixels)[0]),
            Builtin::Histogram => vector.copy_from_slice(&histogram(pixels)),
            Builtin::Texture => vector.copy_from_slice(texture(pixels).as_flattened()),
            Builtin::Shape => vector.copy_from_slice(&shape(pixels)[1..]),
        }
    }
}

/// Rounded and clamped.
fn byte(value: f64) -> u8 {
    (value + 0.5) as u8
}

/// The means, the deviations and the skews of R, G and B.
fn moments(pixels: &Quadrant) -> [[u8; 3]; 3] {
    // Sixteen pixels at a time, each sample in its own lane, is a loop that vectorises.
    let mut lanes = [[0_u32; 3 * SIDE]; 3];
    for row in pixels.as_flattened().as_chunks::<{ 3 * SIDE }>().0 {
        for (lane, &sample) in row.iter().enumerate() {
            let sample = u32::from(sample);
            lanes[0][lane] += sample;
            lanes[1][lane] += sample * sample;
            lanes[2][lane] += sample * sample * sample;
        }
    }
    let mut moments = [[0; 3]; 3];
    for channel in 0..3 {
        let total = |power: usize| lanes[power][channel..].iter().step_by(3).map(|&sum| i64::from(sum)).sum();
        let (n, [sum, squares, cubes]): (i64, [i64; 3]) = (AREA as i64, from_fn(total));
        let [second, third] = central_moments(n, [sum, squares, cubes]);
        moments[0][channel] = byte(sum as f64 / n as f64);
        moments[1][channel] = byte((second as f64).sqrt() / n as f64);
        moments[2][channel] = byte(128.0 + libm::cbrt(third as f64) / n as f64);
    }
    moments
}

/// Each pixel is shared between its nearest bins, so a slight change of colour moves little.
fn histogram(pixels: &Quadrant) -> [u8; 27] {
    let shares = |sample: u8| {
        let (low, high) =
            (255_u32.saturating_sub(2 * u32::from(sample)), (2 * u32::from(sample)).saturating_sub(255));
        [low, 255 - low - high, high]
    };
    let mut bins = [0_u32; 27];
    for pixel in pixels {
        let [red, green, blue] = pixel.map(shares);
        for (bin, sum) in bins.iter_mut().enumerate() {
            *sum += red[bin / 9] * green[bin / 3 % 3] * blue[bin % 3];
        }
    }
    bins.map(|sum| byte(255.0 * (f64::from(sum) / (AREA as f64 * 255_f64.powi(3))).sqrt()))
}

/// One grey level in the numbers that [`grey`] gives.
const GREY_UNIT: f64 = 1000.0;

fn grey(pixels: &Quadrant) -> [i64; AREA] {
    pixels.map(|pixel| (0..3).map(|channel| i64::from(LUMA[channel] * i32::from(pixel[channel]))).sum())
}

/// The four directions at full size, then at half size.
fn texture(pixels: &Quadrant) -> [[u8; 4]; 2] {
    let fine = grey(pixels);
    let coarse: [i64; AREA / 4] = from_fn(|index| {
        let corner = 2 * (index / (SIDE / 2) * SIDE + index % (SIDE / 2));
        [0, 1, SIDE, SIDE + 1].iter().map(|offset| fine[corner + offset]).sum()
    });
    [gradients(&fine, SIDE, GREY_UNIT), gradients(&coarse, SIDE / 2, 4.0 * GREY_UNIT)]
}

/// Twice the root mean square difference between neighbours to the east, south-east, south and south-west.
fn gradients(grey: &[i64], side: usize, unit: f64) -> [u8; 4] {
    // Two cells of a 2 x 2 block, each as (x, y).
    [[(0, 0), (1, 0)], [(0, 0), (1, 1)], [(0, 0), (0, 1)], [(1, 0), (0, 1)]].map(|[from, to]| {
        let (columns, rows) = (side - from.0.max(to.0), side - to.1);
        let mut energy = 0;
        for y in 0..rows {
            let row = |(dx, dy): (usize, usize)| &grey[(y + dy) * side + dx..][..columns];
            energy += row(from).iter().zip(row(to)).map(|(a, b)| (a - b).pow(2)).sum::<i64>();
        }
        byte(2.0 * (energy as f64 / (columns * rows) as f64).sqrt() / unit)
    })
}

/// What 1 is in [`COSINES`].
const COSINE_UNIT: f64 = 4096.0;

/// The DCT-II basis, by frequency and then position.
static COSINES: LazyLock<[[i64; SIDE]; FREQUENCIES]> = LazyLock::new(|| {
    from_fn(|frequency| {
        from_fn(|x| (COSINE_UNIT * cosine(frequency, (x as f64 + 0.5) / SIDE as f64)).round() as i64)
    })
});

/// Below this sum of weighted coefficients, in grey levels, a quadrant counts as flat and its vector
/// fades to zero. Otherwise rounding noise would be blown up into a shape.
const FLAT: f64 = 8.0;

/// The lowest cosine coefficients, row by row. The first, which is the brightness, is zero.
fn shape(pixels: &Quadrant) -> [u8; FREQUENCIES * FREQUENCIES] {
    let (grey, cosines) = (grey(pixels), &*COSINES);
    let dot = |a: &[i64], b: &[i64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<i64>();
    let rows: [[i64; SIDE]; FREQUENCIES] =
        from_fn(|across| from_fn(|y| dot(&grey[y * SIDE..][..SIDE], &cosines[across])));
    // Pictures have less of each higher frequency; the weight gives those their say.
    let weighted: [i64; FREQUENCIES * FREQUENCIES] = from_fn(|index| {
        let (across, down) = (index % FREQUENCIES, index / FREQUENCIES);
        dot(&rows[across], &cosines[down]) * (across + down) as i64
    });
    let unit = GREY_UNIT * COSINE_UNIT * COSINE_UNIT * AREA as f64;
    let total = (weighted.iter().map(|value| value.abs()).sum::<i64>() as f64).max(FLAT * unit);
    weighted.map(|value| {
        let size = byte(256.0 * (value.abs() as f64 / total).sqrt()).min(127);
        if value < 0 { 128 - size } else { 128 + size }
    })
}
