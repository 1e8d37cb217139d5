//! The writer, its readers, and the jobs that keep a database fast and sound.

#[cfg(feature = "copies")]
mod clean;
#[cfg(feature = "copies")]
mod copies;
mod draft;
mod jobs;
mod maintenance;
mod merge;
mod options;
#[cfg(feature = "pictures")]
mod pictures;
mod shared;
mod snapshot;
mod stats;
mod transfer;
mod verify;
mod writer;

pub(crate) use draft::Draft;
pub use options::Options;
pub use snapshot::Snapshot;
pub use stats::{LineStats, NodeStats, Stats};
pub use transfer::{Salvage, check_fills, salvage};
pub use verify::{Fault, verify};
pub use writer::Database;

#[cfg(feature = "testing")]
pub mod testing;
