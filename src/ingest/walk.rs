//! Lists the regular files under some paths, each once and under its resolved path.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::reporter::Reporter;
use super::rules::Rules;
use crate::describe::workers;
use crate::error::{Error, Result, require};
use crate::model::Phase;
use crate::model::Problem;
use crate::model::{FileStamp, Key};
use crate::paths::{Spellings, Status, as_path, canonicalize};

/// How many files a worker stamps at a time.
const STAMP_BATCH: usize = 512;

/// A resolved path to walk from.
#[derive(Clone, Debug)]
pub(super) struct Start {
    pub path: PathBuf,
    /// The folder that the excludes are relative to.
    pub root: PathBuf,
    /// Whether the caller named it, and so expects to hear if it is not a picture.
    pub named: bool,
}

impl Start {
    pub fn root(path: PathBuf) -> Start {
        Start { root: path.clone(), path, named: false }
    }

    /// The caller's paths, which must exist.
    pub fn named(paths: impl IntoIterator<Item = impl AsRef<Path>>, rules: &Rules) -> Result<Vec<Start>> {
        let (mut starts, mut spellings) = (Vec::new(), Spellings::default());
        for typed in paths {
            let typed = typed.as_ref();
            require!(!typed.as_os_str().is_empty(), "a path is empty");
            let path = spellings.listed(&canonicalize(typed).map_err(Error::at(typed))?);
            if !(rules.skip_named(typed, &path) && path.is_file()) {
                starts.push(Start { named: true, ..Start::root(path) });
            }
        }
        Ok(starts)
    }
}

/// A regular file.
#[derive(Clone, Debug)]
pub(super) struct Found {
    pub key: Key,
    /// Without a digest.
    pub stamp: FileStamp,
    pub named: bool,
    /// The stamp in its record, once a diff has looked. A record without one has the default.
    pub recorded: Option<FileStamp>,
    /// Whether that diff found that its record describes it as it is.
    pub is_current: bool,
}

#[derive(Debug, Default)]
pub(super) struct Listing {
    /// In key order.
    pub files: Vec<Found>,
    /// The starts and the targets of links, but for those that lie inside another, in path order.
    pub places: Vec<PathBuf>,
}

/// Links are followed by making their targets further starts, so every path met is already resolved.
pub(super) fn walk(starts: Vec<Start>, rules: &Rules, reporter: &mut Reporter) -> Result<Listing> {
    walk_entering(starts, rules, reporter, |_| Ok(()))
}

/// As [`walk`], and calls `enter` with each folder before its entries are read.
pub(super) fn walk_entering(
    mut starts: Vec<Start>,
    rules: &Rules,
    reporter: &mut Reporter,
    mut enter: impl FnMut(&Path) -> Result<()>,
) -> Result<Listing> {
    let _span = tracing::debug_span!("walk", starts = starts.len()).entered();
    let (mut listing, mut visited) = (Listing::default(), HashSet::new());
    let bounds: Option<HashSet<_>> =
        reporter.options.confined.then(|| starts.iter().map(|start| start.root.clone()).collect());
    let is_outside =
        |path: &Path| bounds.as_ref().is_some_and(|bounds| !path.ancestors().any(|up| bounds.contains(up)));
    let (mut spellings, mut outside) = (Spellings::default(), Vec::new());
    while let Some(Start { path: start, root, named }) = starts.pop() {
        let mut entries = WalkDir::new(&start).follow_root_links(false).into_iter();
        while let Some(entry) = entries.next() {
            if listing.files.len() % 64 == 0 {
                reporter.pulse(Phase::Scanning.at(listing.files.len(), None))?;
            }
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    if let Some(cause) = error.io_error().filter(|cause| !is_not_found(cause.kind())) {
                        reporter.skipped(error.path().unwrap_or(&start), cause)?;
                    }
                    continue;
                }
            };
            let (kind, is_start) = (entry.file_type(), entry.depth() == 0);
            let skip = !is_start && rules.skip(entry.path(), &root);
            if kind.is_dir() {
                if skip || !visited.insert(entry.path().to_owned()) {
                    entries.skip_current_dir();
                } else {
                    enter(entry.path())?;
                }
            } else if skip {
            } else if kind.is_file() {
                let (key, named) = (entry.into_path().into(), named && is_start);
                listing.files.push(Found {
                    key,
                    stamp: FileStamp::default(),
                    named,
                    recorded: None,
                    is_current: false,
                });
            } else if kind.is_symlink() {
                match follow(entry.path(), reporter)?.map(|target| spellings.listed(&target)) {
                    Some(target) if is_outside(&target) => outside.push(target),
                    target => starts.extend(target.map(Start::root)),
                }
            } else if named && is_start {
                reporter.skipped(entry.path(), "it is not a regular file")?;
            }
        }
        listing.places.push(start);
    }
    if let Some(target) = outside.iter().min() {
        reporter.problem(Problem::LinksOut { links: outside.len(), target: target.as_path().into() })?;
    }
    listing.places.sort_unstable();
    listing.places.dedup_by(|later, outer| later.starts_with(outer));
    listing.files.sort_unstable_by(|a, b| a.key.cmp(&b.key).then(b.named.cmp(&a.named)));
    listing.files.dedup_by(|later, first| later.key == first.key);
    stamp(&mut listing.files, reporter)?;
    Ok(listing)
}

/// Whether an error says that nothing is at the path.
pub(super) fn is_not_found(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn follow(link: &Path, reporter: &Reporter) -> Result<Option<PathBuf>> {
    match canonicalize(link) {
        // Following a link to a folder above it would take in all that lies beside the root.
        Ok(target) if link.starts_with(&target) => reporter.skipped(link, "the link leads round a loop")?,
        Ok(target) => return Ok(Some(target)),
        Err(cause) if is_not_found(cause.kind()) => reporter.skipped(link, "the link leads nowhere")?,
        Err(cause) => reporter.skipped(link, cause)?,
    }
    Ok(None)
}

/// Fills in the stamps, and drops the files that have none.
fn stamp(files: &mut Vec<Found>, reporter: &mut Reporter) -> Result<()> {
    let batches: Vec<_> = files.chunks(STAMP_BATCH).collect();
    let mut stamps: Vec<_> = batches.iter().map(|_| Vec::new()).collect();
    let stamp_of = |file: &Found| match as_path(&file.key) {
        path if path.as_os_str().is_empty() => {
            Err(io::Error::other("its path is not valid Unicode; rename it"))
        }
        path => Status::of_entry(path).map(|status| status.stamp),
    };
    workers::each(
        &batches,
        reporter.options.thread_count(),
        |batch| batch.iter().map(stamp_of).collect(),
        |done| {
            if let Some((position, batch)) = done {
                stamps[position] = batch;
            }
            reporter.pulse(Phase::Scanning.at(files.len(), None))
        },
    )?;
    let (mut stamps, mut refused) = (stamps.into_iter().flatten(), Vec::new());
    files.retain_mut(|file| {
        let stamp = stamps.next().expect("each file has been tried");
        stamp.map(|stamp| file.stamp = stamp).map_err(|cause| refused.push((file.key.clone(), cause))).is_ok()
    });
    refused.retain(|(_, cause)| !is_not_found(cause.kind()));
    refused.into_iter().try_for_each(|(key, cause)| reporter.skipped(key, cause))
}

impl Listing {
    /// Whether a path is at or below one of the places.
    pub fn covers(&self, path: &Path) -> bool {
        let after = self.places.partition_point(|place| place.as_path() <= path);
        after > 0 && path.starts_with(&self.places[after - 1])
    }

    /// The file with this key.
    pub fn file(&self, key: &Key) -> Option<&Found> {
        self.files.binary_search_by(|file| file.key.cmp(key)).ok().map(|position| &self.files[position])
    }
}
