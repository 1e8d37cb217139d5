//! What is in some folders now, for those who only read.

use std::path::{Path, PathBuf};

use super::AddOptions;
use super::diff::diff;
use super::reading::{digest, sniff};
use super::reporter::Reporter;
use super::rules::Rules;
use super::walk::{Listing, Start, walk};
use crate::database::Snapshot;
use crate::describe::Kind;
use crate::error::Result;
use crate::model::{Key, Prefix};
use crate::paths::as_path;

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

/// Prefixes that cover just the records of the files that are in these folders now and have not
/// changed, and that are under one of `within`, if any are given. There is always at least one,
/// since a search with none looks at everything.
///
/// It walks the folders, and follows no link out of them. It opens only the files that have their
/// recorded length but another stamp, to compare their content.
///
/// # Errors
/// As [`Database::add`](crate::Database::add) before any change, and [`Error::Damaged`](crate::Error::Damaged).
pub fn present(
    snapshot: &Snapshot,
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
    within: &[Prefix],
    options: &AddOptions,
) -> Result<Vec<Prefix>> {
    let listing = diffed(snapshot, paths, options)?;
    let mut prefixes = Vec::new();
    for place in &listing.places {
        let whole = Prefix::path(place.as_path())?;
        let (mut wanted, mut unwanted) = (Vec::new(), Vec::new());
        for record in snapshot.list(Some(&whole)) {
            let record = record?;
            let is_wanted = listing.file(&record.key).is_some_and(|file| file.is_current)
                && (within.is_empty() || within.iter().any(|prefix| prefix.covers(&record.key)));
            if is_wanted { &mut wanted } else { &mut unwanted }.push(record.key);
        }
        if unwanted.is_empty() {
            prefixes.push(whole);
            continue;
        }
        cover(&wanted, whole.parts().1.len(), &unwanted, &mut prefixes)?;
    }
    Ok(at_least_one(prefixes))
}

/// As [`present`], for the keys that no exclude of `options` matches, at their own
/// name or at any folder above. It looks at no file.
///
/// # Errors
/// [`Error::Invalid`](crate::Error::Invalid) for a malformed glob, and
/// [`Error::Damaged`](crate::Error::Damaged).
pub fn not_excluded(snapshot: &Snapshot, within: &[Prefix], options: &AddOptions) -> Result<Vec<Prefix>> {
    let (rules, mut wanted, mut unwanted) = (Rules::new(options, None)?, Vec::new(), Vec::new());
    for record in snapshot.list(None) {
        let key = record?.key;
        let is_within = within.is_empty() || within.iter().any(|prefix| prefix.covers(&key));
        if is_within && !rules.excludes(as_path(&key)) { &mut wanted } else { &mut unwanted }.push(key);
    }
    let mut prefixes = Vec::new();
    cover(&wanted, 1, &unwanted, &mut prefixes)?;
    Ok(at_least_one(prefixes))
}

/// The files in these folders, each known to be current or not.
fn diffed(
    snapshot: &Snapshot,
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
    options: &AddOptions,
) -> Result<Listing> {
    let mut listing = list(paths, &options.clone().confined(true), Some(snapshot.path()))?;
    diff(&mut listing, snapshot)?;
    for file in listing.files.iter_mut().filter(|file| !file.is_current) {
        let recorded =
            file.recorded.filter(|recorded| recorded.bytes == file.stamp.bytes && recorded.bytes > 0);
        file.is_current = recorded
            .is_some_and(|recorded| digest(as_path(&file.key)).is_ok_and(|now| now == recorded.digest));
    }
    Ok(listing)
}

fn at_least_one(prefixes: Vec<Prefix>) -> Vec<Prefix> {
    if prefixes.is_empty() { vec![Prefix::nothing()] } else { prefixes }
}

/// Adds prefixes, of at least `least` bytes, that cover the `wanted` keys and no `unwanted` one. Both ascend.
fn cover(wanted: &[Key], least: usize, unwanted: &[Key], prefixes: &mut Vec<Prefix>) -> Result<()> {
    for key in wanted {
        if prefixes.last().is_none_or(|last| !last.covers(key)) {
            prefixes.push(shortest_prefix(key, least, unwanted)?);
        }
    }
    Ok(())
}

/// The shortest start of `key`, of at least `least` bytes, that covers none of the ascending `unwanted`.
/// One stale record among a million thus costs a search a few dozen prefixes.
fn shortest_prefix(key: &Key, least: usize, unwanted: &[Key]) -> Result<Prefix> {
    let after = unwanted.partition_point(|other| other < key);
    let neighbours = unwanted[after.saturating_sub(1)..].iter().take(2);
    let shared =
        |other: &Key| key.as_bytes().iter().zip(other.as_bytes()).take_while(|(a, b)| a == b).count();
    let len = neighbours.map(|other| shared(other) + 1).fold(least, usize::max);
    key.as_bytes().get(..len).map_or_else(|| Ok(Prefix::only(key)), Prefix::bytes)
}
