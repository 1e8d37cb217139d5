//! Which of two related files is the one to keep, and why.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::members::Id;
use super::options::DuplicateOptions;
use crate::copies::clean::surroundings::{Sidecars, library};
use crate::copies::relation::{Relation, Summary};
use crate::describe::Coding;
use crate::model::Record;

/// What file managers and sync tools put in the name of a copy.
const COPY_WORDS: [&str; 12] = [
    "copy",
    "kopie",
    "copie",
    "copia",
    "cópia",
    "kopia",
    "kopi",
    "копия",
    "副本",
    "コピー",
    "conflicted",
    "conflict",
];
/// A picture that shows more, or lacks a mark, comes first only if it has this share of the other's resolution.
const ENOUGH_RESOLUTION: f64 = 0.7;
/// The same where the other is in a frame, since a screen often enlarges what it shows.
const ENOUGH_OUTSIDE_A_FRAME: f64 = 0.3;

/// A member, with what counts in choosing a keeper.
pub(super) struct File {
    pub id: Id,
    pub record: Record,
    /// If it was compared by its pixels.
    pub summary: Option<Arc<Summary>>,
    /// How many of the preferred prefixes come before the first that covers it.
    pub preference: usize,
    pub in_library: bool,
    has_a_copy_name: bool,
}

/// The lower the better, field by field.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Merit {
    preference: usize,
    in_library: bool,
    pixels: Reverse<u64>,
    capture_data: Reverse<bool>,
    facts: Reverse<usize>,
    is_lossless: bool,
    has_a_copy_name: bool,
    modified_ns: i64,
    id: Id,
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl File {
    pub fn new(id: Id, record: Record, summary: Option<Arc<Summary>>, options: &DuplicateOptions) -> File {
        let path = record.key.to_path();
        let stem = stem(&path);
        let number = stem.strip_suffix(')').and_then(|stem| stem.rsplit_once('(')).map(|(_, number)| number);
        // A year in brackets is no copy's number.
        let is_numbered = number.is_some_and(|number| number.parse::<u8>().is_ok());
        File {
            id,
            summary,
            preference: options.preferred.iter().take_while(|prefix| !prefix.covers(&record.key)).count(),
            in_library: record.file.is_some() && library(&path).is_some(),
            has_a_copy_name: is_numbered
                || stem.split(|c: char| !c.is_alphabetic()).any(|word| COPY_WORDS.contains(&word)),
            record,
        }
    }

    pub fn digest(&self) -> Option<[u8; 16]> {
        self.record.file.map(|file| file.digest).or_else(|| self.summary.as_ref()?.digest)
    }

    pub fn size(&self) -> (u32, u32) {
        self.summary.as_ref().map_or((self.record.width, self.record.height), |summary| summary.size)
    }

    pub fn has_capture_data(&self) -> bool {
        self.summary.as_ref().is_some_and(|summary| summary.contents.has_capture_data())
    }

    /// What can be said for it without a look at the others.
    pub fn merit(&self) -> Merit {
        let contents = self.summary.as_ref().map(|summary| &summary.contents);
        Merit {
            preference: self.preference,
            in_library: self.in_library,
            pixels: Reverse(u64::from(self.size().0) * u64::from(self.size().1)),
            capture_data: Reverse(self.has_capture_data()),
            facts: Reverse(contents.map_or(0, |contents| contents.facts())),
            is_lossless: contents.is_some_and(|contents| contents.coding == Coding::Lossless),
            has_a_copy_name: self.has_a_copy_name,
            modified_ns: self.record.file.map_or(0, |file| file.modified_ns),
            id: self.id,
        }
    }

    /// The reason that comes before any look at the pictures, if there is one.
    pub fn standing_reason(&self, other: &File) -> Option<&'static str> {
        let reasons = [
            (self.preference < other.preference, "it is in a preferred folder"),
            (
                self.preference == other.preference && !self.in_library && other.in_library,
                "it is outside a program's library",
            ),
        ];
        first(&reasons)
    }

    /// The first way in which its merit is better.
    pub fn merit_reason(&self, other: &File) -> &'static str {
        let (own, other) = (self.merit(), other.merit());
        let reasons = [
            (own.pixels < other.pixels, "it has the most detail"),
            (own.capture_data < other.capture_data, "it has the capture data"),
            (own.facts < other.facts, "it holds the most besides its picture"),
            (!own.is_lossless && other.is_lossless, "a lossy file comes before its lossless copy"),
            (!own.has_a_copy_name && other.has_a_copy_name, "it has the plain name"),
            (own.modified_ns < other.modified_ns, "it is the older file"),
        ];
        first(&reasons).unwrap_or("nothing sets it apart, and its name comes first")
    }

    /// What shows that `other` was made from this one, given how this one is related to it.
    pub fn source_reason(&self, other: &File, relation: &Relation) -> Option<&'static str> {
        let resolution = 1.0 / relation.scale([self.size(), other.size()]);
        let is_as_near_the_camera = self.has_capture_data() || !other.has_capture_data();
        let is_sharp = resolution >= ENOUGH_RESOLUTION && is_as_near_the_camera;
        let shows_more = relation.pose.reversed().part().is_some() && relation.pose.part().is_none();
        let is_framed = relation.framed[1] && relation.pose.part().is_some();
        let [is_transparent, is_other_transparent] =
            [self, other].map(|file| file.summary.as_ref().is_some_and(|summary| summary.is_transparent));
        // Flattening a cut-out looks like any of the edits below.
        if is_transparent != is_other_transparent && !is_framed {
            return (is_transparent && is_sharp).then_some("it has the transparency");
        }
        let reasons = [
            (
                is_framed && is_as_near_the_camera && resolution >= ENOUGH_OUTSIDE_A_FRAME,
                "it is the picture without surroundings",
            ),
            (is_sharp && relation.changes.grey[1], "it is in colour"),
            (is_sharp && shows_more && !relation.framed[0], "it shows the most"),
            (is_sharp && relation.changes.marked[1], "it has no added mark"),
        ];
        first(&reasons)
    }
}

fn first(reasons: &[(bool, &'static str)]) -> Option<&'static str> {
    reasons.iter().find(|reason| reason.0).map(|reason| reason.1)
}

/// Sorts files with equal bytes: preferred, with a sidecar, with the plain name, older.
pub(super) fn rank_equal_files(files: &mut [File], sidecars: &Sidecars) {
    let stems: HashSet<_> = files.iter().map(|file| stem(&file.record.key.to_path())).collect();
    for file in files.iter_mut() {
        let stem = stem(&file.record.key.to_path());
        // As `a 2` or `a-1` beside `a`.
        file.has_a_copy_name |=
            stem.match_indices([' ', '-', '_', '.', '~']).any(|(end, _)| stems.contains(&stem[..end]));
    }
    files.sort_by_cached_key(|file| {
        (file.preference, file.in_library, !has_sidecar(file, sidecars), file.merit())
    });
}

fn has_sidecar(file: &File, sidecars: &Sidecars) -> bool {
    file.record.file.is_some() && !sidecars.of(&file.record.key.to_path()).is_ok_and(|found| found.is_empty())
}

/// Why the first of two equal files was ranked above the second.
pub(super) fn equal_file_reason(mut files: [File; 2], sidecars: &Sidecars) -> &'static str {
    rank_equal_files(&mut files, sidecars);
    let [own, other] = &files;
    let sidecar = (has_sidecar(own, sidecars) && !has_sidecar(other, sidecars)).then_some("it has a sidecar");
    own.standing_reason(other).or(sidecar).unwrap_or_else(|| own.merit_reason(other))
}
