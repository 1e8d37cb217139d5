//! What a search for duplicates returns.

use serde::{Serialize, Serializer};

use crate::model::{Key, Record, Rect, Sameness, Transform};

/// A picture to keep, the files that it makes spare, and its other relatives. At least one list has a member.
///
/// It serialises as `{"keep": KEY, "digest": HEX, "why": TEXT, "copies": [...], "versions": [...]}`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// The one under a preferred prefix, and then the source of the others.
    #[serde(serialize_with = "key_only")]
    pub keep: Record,
    /// The hash of its bytes, as a [`FileStamp`](crate::FileStamp) has it, if they were read.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "hexadecimal")]
    pub digest: Option<[u8; 16]>,
    /// Why it is the one to keep.
    pub why: String,
    /// The files that can be deleted without losing anything, as long as the kept one stays. Each is in no other group.
    pub copies: Vec<Duplicate>,
    /// The related pictures that are not spare. One with spare copies of its own also heads a group.
    pub versions: Vec<Duplicate>,
    /// The bytes that the copies take. Hard links to one file count once, and to the kept one not at all.
    #[serde(skip)]
    pub spare_bytes: u64,
}

fn key_only<S: Serializer>(record: &Record, serializer: S) -> Result<S::Ok, S::Error> {
    record.key.serialize(serializer)
}

fn hexadecimal<S: Serializer>(digest: &Option<[u8; 16]>, serializer: S) -> Result<S::Ok, S::Error> {
    digest.map(|digest| format!("{:032x}", u128::from_le_bytes(digest))).serialize(serializer)
}

/// A copy or a version of the picture that its group keeps.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Duplicate {
    /// Its name.
    pub key: Key,
    /// How the two are related.
    #[serde(rename = "match")]
    pub sameness: Sameness,
    /// For a version, why it is not spare.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// From 0, for equal descriptors, to 1.
    pub distance: f64,
    /// What turns the kept picture into this one.
    pub transform: Transform,
    /// Its upright width in pixels, or 0 if only a descriptor was given.
    pub width: u32,
    /// Its upright height in pixels, or 0.
    pub height: u32,
    /// The length of its file or of the bytes that were inserted, or else 0.
    pub bytes: u64,
    /// The hash of its bytes, if they were read.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "hexadecimal")]
    pub digest: Option<[u8; 16]>,
    /// The part of it that the kept picture shows, if it shows more than that.
    #[serde(rename = "box", skip_serializing_if = "Option::is_none")]
    pub rect: Option<Rect>,
    /// The part of the kept picture that it shows, if it was trimmed or cropped.
    #[serde(rename = "keep_box", skip_serializing_if = "Option::is_none")]
    pub keep_rect: Option<Rect>,
}
