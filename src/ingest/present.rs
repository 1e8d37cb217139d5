//! What is in some folders now, for those who only read.

use std::path::{Path, PathBuf};

use super::AddOptions;
use super::event::Reporter;

use super::reading::sniff;
use super::rules::Rules;
use super::walk::{Listing, Start, walk};
use crate::database::Snapshot;
use crate::describe::Kind;
use crate::error::Result;
use crate::model::{Key, Prefix};

/// Longer than any key, so that it covers none.
const NO_KEY: [u8; 1 << 13] = [0; _];

fn list(
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
    options: &AddOptions,
    database: Option<&Path>,
) -> Result<Listing> {
    let rules = Rules::new(options, database)?;
    walk(Start::named(paths, &rules)?, &rules, &mut Reporter::new(options))
}

/// The resolved paths, in key order, of the files that `add` would take for pictures. None is decoded.
///
/// # Errors
/// As [`Database::add`](crate::Database::add) before any change.
pub fn find_pictures(
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
    options: &AddOptions,
) -> Result<Vec<PathBuf>> {
    let files = list(paths, options, None)?.files.into_iter();
    let pictures = files.filter(|file| file.named || matches!(sniff(file), Ok(Kind::Readable)));
    Ok(pictures.map(|file| file.key.to_path()).collect())
}

impl Snapshot {
    /// Prefixes that cover just the records of the files that are in these folders now and have not
    /// changed, and that are under one of `within`, if any are given. There is always at least one,
    /// since a search with none looks at everything. It walks the folders and opens no file.
    ///
    /// # Errors
    /// As [`Database::add`](crate::Database::add) before any change, and [`Error::Damaged`](crate::Error::Damaged).
    pub fn present(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        within: &[Prefix],
        options: &AddOptions,
    ) -> Result<Vec<Prefix>> {
        let listing = list(paths, options, Some(self.path()))?;
        let mut prefixes = Vec::new();
        for place in &listing.places {
            let whole = Prefix::path(place.as_path())?;
            let (mut wanted, mut unwanted) = (Vec::new(), Vec::new());
            for record in self.list(Some(&whole)) {
                let record = record?;
                let stamps = record.file.zip(listing.file(&record.key));
                let is_wanted = stamps.is_some_and(|(recorded, file)| recorded.is_unchanged(&file.stamp))
                    && (within.is_empty() || within.iter().any(|prefix| prefix.covers(&record.key)));
                if is_wanted { &mut wanted } else { &mut unwanted }.push(record.key);
            }
            if unwanted.is_empty() {
                prefixes.push(whole);
                continue;
            }
            for key in &wanted {
                if prefixes.last().is_none_or(|last| !last.covers(key)) {
                    prefixes.push(shortest_prefix(key, whole.parts().1.len(), &unwanted)?);
                }
            }
        }
        if prefixes.is_empty() {
            prefixes.push(Prefix::bytes(&NO_KEY[..])?);
        }
        Ok(prefixes)
    }
}

/// The shortest start of `key`, of at least `least` bytes, that covers none of the ascending `unwanted`.
/// One stale record among a million thus costs a search a few dozen prefixes.
fn shortest_prefix(key: &Key, least: usize, unwanted: &[Key]) -> Result<Prefix> {
    let after = unwanted.partition_point(|other| other < key);
    let neighbours = unwanted[after.saturating_sub(1)..].iter().take(2);
    let shared =
        |other: &Key| key.as_bytes().iter().zip(other.as_bytes()).take_while(|(a, b)| a == b).count();
    let len = neighbours.map(|other| shared(other) + 1).fold(least, usize::max);
    key.as_bytes().get(..len).map_or_else(|| Prefix::path(key), Prefix::bytes)
}
