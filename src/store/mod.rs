//! The descriptor store, which is the truth: a manifest and the immutable segments that it names.
//!
//! Only this module maps files. A file is never changed once a manifest names it, and every byte
//! is checked by a CRC before it is used.

mod attribute_column;
mod attribute_writer;
pub(crate) mod codec;
mod commit;
mod disk;
mod eligible;
mod encoding;
mod file_system;
mod folder;
pub(crate) mod format1;
mod journal;
mod locks;
mod lookup;
mod manifest;
mod paged;
mod recover;
mod rewrite;
mod row_set;
mod segment;
mod segment_check;
mod segment_writer;
mod select;
pub(crate) mod system;
mod view;

pub(crate) use commit::{Changes, Put, write_alteration, write_changes};
pub(crate) use disk::Disk;
pub(crate) use eligible::Eligible;
pub(crate) use encoding::{decode_record, encode_fields};
pub use encoding::{schema_from_bytes, schema_to_bytes};
pub use file_system::{FileSystem, NewFile, RealFileSystem};
pub(crate) use folder::Folder;
pub(crate) use journal::{Journal, Journals};
pub(crate) use locks::{Duty, Held};
pub(crate) use manifest::{FileEntry, FolderDigest, Manifest, Run, SegmentEntry, SledEntry};
pub(crate) use paged::{Paged, PagedWriter, Section};
pub(crate) use recover::recover;
pub(crate) use rewrite::{merge_segments, reorder};
pub(crate) use row_set::RowSet;
pub(crate) use segment::{ColumnReader, Segment, Stored};
pub(crate) use view::{Lineage, Part, Row, View, open_named};
