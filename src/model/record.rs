//! What is stored beside a descriptor, and what a search returns.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use super::text::{self, Medium};
use super::{Descriptor, Key, Node, Rect, Schema, Transform};
use crate::error::{Result, invalid, require};

const MAX_VALUE_BYTES: usize = 64 * 1024;

/// What a database knows of one image, apart from its descriptor.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Record {
    /// Its name.
    pub key: Key,
    /// The upright picture's width in pixels, or 0 if only a descriptor was given.
    pub width: u32,
    /// The upright picture's height in pixels, or 0.
    pub height: u32,
    /// The caller's own data, up to 64 KiB. It serialises as a [`Key`] does.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "value_as_text")]
    pub value: Option<Vec<u8>>,
    /// Present if the key is the path of a file that quipdb read.
    #[serde(skip)]
    pub file: Option<FileStamp>,
    /// The hash of the bytes that `insert_unless_copy` was given, by which it knows them again.
    #[serde(skip)]
    pub(crate) digest: Option<[u8; 16]>,
}

impl Record {
    /// The hash of the bytes that it was made from, if that is known.
    pub(crate) fn content_digest(&self) -> Option<[u8; 16]> {
        self.file.map(|file| file.digest).or(self.digest)
    }
}

fn value_as_text<S: Serializer>(value: &Option<Vec<u8>>, serializer: S) -> Result<S::Ok, S::Error> {
    value.as_deref().map(|bytes| text::quote(bytes, Medium::Data)).serialize(serializer)
}

/// What tells whether a file has changed, has moved, or is a hard link to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileStamp {
    /// Its length.
    pub bytes: u64,
    /// When its content was last written, in nanoseconds since 1970.
    pub modified_ns: i64,
    /// When the file system last saw it change, which tools that preserve `modified_ns` cannot set.
    pub changed_ns: i64,
    /// The device that holds it.
    pub device: u64,
    /// Its number on that device.
    pub inode: u64,
    /// The 128-bit XXH3 hash of its content.
    pub digest: [u8; 16],
}

impl FileStamp {
    /// Whether the content is surely the same. A drive's number can change whenever it is mounted.
    pub(crate) fn is_unchanged(&self, now: &FileStamp) -> bool {
        *self == FileStamp { device: self.device, digest: self.digest, ..*now }
    }
}

/// A file that could not be decoded, remembered so that it is not tried again until it changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The file as it was then.
    pub file: FileStamp,
    /// Why it failed.
    pub problem: String,
}

/// A record with its descriptor: what is inserted, and what `get` returns.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The key and what goes with it.
    pub record: Record,
    /// Every feature of the schema.
    pub descriptor: Descriptor,
}

impl Entry {
    /// An entry with no size, value or file.
    pub fn new(key: impl Into<Key>, descriptor: Descriptor) -> Entry {
        Entry { record: Record { key: key.into(), ..Record::default() }, descriptor }
    }

    /// Attaches the caller's own data.
    pub fn with_value(mut self, value: impl Into<Vec<u8>>) -> Entry {
        self.record.value = Some(value.into());
        self
    }

    /// Refuses what a database with this schema could not store whole.
    pub(crate) fn check(&self, schema: &Schema) -> Result<()> {
        let key = &self.record.key;
        key.check()?;
        let len = self.record.value.as_ref().map_or(0, Vec::len);
        require!(len <= MAX_VALUE_BYTES, "{key}: a value is at most {MAX_VALUE_BYTES} bytes, not {len}");
        let named = |cause| invalid!("{key}: {cause}");
        for spec in schema.features() {
            self.descriptor.bytes(spec).map_err(named)?;
        }
        self.descriptor.features().try_for_each(|(name, _)| schema.position(name).map(drop).map_err(named))
    }
}

/// One image that a search found, at its best placement.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Match {
    /// The image.
    #[serde(flatten)]
    pub record: Record,
    /// From 0 (equal) to 1.
    pub distance: f64,
    /// The part of the stored picture that matched.
    #[serde(rename = "box")]
    pub rect: Rect,
    /// What turns the query into the match.
    pub transform: Transform,
    /// The quadrant that matched, in a sub-image search.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quadrant: Option<Node>,
    /// The part of the query that matched, when the stored picture is the smaller of the two.
    #[serde(rename = "query_box", skip_serializing_if = "Option::is_none")]
    pub query_rect: Option<Rect>,
    /// How it is related to the query, in a search for copies.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub sameness: Option<Sameness>,
    /// In a search for crops, whether the pixels of both showed that one was cut from the other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmed: Option<bool>,
}

impl Match {
    pub(crate) fn new(
        record: Record,
        distance: f64,
        rect: Rect,
        transform: Transform,
        quadrant: Option<Node>,
    ) -> Match {
        Match {
            record,
            distance,
            rect,
            transform,
            quadrant,
            query_rect: None,
            sameness: None,
            confirmed: None,
        }
    }
}

/// How two pictures are related. It displays and serialises in lower case with hyphens, as `other-shot`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sameness {
    /// A hard link, so deleting one name frees nothing.
    SameFile,
    /// The same bytes.
    Identical,
    /// The same picture, only resized or encoded again.
    Similar,
    /// One was made from the other, or both from a third, by an edit.
    Edited,
    /// Another exposure of the scene, or each shows something that the other lacks.
    OtherShot,
    /// The descriptors match, and there were no pixels to compare.
    Unverified,
}

impl fmt::Display for Sameness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Sameness::SameFile => "same-file",
            Sameness::Identical => "identical",
            Sameness::Similar => "similar",
            Sameness::Edited => "edited",
            Sameness::OtherShot => "other-shot",
            Sameness::Unverified => "unverified",
        })
    }
}

impl Serialize for Sameness {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
