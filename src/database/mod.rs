//! The writer, its readers, and the jobs that keep a database fast and sound.

mod alter;
mod audit;
#[cfg(feature = "copies")]
mod clean;
#[cfg(feature = "copies")]
mod copies;
mod draft;
mod edits;
#[cfg(feature = "pictures")]
mod fill;
mod jobs;
mod maintenance;
mod options;
mod pending;
#[cfg(feature = "pictures")]
mod pictures;
mod policy;
mod schemas;
mod shared;
mod snapshot;
mod stats;
mod transaction;
mod transfer;
mod turn;
#[cfg(feature = "copies")]
mod upload;
mod verify;
mod writer;

pub use alter::Altered;
pub(crate) use draft::Draft;
#[cfg(feature = "pictures")]
pub(crate) use fill::COMMIT_EVERY;
pub use options::{Options, withdrawing};
pub use snapshot::Snapshot;
pub use stats::{LineStats, NodeStats, Stats};
pub use transaction::Transaction;
pub use transfer::{Salvage, check_fills, check_types, salvage};
pub use verify::{Fault, verify};
pub use writer::{Database, latest};

#[cfg(feature = "testing")]
pub mod testing;

#[cfg(doctest)]
#[doc = include_str!("../../docs/operations.md")]
struct OperationsPage;
