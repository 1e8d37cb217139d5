//! The one SIMD loop: sixteen distances at a time, each a lower bound on the exact one.

use fearless_simd::{f32x16, i16x32, i32x16, prelude::*, u8x32, u8x64, u32x16};

use crate::model::tile::{LANES, UNROLLED_DIMS};

/// Weights are rounded down to multiples of one part in this, so that they fit 16-bit products.
const WEIGHT_STEPS: f64 = 128.0;
/// How many pairs of squares a 32-bit sum holds.
const PAIRS_PER_SUM: usize = 128;

/// The forms in which kernels are compiled, as const parameters.
pub(super) const UNROLLED_L2: u8 = 0;
pub(super) const UNROLLED_L1: u8 = 1;
pub(super) const GENERAL: u8 = 2;

/// Two components of each of sixteen lanes.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(super) struct Pairs([i16; 2 * LANES]);

impl Pairs {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> i16x32<S> {
        i16x32::from_slice(simd, &self.0)
    }
}

/// What a tile is compared with: a vector for each lane, widened and interleaved as tiles are.
#[derive(Clone, Debug)]
pub(crate) struct Target(Vec<Pairs>);

impl Target {
    pub(super) fn zero(dims: usize) -> Target {
        Target(vec![Pairs([0; 2 * LANES]); dims.div_ceil(2)])
    }

    /// The same vector in every lane.
    pub fn splat(vector: &[u8]) -> Target {
        let pairs = |pair: &[u8]| {
            let pair = [pair[0].into(), pair.get(1).copied().unwrap_or(0).into()];
            Pairs(std::array::from_fn(|slot| pair[slot % 2]))
        };
        Target(vector.chunks(2).map(pairs).collect())
    }

    pub(super) fn set(&mut self, lane: usize, vector: &[u8]) {
        for (dim, &value) in vector.iter().enumerate() {
            self.0[dim / 2].0[2 * lane + dim % 2] = value.into();
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Norm {
    Sum,
    Squares,
    Largest,
}

/// A norm that SIMD can compute and that never exceeds a given weighted Minkowski distance.
#[derive(Debug)]
pub(crate) struct LowerBound {
    norm: Norm,
    dims: usize,
    weights: Target,
    /// From the loop's raw result to a distance in 0..1.
    pub(super) scale: f32,
    pub(super) form: u8,
}

impl LowerBound {
    /// `weights` are at most 1.
    pub(super) fn new(exponent: f64, weights: &[f64]) -> LowerBound {
        let total: f64 = weights.iter().sum();
        // A power mean grows with its exponent, so L1 bounds everything and L2 all above it.
        // A high exponent is bounded better by the widest gap, at the lightest weight.
        let lightest = weights.iter().copied().filter(|&weight| weight > 0.0).fold(1.0, f64::min);
        let widest_share = (lightest / total).powf(1.0 / exponent);
        let norm = match exponent {
            ..2.0 => Norm::Sum,
            4.0.. if widest_share > 0.55 => Norm::Largest,
            _ => Norm::Squares,
        };
        let uniform = weights.iter().all(|&weight| weight == 1.0);
        let steps = if uniform { 1.0 } else { WEIGHT_STEPS };
        let round = |&weight: &f64| match norm {
            Norm::Largest => u8::from(weight > 0.0),
            _ => (weight * steps) as u8,
        };
        let scale = match norm {
            Norm::Sum => 1.0 / (total * steps),
            Norm::Squares => 1.0 / (total * steps).sqrt(),
            Norm::Largest => widest_share,
        };
        let form = match (norm, uniform && weights.len() == UNROLLED_DIMS) {
            (Norm::Squares, true) => UNROLLED_L2,
            (Norm::Sum, true) => UNROLLED_L1,
            _ => GENERAL,
        };
        let dims = weights.len();
        let weights = Target::splat(&weights.iter().map(round).collect::<Vec<_>>());
        LowerBound { norm, dims, weights, scale: (scale / 255.0) as f32, form }
    }

    pub fn dims(&self) -> usize {
        self.dims
    }

    /// The length of the vectors, which is a constant in the unrolled forms.
    #[inline(always)]
    pub(super) fn dims_in<const FORM: u8>(&self) -> usize {
        if FORM == GENERAL { self.dims } else { UNROLLED_DIMS }
    }

    /// The raw distances from a tile's lanes to a target's.
    #[inline(always)]
    pub(super) fn to_tile<S: Simd, const FORM: u8>(
        &self,
        simd: S,
        tile: &[u8],
        target: &Target,
    ) -> f32x16<S> {
        let dims = self.dims_in::<FORM>();
        let (tile, target) = (&tile[..dims * LANES], &target.0[..dims.div_ceil(2)]);
        self.length::<S, FORM>(
            simd,
            #[inline(always)]
            |pair| load(simd, tile, pair) - target[pair].load(simd),
        )
    }

    /// The raw distances from sixteen boxes, as a tile of low corners and one of high, to a target.
    #[inline(always)]
    pub(super) fn to_boxes<S: Simd, const FORM: u8>(
        &self,
        simd: S,
        corners: &[u8],
        target: &Target,
    ) -> f32x16<S> {
        let dims = self.dims_in::<FORM>();
        let (low, high) = corners[..2 * dims * LANES].split_at(dims * LANES);
        let target = &target.0[..dims.div_ceil(2)];
        self.length::<S, FORM>(
            simd,
            #[inline(always)]
            |pair| {
                let point = target[pair].load(simd);
                point.max(load(simd, low, pair)).min(load(simd, high, pair)) - point
            },
        )
    }

    #[inline(always)]
    fn length<S: Simd, const FORM: u8>(&self, simd: S, gap: impl Fn(usize) -> i16x32<S>) -> f32x16<S> {
        let pairs = self.dims_in::<FORM>().div_ceil(2);
        let norm = match FORM {
            UNROLLED_L2 => Norm::Squares,
            UNROLLED_L1 => Norm::Sum,
            _ => self.norm,
        };
        let mut length = f32x16::splat(simd, 0.0);
        let mut first = 0;
        while first < pairs {
            let mut sum = i32x16::splat(simd, 0);
            let last = pairs.min(first + PAIRS_PER_SUM);
            for pair in first..last {
                let gap = gap(pair);
                let weighted = if FORM == GENERAL { gap * self.weights.0[pair].load(simd) } else { gap };
                sum = match norm {
                    Norm::Squares => sum + gap.pairwise_dot_product(weighted),
                    Norm::Sum => sum + weighted.abs().pairwise_widening_add(),
                    Norm::Largest => {
                        let both: i32x16<S> = weighted.abs().bitcast();
                        sum.max(both & 0xffff).max(both >> 16)
                    }
                };
            }
            let sum = f32x16::float_from(sum);
            length = match norm {
                _ if first == 0 => sum,
                Norm::Largest => length.max(sum),
                _ => length + sum,
            };
            first = last;
        }
        if norm == Norm::Squares { length.sqrt() } else { length }
    }
}

/// Widens one pair of components of every lane. An odd last component is paired with zero.
#[inline(always)]
fn load<S: Simd>(simd: S, tile: &[u8], pair: usize) -> i16x32<S> {
    let start = pair * 2 * LANES;
    if let Some(bytes) = tile.get(start..start + 2 * LANES) {
        let bytes = u8x32::from_slice(simd, bytes);
        let doubled: u8x64<S> = bytes.combine(bytes);
        doubled.widen().0.bitcast()
    } else {
        let bytes = fearless_simd::u8x16::from_slice(simd, &tile[start..start + LANES]);
        let words = bytes.combine(bytes).widen().0;
        let wide: u32x16<S> = words.combine(words).widen().0;
        wide.bitcast()
    }
}

/// Calls a kernel, generic over `<S, FORM>`, in the form and instruction set that suit.
macro_rules! run {
    ($cpu:expr, $lower_bound:expr, $kernel:ident($($argument:expr),*)) => {{
        use $crate::kernel::lower_bound::{GENERAL, UNROLLED_L1, UNROLLED_L2};
        match $lower_bound.form {
            UNROLLED_L2 => fearless_simd::dispatch!($cpu.0, simd => $kernel::<_, UNROLLED_L2>(simd, $($argument),*)),
            UNROLLED_L1 => fearless_simd::dispatch!($cpu.0, simd => $kernel::<_, UNROLLED_L1>(simd, $($argument),*)),
            _ => fearless_simd::dispatch!($cpu.0, simd => $kernel::<_, GENERAL>(simd, $($argument),*)),
        }
    }};
}

pub(super) use run;
