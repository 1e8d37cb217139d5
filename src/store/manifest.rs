//! The manifest: the schema and the list of live files. Replacing it is what commits.

use std::io::{ErrorKind, Read};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Folder, Row, codec, encoding, format1, system};
use crate::error::{Error, Result};
use crate::model::{Catalogue, Schema};

const MAGIC: &[u8; 8] = b"quipdb\0\0";
const FORMAT: u32 = 2;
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
    /// From here on, what a segment of a lower numbering says of other segments' rows is void.
    pub numbering: u64,
}

/// Neighbouring rows that have lines of their own. The store does not read those.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub rows: Range<Row>,
    pub checkpoint: FileEntry,
    /// For each feature of the schema that any of its rows has, where its keyspaces start in the checkpoint.
    pub features: Vec<Option<usize>>,
    /// `None` after a fault in sled.
    pub sled: Option<SledEntry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SledEntry {
    pub number: u64,
    /// `None` from when sled opens the folder until it is closed and durable again.
    pub digest: Option<FolderDigest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FolderDigest {
    pub len: u64,
    crc: u32,
}

impl FolderDigest {
    /// From each file's name, length and CRC, in the order of a walk by name.
    pub fn of(files: &[(String, u64, u32)]) -> FolderDigest {
        let len = files.iter().fold(0, |sum: u64, (_, len, _)| sum.saturating_add(*len));
        FolderDigest { len, crc: crc32fast::hash(&codec::encode(&files)) }
    }
}

impl Run {
    /// Its `features`, if its checkpoint has just these, in the schema's order.
    pub fn places(schema: &Schema, has: impl Fn(usize) -> bool) -> Vec<Option<usize>> {
        let mut next = 0;
        let place = |(feature, spec): (usize, &crate::model::FeatureSpec)| {
            has(feature).then(|| {
                let after = next + spec.nodes().count();
                std::mem::replace(&mut next, after)
            })
        };
        schema.features().iter().enumerate().map(place).collect()
    }

    /// The number and digest of its sled folder, if that was closed in good order.
    pub fn closed_sled(&self) -> Option<(u64, FolderDigest)> {
        self.sled.and_then(|sled| Some((sled.number, sled.digest?)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    #[serde(with = "encoding::schema")]
    pub schema: Schema,
    #[serde(with = "encoding::catalogue")]
    pub catalogue: Catalogue,
    /// Counts the commits.
    pub commit: u64,
    /// Counts the re-clusterings, each of which gives the last rows new numbers.
    pub numbering: u64,
    /// Above every number that a manifest has named.
    pub next_number: u64,
    /// In row order.
    pub segments: Vec<SegmentEntry>,
    /// In row order.
    pub runs: Vec<Run>,
    /// The file that it was read from, or that [`Manifest::seal`] made.
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

impl Manifest {
    /// Sizes fall geometrically from run to run, so there are never nearly so many.
    pub const MAX_RUNS: usize = 64;

    pub fn new(schema: Schema) -> Manifest {
        let (catalogue, segments, runs, bytes) = Default::default();
        Manifest { schema, catalogue, commit: 0, numbering: 0, next_number: 0, segments, runs, bytes }
    }

    /// The numbers of the files and folders that it names.
    pub fn numbers(&self) -> impl Iterator<Item = u64> {
        let runs =
            self.runs.iter().flat_map(|run| [Some(run.checkpoint.number), run.sled.map(|sled| sled.number)]);
        self.segments.iter().map(|segment| segment.file.number).chain(runs.flatten())
    }

    pub fn names(&self, number: u64) -> bool {
        self.numbers().any(|named| named == number)
    }

    /// A number for a file that is written during the writer's turn. These are even, and those of
    /// maintenance, which goes on between turns, are odd.
    pub fn take_number(&mut self) -> u64 {
        let number = self.next_number.next_multiple_of(2);
        self.next_number = number + 1;
        number
    }

    /// Readies it to be published.
    pub fn seal(&mut self) {
        self.next_number = self.numbers().map(|number| number + 1).fold(self.next_number, u64::max);
        let mut bytes = [&MAGIC[..], &FORMAT.to_le_bytes()].concat();
        codec::encode_into(&mut bytes, self);
        self.bytes = codec::seal(bytes);
    }

    /// Whether its file is in the format that is written today.
    pub fn is_current(&self) -> bool {
        self.bytes[MAGIC.len()..].starts_with(&FORMAT.to_le_bytes())
    }

    pub fn read(folder: &Folder) -> Result<Manifest> {
        Manifest::decode(folder, read_bytes(folder)?)
    }

    /// Whether the folder's manifest is still this one, which takes one small read.
    pub fn is_on_disk(&self, folder: &Folder) -> bool {
        read_bytes(folder).is_ok_and(|bytes| bytes == self.bytes)
    }

    fn decode(folder: &Folder, bytes: Vec<u8>) -> Result<Manifest> {
        if !bytes.starts_with(MAGIC) && !folder.segments().is_dir() {
            return Err(Error::NotADatabase(folder.path().to_owned()));
        }
        let path = folder.manifest();
        let damaged = |problem| Error::damaged(&path, problem);
        // Every format keeps the magic, the version and the closing CRC, so that a flipped bit in
        // the version is not taken for a later release.
        let header =
            codec::unseal(&bytes).map_err(damaged)?.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk);
        let manifest: Manifest = match header.map(|(version, body)| (u32::from_le_bytes(*version), body)) {
            Some((1, body)) => format1::manifest(folder, body).map_err(damaged)?,
            Some((FORMAT, body)) => codec::decode(body).map_err(damaged)?,
            Some((found @ FORMAT.., _)) => return Err(Error::NewerFormat { path, found, supported: FORMAT }),
            _ => return Err(Error::damaged(&path, "its header is wrong")),
        };
        let counters = [manifest.commit, manifest.numbering, manifest.next_number];
        if counters.iter().any(|&counter| counter > i64::MAX as u64)
            || manifest.numbers().any(|number| number >= manifest.next_number)
            || manifest.segments.iter().any(|segment| segment.numbering > manifest.numbering)
            || manifest.runs.len() > Manifest::MAX_RUNS
            || manifest.runs.iter().any(|run| run.features.len() != manifest.schema.features().len())
            || !manifest.runs.iter().flat_map(|run| [run.rows.start, run.rows.end]).is_sorted()
        {
            return Err(Error::damaged(&path, "its counters are impossible"));
        }
        Ok(Manifest { bytes, ..manifest })
    }
}

fn read_bytes(folder: &Folder) -> Result<Vec<u8>> {
    let path = folder.manifest();
    let mut bytes = Vec::with_capacity(1024);
    let opened = system::patiently(|| std::fs::File::open(&path));
    match opened.and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes)) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            // Another process may be creating the database, and have got further meanwhile.
            let absence = folder.explain_absence();
            if path.exists() { read_bytes(folder) } else { Err(absence) }
        }
        read => read.map(|_| bytes).map_err(Error::at(&path)),
    }
}
