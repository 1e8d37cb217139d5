//! What a search for duplicates returns.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::model::{Key, Record, Rect, Transform};

/// The best copy of a picture, and the others, each of which matches that one.
///
/// It serialises as `{"keep": KEY, "copies": [...]}`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// The one under a preferred prefix, then with the most pixels, the largest file and the first key.
    #[serde(serialize_with = "key_only")]
    pub keep: Record,
    /// The others, best first. There is at least one.
    pub copies: Vec<Duplicate>,
    /// The bytes that the copies' files take. Hard links to one file count once, and to the kept one not at all.
    #[serde(skip)]
    pub spare_bytes: u64,
}

fn key_only<S: Serializer>(record: &Record, serializer: S) -> Result<S::Ok, S::Error> {
    record.key.serialize(serializer)
}

/// A copy of the picture that its group keeps.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Duplicate {
    /// Its name.
    pub key: Key,
    /// How alike the two are.
    #[serde(rename = "match")]
    pub sameness: Sameness,
    /// From 0, for equal descriptors, to 1.
    pub distance: f64,
    /// What turns the kept picture into this one.
    pub transform: Transform,
    /// Its upright width in pixels, or 0 if only a descriptor was given.
    pub width: u32,
    /// Its upright height in pixels, or 0.
    pub height: u32,
    /// The length of its file, or 0 if it has none.
    pub bytes: u64,
    /// The part of it that the kept picture shows, if it shows more than that.
    #[serde(rename = "box", skip_serializing_if = "Option::is_none")]
    pub rect: Option<Rect>,
    /// The part of the kept picture that it shows, if it was trimmed or cropped.
    #[serde(rename = "keep_box", skip_serializing_if = "Option::is_none")]
    pub keep_rect: Option<Rect>,
}

/// How alike a copy and the kept picture are. It displays and serialises as `same-file`, `identical` or `similar`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sameness {
    /// A hard link to it, so deleting this name frees nothing.
    SameFile,
    /// Another file with the same bytes.
    Identical,
    /// The same picture, encoded, resized or edited differently.
    Similar,
}

impl fmt::Display for Sameness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Sameness::SameFile => "same-file",
            Sameness::Identical => "identical",
            Sameness::Similar => "similar",
        })
    }
}

impl Serialize for Sameness {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
