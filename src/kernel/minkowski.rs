//! The exact distance between two vectors.

use super::LowerBound;
use crate::model::Metric;
use crate::model::tile::unrolled;

/// Above this exponent, 255 raised to it no longer leaves room in an `f64`.
const MAX_TABLED_EXPONENT: f64 = 100.0;

/// A weighted Minkowski distance on vectors of one length, scaled to 0..1.
#[derive(Debug)]
pub(crate) struct Minkowski {
    exponent: f64,
    /// Scaled so that the largest is 1.
    weights: Vec<f64>,
    total: f64,
    uniform: bool,
    /// Each possible difference raised to the exponent; empty if that is not needed.
    powers: Vec<f64>,
    lower_bound: LowerBound,
}

impl Minkowski {
    /// `weights` are finite, not negative and not all zero.
    pub fn new(metric: Metric, weights: &[f64]) -> Minkowski {
        let exponent = metric.exponent();
        let largest = weights.iter().copied().fold(0.0, f64::max);
        let weights: Vec<_> = weights.iter().map(|weight| weight / largest).collect();
        let uniform = weights.iter().all(|&weight| weight == 1.0);
        let integral = uniform && (metric == Metric::L1 || metric == Metric::L2);
        let tabled = if integral || exponent > MAX_TABLED_EXPONENT { 0 } else { 256 };
        Minkowski {
            exponent,
            total: weights.iter().sum(),
            uniform,
            powers: (0..tabled).map(|gap| f64::from(gap).powf(exponent)).collect(),
            lower_bound: LowerBound::new(exponent, &weights),
            weights,
        }
    }

    /// The default distance, which lines' radii are in.
    pub fn euclidean(dims: usize) -> Minkowski {
        Minkowski::new(Metric::L2, &vec![1.0; dims])
    }

    pub fn is_euclidean(&self) -> bool {
        self.uniform && self.exponent == 2.0
    }

    /// The SIMD lower bound on this distance.
    pub fn lower_bound(&self) -> &LowerBound {
        &self.lower_bound
    }

    #[inline]
    pub fn distance(&self, a: &[u8], b: &[u8]) -> f64 {
        unrolled!(dims = a.len() => self.between(&a[..dims], &b[..dims]))
    }

    #[inline(always)]
    fn between(&self, a: &[u8], b: &[u8]) -> f64 {
        let gaps = || a.iter().zip(b).map(|(a, b)| a.abs_diff(*b));
        let weighted = || gaps().zip(self.weights.iter().copied()).filter(|&(_, weight)| weight > 0.0);
        let length = if !self.powers.is_empty() {
            self.root(weighted().map(|(gap, weight)| weight * self.powers[usize::from(gap)]).sum())
        } else if self.exponent == 2.0 {
            self.root(gaps().map(|gap| u32::from(gap).pow(2)).sum::<u32>().into())
        } else if self.exponent == 1.0 {
            self.root(gaps().map(u32::from).sum::<u32>().into())
        } else {
            let widest = f64::from(weighted().map(|(gap, _)| gap).max().unwrap_or(0));
            if widest == 0.0 || self.exponent.is_infinite() {
                widest
            } else {
                let power = |(gap, weight): (u8, f64)| weight * (f64::from(gap) / widest).powf(self.exponent);
                widest * self.root(weighted().map(power).sum())
            }
        };
        length / 255.0
    }

    #[inline(always)]
    fn root(&self, sum: f64) -> f64 {
        let mean = sum / self.total;
        match self.exponent {
            1.0 => mean,
            2.0 => mean.sqrt(),
            exponent => mean.powf(1.0 / exponent),
        }
    }

    /// Rounds a query's summary to bytes. Also gives the most by which a distance to a stored
    /// summary, itself rounded, can then exceed the distance between the unrounded two.
    pub fn round_summary(&self, summary: &[f64]) -> (Vec<u8>, f64) {
        let own = if self.uniform && self.exponent <= 2.0 {
            (summary.iter().map(|value| (value - value.round()).powi(2)).sum::<f64>() / self.total).sqrt()
        } else {
            0.5
        };
        (summary.iter().map(|value| value.round() as u8).collect(), (own + 0.5) / 255.0)
    }
}
