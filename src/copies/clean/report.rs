//! What a run did with each file.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::model::Key;

/// What [`Database::clean`](crate::Database::clean) or [`Database::undo_clean`](crate::Database::undo_clean) did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CleanReport {
    /// Each file once, in the plan's order.
    pub files: Vec<CleanedFile>,
    /// The pairs that were newly remembered as not copies, or that an undo forgot.
    pub not_copies: usize,
}

impl CleanReport {
    /// The files with this outcome.
    pub fn with(&self, outcome: CleanOutcome) -> impl Iterator<Item = &CleanedFile> {
        self.files.iter().filter(move |file| file.outcome == outcome)
    }
}

/// One file of a plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CleanedFile {
    /// Its path in the plan.
    pub key: Key,
    /// What became of it.
    pub outcome: CleanOutcome,
    /// Its length, or 0 if it did not move.
    pub bytes: u64,
    /// Its new path, if it goes under a folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Key>,
    /// Why it stayed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

impl CleanedFile {
    pub(crate) fn new(key: Key, outcome: CleanOutcome, bytes: u64) -> CleanedFile {
        CleanedFile { key, outcome, bytes, to: None, why: None }
    }

    pub(crate) fn stayed(key: Key, why: String) -> CleanedFile {
        CleanedFile { why: Some(why), ..CleanedFile::new(key, CleanOutcome::Stayed, 0) }
    }
}

/// What became of a file. It displays and serialises as `moved`, `would-move`, `restored`, `gone` or `stayed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CleanOutcome {
    /// It is in the trash or under the folder, and its record is removed.
    Moved,
    /// It passed the checks of a dry run.
    WouldMove,
    /// It is back, with its record.
    Restored,
    /// Neither it nor its record was there, as when a plan is run again.
    Gone,
    /// It was left where it was.
    Stayed,
}

impl fmt::Display for CleanOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            CleanOutcome::Moved => "moved",
            CleanOutcome::WouldMove => "would-move",
            CleanOutcome::Restored => "restored",
            CleanOutcome::Gone => "gone",
            CleanOutcome::Stayed => "stayed",
        })
    }
}

impl Serialize for CleanOutcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
