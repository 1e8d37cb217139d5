//! The manifest: the schema and the list of live files. Replacing it is what commits.

use std::io::{ErrorKind, Read};

use serde::{Deserialize, Serialize};

use super::system;
use super::{Folder, codec};
use crate::error::{Error, Result};
use crate::model::Schema;

const MAGIC: &[u8; 8] = b"quipdb\0\0";
const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;

/// Identifies one immutable file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileEntry {
    pub number: u64,
    pub len: u64,
    /// The CRC of its footer, which covers the CRCs of its pages.
    pub crc: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SegmentEntry {
    pub file: FileEntry,
    pub rows: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub schema: Schema,
    /// Counts the commits.
    pub commit: u64,
    /// Counts the re-clusterings, each of which gives the rows new numbers.
    pub numbering: u64,
    pub next_number: u64,
    /// In row order.
    pub segments: Vec<SegmentEntry>,
    /// The checkpoint, whose number also names its sled folder. The store does not read it.
    pub tree: Option<FileEntry>,
}

impl Manifest {
    pub fn new(schema: Schema) -> Manifest {
        Manifest { schema, commit: 0, numbering: 0, next_number: 0, segments: Vec::new(), tree: None }
    }

    pub fn files(&self) -> impl Iterator<Item = FileEntry> {
        self.segments.iter().map(|segment| segment.file).chain(self.tree)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = [&MAGIC[..], &FORMAT.to_le_bytes()].concat();
        codec::encode_into(&mut bytes, self);
        codec::seal(bytes)
    }

    pub fn read(folder: &Folder) -> Result<Manifest> {
        let path = folder.manifest();
        let mut bytes = Vec::with_capacity(4096);
        let opened = system::patiently(|| std::fs::File::open(&path));
        match opened.and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes)) {
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                // Another process may be creating the database, and have got further meanwhile.
                let absence = folder.explain_absence();
                return if path.exists() { Manifest::read(folder) } else { Err(absence) };
            }
            read => read.map_err(Error::at(&path))?,
        };
        if !bytes.starts_with(MAGIC) && !folder.segments().is_dir() {
            return Err(Error::NotADatabase(folder.path().to_owned()));
        }
        let damaged = |problem| Error::damaged(&path, problem);
        // Every format keeps the magic, the version and the closing CRC, so that a flipped bit in
        // the version is not taken for a later release.
        let header =
            codec::unseal(&bytes).map_err(damaged)?.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk);
        let manifest: Manifest = match header.map(|(version, body)| (u32::from_le_bytes(*version), body)) {
            Some((FORMAT, body)) => codec::decode(body).map_err(damaged)?,
            Some((found @ FORMAT.., _)) => return Err(Error::NewerFormat { path, found, supported: FORMAT }),
            _ => return Err(Error::damaged(&path, "its header is wrong")),
        };
        let counters = [manifest.commit, manifest.numbering, manifest.next_number];
        if counters.iter().any(|&counter| counter > i64::MAX as u64)
            || manifest.files().any(|file| file.number >= manifest.next_number)
        {
            return Err(Error::damaged(&path, "its counters are impossible"));
        }
        Ok(manifest)
    }
}
