//! From a picture's bytes to its descriptor. Only this module knows pixels.
//!
//! A [`Picture`] is decoded (`decode`) to a `Raster`, no larger than its use needs. The raster is
//! area-averaged, converted to sRGB and turned upright, in that order, so that only the averaging
//! touches every pixel. The result is a [`Canvas`], whose quadrants a [`Describer`] shows to each
//! [`Feature`]. Indexing, queries and thumbnails all take this one path.
//!
//! `contents` tells what a file holds besides those pixels. It and `decode` find their way by `container`.

mod average;
mod builtin;
mod canvas;
#[cfg(any(feature = "avif", feature = "heic"))]
mod code_points;
mod container;
mod contents;
mod decode;
mod describer;
mod feature;
mod format;
pub(crate) mod formulas;
mod metadata;
mod picture;
mod profile;
mod raster;
#[cfg(test)]
mod tests;
mod transparency;
pub(crate) mod workers;

pub use canvas::Canvas;
pub(crate) use contents::{Coding, Contents, Precision};
pub(crate) use decode::lease_file;
pub use describer::Describer;
pub use feature::Feature;
pub(crate) use format::{HEAD_BYTES, Kind, kind};
pub(crate) use picture::DEFAULT_MAX_MEGAPIXELS;
pub use picture::Picture;
pub(crate) use raster::{Colours, Raster};

/// Runs the examples of the manual's page.
#[cfg(doctest)]
#[doc = include_str!("../../docs/features.md")]
struct FeaturesPage;
