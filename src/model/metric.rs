//! The family of distances between two vectors.

use std::str::FromStr;

use crate::error::{Error, Result, invalid, require};

/// A Minkowski distance. The text forms are `l1`, `l2`, `linf`, and `lR` for any R of at least 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric(f64);

impl Metric {
    /// The mean absolute difference.
    pub const L1: Metric = Metric(1.0);
    /// The root mean square difference, and the default.
    pub const L2: Metric = Metric(2.0);
    /// The largest difference.
    pub const LINF: Metric = Metric(f64::INFINITY);

    /// The distance with this exponent.
    ///
    /// # Errors
    /// [`Error::Invalid`] below 1, where it would not be a distance.
    pub fn minkowski(exponent: f64) -> Result<Metric> {
        require!(exponent >= 1.0, "a metric's exponent is at least 1, not {exponent}");
        Ok(Metric(exponent))
    }

    pub(crate) fn exponent(self) -> f64 {
        self.0
    }
}

impl Default for Metric {
    fn default() -> Metric {
        Metric::L2
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(text: &str) -> Result<Metric> {
        let exponent = text.trim().strip_prefix(['l', 'L']).and_then(|r| r.replace('∞', "inf").parse().ok());
        Metric::minkowski(
            exponent
                .ok_or_else(|| invalid!("{text:?} is not a metric: use l1, l2, linf or lR, as in l1.5"))?,
        )
    }
}
