//! The QUIP tree: for each node of each feature, lines that cluster that quadrant of all images.
//!
//! The rows are divided into a few *runs*, each with lines of its own. sled, which only this module
//! knows, carries a run's lines, and searches map a checkpoint of them. Both can be rebuilt from the
//! store. Each live row of a run is on exactly one line of each keyspace, inside its boxes and radius.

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

pub(crate) use best_first::{BestFirst, LineQuery, Lookahead, Place};
pub(crate) use build::{Job, build, refill, row_order};
pub(crate) use checkpoint::{Checkpoint, Lines};
pub(crate) use insert::{insert, insertion_order};
pub(crate) use keyspace::Keyspace;
pub(crate) use sled_folder::check as check_sled_files;
pub(crate) use sled_thread::can_run as can_run_sled;
pub(crate) use verify::{verify_keyspaces, verify_lines};
