//! An embedded, exact image index.

mod describe;
mod error;
mod model;

pub use describe::{Canvas, Describer, Feature, Picture};
pub use error::{Error, Result};
pub use model::{
    Colour, Component, Descriptor, Entry, Failure, FeatureSpec, FileStamp, Key, Match, Metric, Node, Prefix,
    Record, Rect, Schema, Symmetry, Transform,
};
