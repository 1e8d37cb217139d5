//! The descriptor store, which is the truth: a manifest and the immutable segments that it names.
//!
//! Only this module maps files. A file is never changed once a manifest names it, and every byte
//! is checked by a CRC before it is used.

pub(crate) mod codec;
mod disk;
mod eligible;
mod folder;
mod journal;
mod manifest;
mod paged;
mod recover;
mod rewrite;
mod row_set;
mod segment;
mod segment_writer;
pub(crate) mod system;
mod view;

pub(crate) use disk::Disk;
pub use disk::{FileSystem, NewFile, RealFileSystem};
pub(crate) use eligible::Eligible;
pub(crate) use folder::Folder;
pub(crate) use journal::{Journal, Journals};
pub(crate) use manifest::{FileEntry, Manifest, SegmentEntry};
pub(crate) use paged::{Paged, PagedWriter, Section};
pub(crate) use recover::recover;
pub(crate) use rewrite::{merge_segments, reorder};
pub(crate) use row_set::RowSet;
pub(crate) use segment::{ColumnReader, Segment, Stored};
pub(crate) use segment_writer::{Changes, write_changes};
pub(crate) use view::{Part, Row, View, open_named};
