//! The QUIP tree: for each node of each feature, lines that cluster that quadrant of all images.
//!
//! The writer keeps the lines in sled, which only this module knows. Searches map a checkpoint of
//! them. Both can be rebuilt from the store, and each covered live row is on exactly one line of
//! each keyspace, inside that line's boxes and radius.

mod best_first;
mod build;
mod checkpoint;
mod checkpoint_writer;
mod cluster;
mod insert;
mod keyspace;
mod line;
mod points;
mod postings;
mod sled_folder;
mod sled_thread;
mod sled_writer;
mod verify;

pub(crate) use best_first::{BestFirst, LineQuery, Lookahead};
pub(crate) use build::{Job, build, row_order};
pub(crate) use checkpoint::Checkpoint;
pub(crate) use insert::insert;
pub(crate) use keyspace::Keyspace;
pub(crate) use verify::{check_files, verify_keyspaces, verify_lines};
