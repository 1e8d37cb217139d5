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
//! [`Database`] writes, and [`Snapshot`] reads from any process. [`Query`] lists what can be asked.

mod copies;
mod database;
mod describe;
mod error;
mod ingest;
mod kernel;
mod model;
mod search;
mod store;
mod tree;

pub use copies::clean::{CleanOptions, CleanOutcome, CleanPlan, CleanReport, CleanedFile};
pub use copies::{Duplicate, DuplicateEvent, DuplicateOptions, DuplicateStage, Group};
#[doc(hidden)]
pub use database::testing;
pub use database::{
    Database, Fault, LineStats, NodeStats, Options, Salvage, Snapshot, Stats, salvage, verify,
};
pub use describe::{Canvas, Describer, Feature, Picture};
pub use error::{Error, Result};
pub use ingest::{AddOptions, Event, Import, KeyList, Problem, Reading, Rows, find_pictures, read_path_list};
pub use model::{
    Colour, Component, Descriptor, Entry, Failure, FeatureSpec, FileStamp, Key, Match, Metric, Node, Prefix,
    Record, Rect, Sameness, Schema, Symmetry, Tally, Transform,
};
pub use search::{Explanation, Plan, Query, Stage};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
