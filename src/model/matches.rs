//! What a search returns.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{Node, Record, Rect, Transform};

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
