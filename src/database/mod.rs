//! The writer, its readers, and the jobs that keep a database fast and sound.

mod clean;
mod copies;
mod draft;
mod jobs;
mod maintenance;
mod options;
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
pub use transfer::{Salvage, salvage};
pub use verify::{Fault, verify};
pub use writer::Database;

pub mod testing;
