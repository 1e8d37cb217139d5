//! From one file to its entry, with no database at hand.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::AddOptions;
use super::walk::{Found, is_not_found};
use crate::describe::{Describer, HEAD_BYTES, Kind, Picture, kind, lease_file};
use crate::error::{Error, Result, invalid};
use crate::model::{Descriptor, Entry, Failure, FileStamp, Key, Metadata, Record};
use crate::paths::{as_path, without_links};
use crate::store::codec;

/// The digest of a file that need not be held in memory.
pub(super) fn digest(path: &Path) -> io::Result<[u8; 16]> {
    let mut hasher = Xxh3::new();
    io::copy(&mut io::BufReader::with_capacity(1 << 16, File::open(path)?), &mut hasher)?;
    Ok(hasher.digest128().to_le_bytes())
}

/// Whether a file's name says that it should be a picture.
pub(super) fn is_named_as_picture(path: &Path) -> bool {
    kind(&[], path) == Kind::Readable
}

/// What a file is. One that is named as a picture is not opened, so that it is read only once.
/// Nor is one of length 0, since the system's own such files can block.
pub(super) fn sniff(file: &Found) -> io::Result<Kind> {
    let path = as_path(&file.key);
    if is_named_as_picture(path) || file.stamp.bytes == 0 {
        return Ok(kind(&[], path));
    }
    let mut head = Vec::with_capacity(HEAD_BYTES);
    File::open(path)?.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    Ok(kind(&head, path))
}

/// What came of reading one file, for [`Database::add_readings`](crate::Database::add_readings).
/// It can be made in one process and added in another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    #[serde(with = "serde_bytes")]
    key: Vec<u8>,
    pub(super) outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Outcome {
    Described {
        stamp: FileStamp,
        width: u32,
        height: u32,
        descriptor: Descriptor,
        metadata: Option<Box<Metadata>>,
    },
    /// The content is at fault, so it is not worth trying again.
    Damaged(Failure),
    /// The same, unless the limit of so many megapixels is raised.
    OverLimit(Failure, u32),
    /// It could not be read, or was never meant to be a picture. Neither is remembered.
    Refused(String),
    /// The name of its format.
    Unsupported(String),
    Vanished,
}

impl Reading {
    /// The file's resolved path.
    pub fn key(&self) -> Key {
        self.key.as_slice().into()
    }

    /// The entry that `add` would store, with its [`FileStamp`].
    ///
    /// # Errors
    /// [`Error::Unreadable`] or [`Error::Unsupported`], with the cause.
    pub fn into_entry(self) -> Result<Entry> {
        match self.outcome {
            Outcome::Described { stamp, width, height, descriptor, metadata } => {
                let mut record =
                    Record { key: self.key.into(), width, height, metadata, ..Record::default() };
                record.stamp(stamp);
                Ok(Entry { record, descriptor })
            }
            Outcome::Damaged(Failure { problem, .. })
            | Outcome::OverLimit(Failure { problem, .. }, _)
            | Outcome::Refused(problem) => Err(Error::Unreadable(problem)),
            Outcome::Unsupported(format) => Err(Error::Unsupported(format)),
            Outcome::Vanished => Err(Error::Unreadable("there is no such file".into())),
        }
    }

    /// A compact form to send to another process of the same release.
    pub fn to_bytes(&self) -> Vec<u8> {
        codec::encode(self)
    }

    /// The reverse of [`Reading::to_bytes`].
    ///
    /// # Errors
    /// [`Error::Invalid`] for any other bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Reading> {
        codec::decode(bytes).map_err(|cause| invalid!("these bytes are not a reading: {cause}"))
    }
}

impl Describer {
    /// Reads, stamps and describes one file on this thread, as `add` does. Of the options, only the
    /// limit on megapixels counts. What goes wrong is part of the reading.
    pub fn read(&self, path: impl AsRef<Path>, options: &AddOptions) -> Reading {
        let path = path.as_ref();
        self.read_key(without_links(path).map_or_else(|_| path.into(), Key::from), options)
    }

    pub(super) fn read_key(&self, key: Key, options: &AddOptions) -> Reading {
        let outcome = self.outcome(&key, options).unwrap_or_else(|error| match error {
            Error::Io { cause, .. } if is_not_found(cause.kind()) => Outcome::Vanished,
            Error::Unsupported(format) => Outcome::Unsupported(format),
            other => Outcome::Refused(other.without_path()),
        });
        Reading { key: key.as_bytes().to_vec(), outcome }
    }

    fn outcome(&self, key: &Key, options: &AddOptions) -> Result<Outcome> {
        let path = as_path(key);
        // Stamped first: a write that comes after then shows as a change at the next run.
        let mut stamp = FileStamp::at(path).map_err(Error::at(path))?;
        let _memory = lease_file(stamp.bytes);
        let mut picture = match Picture::open(path) {
            Err(Error::Unreadable(problem)) if is_named_as_picture(path) => {
                return Ok(Outcome::Damaged(Failure { file: stamp, problem }));
            }
            picture => picture?,
        };
        if let Some(limit) = options.max_megapixels {
            picture = picture.with_max_megapixels(limit);
        }
        stamp.digest = picture.digest();
        match self.entry(key, &picture) {
            Ok(Entry { record: Record { width, height, metadata, .. }, descriptor }) => {
                Ok(Outcome::Described { stamp, width, height, descriptor, metadata })
            }
            Err(Error::Unreadable(problem)) => Ok(Outcome::Damaged(Failure { file: stamp, problem })),
            Err(cause @ Error::TooManyPixels { max_megapixels, .. }) => {
                Ok(Outcome::OverLimit(Failure { file: stamp, problem: cause.to_string() }, max_megapixels))
            }
            Err(other) => Err(other),
        }
    }
}
