//! An embedded, exact image index.
//!
//! A picture is a quadtree of small descriptors, and each node clusters that quadrant of all
//! pictures, so one index finds whole pictures, sub-images and regions.
//!
//! ```
//! use quipdb::{Database, Picture, Query};
//!
//! # let folder = tempfile::tempdir()?;
//! let db = Database::open(folder.path().join("pictures.db"))?;
//! let plain = |rgb: [u8; 3]| Picture::from_pixels(8, 8, rgb.repeat(64));
//! db.insert_picture("red", &plain([200, 30, 30])?)?;
//! db.insert_picture("blue", &plain([30, 30, 200])?)?;
//! db.commit()?;
//!
//! let matches = db.search(&Query::picture(plain([190, 40, 30])?).nearest(1))?;
//! assert_eq!(matches[0].record.key, "red");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Database`] writes and [`Snapshot`] reads, each from any number of processes. [`Query`] lists what can be asked.
//!
//! | Cargo feature | Adds |
//! |---|---|
//! | None | Descriptors in, and matches out |
//! | `pictures` | [`Picture`] and the built-in features; `avif`, `heic` and `jxl` each add a format |
//! | `folders` | [`Database::add`] and [`Database::watch`] |
//! | `copies` | [`copies`], crops and cleaning |
//! | `npy` | [`npy`]: arrays in and out |
//! | `sql` | [`Condition`]: filters on attributes |
//!
//! All are on by default. With none, a program stores its own vectors:
//!
//! ```
//! use quipdb::{Descriptor, Entry, Options, Query, Schema};
//!
//! # let folder = tempfile::tempdir()?;
//! // A tree has two levels at least, but a feature may cover only the first: one vector a record.
//! let schema = Schema::new(2, ["own:dims=3,levels=0".parse()?])?;
//! let db = Options::new().schema(schema).open(folder.path().join("own.db"))?;
//! let own = |vector: [u8; 3]| Descriptor::new().with("own", vector);
//! db.insert_all([Entry::new("low", own([10, 20, 30])), Entry::new("high", own([200, 220, 240]))])?;
//! db.commit()?;
//!
//! assert_eq!((db.len(), db.contains("low")?, db.get("none")?), (2, true, None));
//! assert_eq!(db.search(&Query::descriptor(own([12, 20, 28])))?[0].record.key, "low");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The lower layers keep what only an optional one uses.
#![cfg_attr(
    not(all(feature = "copies", feature = "folders", feature = "npy", feature = "sql")),
    allow(dead_code, unused_imports, unused_macros)
)]

#[cfg(feature = "copies")]
pub mod copies;
mod database;
#[cfg(feature = "pictures")]
mod describe;
mod error;
mod filter;
#[doc(hidden)]
pub mod frontend;
#[cfg(feature = "folders")]
mod ingest;
mod kernel;
mod model;
#[cfg(feature = "npy")]
pub mod npy;
mod paths;
mod search;
mod store;
mod tree;

#[cfg(feature = "copies")]
pub use copies::DuplicateOptions;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub use database::testing;
pub use database::{Database, Options, Snapshot, Transaction, salvage, verify};
#[cfg(feature = "pictures")]
pub use describe::{Canvas, Describer, Feature, Picture};
pub use error::{Error, Result};
#[cfg(feature = "sql")]
pub use filter::Condition;
pub use filter::Filter;
#[cfg(feature = "folders")]
pub use ingest::{AddOptions, Reading};
/// The instant in an [`Attribute::Time`]. It parses from ISO text, and converts from `SystemTime`.
pub use jiff::Timestamp;
pub use model::{
    Alteration, Attribute, AttributeType, Attributes, Colour, Component, Descriptor, Entry, FeatureSpec,
    FileStamp, Key, Match, Metric, Node, Prefix, Record, Rect, Schema, Symmetry, Tally, Transform,
};
pub use search::{Plan, Query};

/// What calls tell of their work and of a database.
pub mod report {
    pub use crate::database::{Altered, Fault, LineStats, NodeStats, Salvage, Stats};
    pub use crate::filter::PassedOver;
    pub use crate::model::{Event, Failure, Phase, Problem};
    pub use crate::search::{Explanation, Stage};
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
