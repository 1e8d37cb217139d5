//! What is in some folders now, for those who only read.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::AddOptions;
use super::diff::diff;
use super::reading::{digest, sniff};
use super::reporter::Reporter;
use super::rules::Rules;
use super::walk::{Listing, Start, walk};
use crate::database::Snapshot;
use crate::describe::Kind;
use crate::error::Result;
use crate::filter::Filter;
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

/// The records of the files that are in these folders now and have not changed.
///
/// It walks the folders, and follows no link out of them. It opens only the files that have their
/// recorded length but another stamp, to compare their content.
///
/// # Errors
/// As [`Database::add`](crate::Database::add) before any change, and [`Error::Damaged`](crate::Error::Damaged).
pub fn present(
    snapshot: &Snapshot,
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
    options: &AddOptions,
) -> Result<Filter> {
    let listing = diffed(snapshot, paths, options)?;
    let places =
        listing.places.iter().map(|place| Prefix::path(place.as_path())).collect::<Result<Vec<_>>>()?;
    without(snapshot, Filter::under(places), |key| !listing.file(key).is_some_and(|file| file.is_current))
}

/// The keys that no exclude of `options` matches, at their own name or at any folder above. It looks at no file.
///
/// # Errors
/// [`Error::Invalid`](crate::Error::Invalid) for a malformed glob, and
/// [`Error::Damaged`](crate::Error::Damaged).
pub fn not_excluded(snapshot: &Snapshot, options: &AddOptions) -> Result<Filter> {
    let rules = Rules::new(options, None)?;
    without(snapshot, Filter::all(), |key| rules.excludes(as_path(key)))
}

/// Names the keys to leave out, since they are the fewer, and a server should show those that come later.
fn without(snapshot: &Snapshot, all: Filter, is_unwanted: impl Fn(&Key) -> bool) -> Result<Filter> {
    let keys = snapshot.list_where(&all, &[])?.map_ok(|record| record.key);
    let unwanted = keys.filter_ok(is_unwanted).collect::<Result<Vec<_>>>()?;
    Ok(if unwanted.is_empty() { all } else { all.and(Filter::except(unwanted)) })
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
