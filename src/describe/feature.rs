//! What a caller implements to describe quadrants in its own way.

use super::Canvas;
use crate::model::FeatureSpec;

/// The side at which the built-in features see a quadrant.
pub(super) const QUADRANT_SIDE: u32 = 16;

/// Turns the pixels of a quadrant into a vector of bytes.
///
/// ```
/// use quipdb::{Canvas, Describer, Feature, FeatureSpec, Picture, Schema, Symmetry};
/// use std::sync::Arc;
///
/// struct Brightest;
///
/// impl Feature for Brightest {
///     fn spec(&self) -> FeatureSpec {
///         FeatureSpec::new("brightest", 1).with_symmetry(Symmetry::invariant(1))
///     }
///
///     fn describe(&self, quadrant: &Canvas, vector: &mut [u8]) {
///         vector[0] = quadrant.pixels().iter().flatten().copied().max().unwrap_or(0);
///     }
/// }
///
/// let schema = Schema::new(2, [Brightest.spec()])?;
/// let describer = Describer::new(&schema).with_feature(Arc::new(Brightest))?;
/// let descriptor = describer.describe(&Picture::from_pixels(2, 2, vec![10, 20, 30, 40])?)?;
/// assert_eq!(descriptor.get("brightest"), Some(&[40, 10, 20, 30, 40][..]));
/// # Ok::<(), quipdb::Error>(())
/// ```
pub trait Feature: Send + Sync {
    /// The name and shape to put in a [`Schema`](crate::Schema).
    fn spec(&self) -> FeatureSpec;

    /// Fills `vector`, which arrives as `dims` zeros. The same pixels must give the same bytes.
    fn describe(&self, quadrant: &Canvas, vector: &mut [u8]);

    /// The side in pixels at which every quadrant of every level is shown: 1 to 256.
    fn side(&self) -> u32 {
        QUADRANT_SIDE
    }
}
