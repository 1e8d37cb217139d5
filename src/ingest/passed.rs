//! When the files that are no pictures are worth a line. Notes and films beside photos are not.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::walk::Listing;
use crate::model::Key;
use crate::model::Problem;
use crate::paths::as_path;

/// Files that people expect to be looked into.
const ARCHIVES: [&str; 13] = [
    ".7z",
    ".bz2",
    ".cbr",
    ".cbz",
    ".gz",
    ".parquet",
    ".rar",
    ".tar",
    ".tfrecord",
    ".tgz",
    ".xz",
    ".zip",
    ".zst",
];

/// `others` are the keys, in order, of the listing's files that are no pictures.
pub(super) fn not_pictures(listing: &Listing, others: &[Key]) -> Option<Problem> {
    let mut extensions: BTreeMap<String, usize> = BTreeMap::new();
    for key in others {
        let extension =
            as_path(key).extension().map(|text| format!(".{}", text.to_string_lossy().to_lowercase()));
        *extensions.entry(extension.unwrap_or_else(|| "without an extension".into())).or_default() += 1;
    }
    let holds_nothing_else = |place: &PathBuf| {
        let start = Key::from(place.join(""));
        let is_inside = |key: &Key| key.as_bytes().starts_with(start.as_bytes());
        let files = &listing.files[listing.files.partition_point(|file| file.key < start)..];
        let others = &others[others.partition_point(|key| *key < start)..];
        let count = others.partition_point(is_inside);
        count > 0 && count == files.partition_point(|file| is_inside(&file.key))
    };
    let worth_a_line = ARCHIVES.iter().any(|&archive| extensions.contains_key(archive))
        || !others.is_empty() && listing.places.iter().any(holds_nothing_else);
    worth_a_line.then_some(Problem::NotPictures(extensions))
}
