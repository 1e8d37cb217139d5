//! Whether a file may go. Whatever cannot be shown counts against it.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::Verdict;
use super::disk::{Digest, digest, folder_of};
use super::plan::{CleanPlan, PlannedFile};
use super::surroundings::{Sidecars, library};
use crate::copies::distinct::Distinct;
use crate::model::{FileStamp, Key};
use crate::paths::{Status, canonicalize};

/// A name in a folder. A bind mount gives it a second path, and a hard link is another one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct DirectoryEntry {
    folder: (u64, u64),
    name: OsString,
}

impl DirectoryEntry {
    fn of(path: &Path) -> io::Result<DirectoryEntry> {
        let folder = FileStamp::at(folder_of(path))?.identity();
        Ok(DirectoryEntry { folder, name: path.file_name().unwrap_or_default().into() })
    }
}

/// Whether two paths surely end in different directory entries.
pub(super) fn are_two_entries(a: &Path, b: &Path) -> bool {
    matches!((DirectoryEntry::of(a), DirectoryEntry::of(b)), (Ok(a), Ok(b)) if a != b)
}

/// A file as it was when it was found to have the planned content.
#[derive(Clone, Debug)]
struct Verified {
    path: PathBuf,
    entry: DirectoryEntry,
    stamp: FileStamp,
    has_hard_links: bool,
}

impl Verified {
    fn is_unchanged(&self) -> bool {
        Status::of_entry(&self.path).is_ok_and(|Status { stamp: now, .. }| {
            // Moving one name of a file sets the change time of them all.
            let changed_ns = if self.has_hard_links { self.stamp.changed_ns } else { now.changed_ns };
            self.stamp.is_unchanged(&FileStamp { changed_ns, ..now })
        })
    }
}

/// A copy that has passed the checks, and its keeper.
#[derive(Debug)]
pub(crate) struct Spare {
    copy: Verified,
    keeper: Verified,
}

impl Spare {
    pub fn stamp(&self) -> FileStamp {
        self.copy.stamp
    }

    /// The last look before the move, since the rest of a batch was read in between.
    pub fn confirm(&self) -> Verdict {
        ensure(self.copy.is_unchanged(), || "it changed during the run".into())?;
        ensure(self.keeper.is_unchanged(), || "its keeper changed during the run".into())
    }
}

/// What is read once for a group.
#[derive(Default)]
struct Keeper {
    file: OnceLock<Verdict<Verified>>,
    sidecars: OnceLock<Verdict<BTreeMap<String, u128>>>,
}

pub(crate) struct Checker<'a> {
    plan: &'a CleanPlan,
    distinct: &'a Distinct,
    keepers: Vec<Keeper>,
    /// No keeper of any group moves, so no cycle or chain of groups can empty one.
    kept: HashSet<DirectoryEntry>,
    sidecars: Sidecars,
}

impl<'a> Checker<'a> {
    pub fn new(plan: &'a CleanPlan, distinct: &'a Distinct) -> Checker<'a> {
        let entry = |key: &Key| DirectoryEntry::of(&canonicalize(&key.to_path()).ok()?).ok();
        let kept = plan.groups.iter().filter_map(|group| entry(&group.keeper.key)).collect();
        let keepers = plan.groups.iter().map(|_| Keeper::default()).collect();
        Checker { plan, distinct, keepers, kept, sidecars: Sidecars::default() }
    }

    /// Reads a copy of the plan's group at this position, and its keeper if this is the first.
    pub fn check(&self, group: usize, planned: &PlannedFile) -> Verdict<Spare> {
        let (planned_keeper, once) = (&self.plan.groups[group].keeper, &self.keepers[group]);
        if let Some(library) = library(&planned.key.to_path()) {
            return Err(format!("it is inside a program's own library, {}", Key::from(library)));
        }
        let of_keeper = |why| format!("its keeper {} cannot be relied on: {why}", planned_keeper.key);
        let keeper = once.file.get_or_init(|| self.verify(planned_keeper)).clone().map_err(of_keeper)?;
        let copy = self.verify(planned)?;

        let identity = |file: &Verified| (file.stamp.device, file.stamp.inode);
        let is_one_file =
            copy.entry == keeper.entry || identity(&copy) == identity(&keeper) && !copy.has_hard_links;
        ensure(!is_one_file, || "it is the keeper itself".into())?;
        ensure(!self.kept.contains(&copy.entry), || "another group of the plan keeps it".into())?;
        let (copy_digest, keeper_digest) = (copy.stamp.digest, keeper.stamp.digest);
        let is_marked = self.distinct.contains(copy_digest, keeper_digest)
            || self.plan.groups[group].not_copies.iter().any(|other| other.key == planned.key);
        ensure(!is_marked, || format!("it is marked as not a copy of {}", planned_keeper.key))?;

        let sidecars =
            |path| self.sidecars.of(path).map_err(|cause| format!("its sidecars cannot be read: {cause}"));
        for (kind, hash) in sidecars(&copy.path)? {
            let kept = once.sidecars.get_or_init(|| sidecars(&keeper.path));
            let is_kept =
                kept.as_ref().map_err(|why| of_keeper(why.clone()))?.values().any(|kept| *kept == hash);
            ensure(is_kept, || format!("its keeper has no sidecar equal to its own ({kind})"))?;
        }
        Ok(Spare { copy, keeper })
    }

    fn verify(&self, planned: &PlannedFile) -> Verdict<Verified> {
        let wanted: Digest = planned.digest.ok_or("the plan gives no digest for it")?;
        let (path, unreadable) = (planned.key.to_path(), |cause| format!("it cannot be read: {cause}"));
        let is_resolved = canonicalize(&path).map_err(unreadable)? == path;
        ensure(is_resolved, || "its path is relative, or passes through a symbolic link".into())?;
        // A drive that ignores case may give each spelling an inode number of its own.
        for step in path.ancestors() {
            let is_listed = match self.sidecars.is_listed(step) {
                Err(cause) if cause.kind() == ErrorKind::PermissionDenied && step != path => true,
                listed => listed.map_err(unreadable)?,
            };
            ensure(is_listed, || format!("the drive now spells {} differently", Key::from(step)))?;
        }
        // The stamp comes first, so that a write during the read shows in `confirm`.
        let status = Status::of_entry(&path).map_err(unreadable)?;
        let has_content = digest(&path).map_err(unreadable)? == wanted;
        ensure(has_content, || "it does not have the plan's digest; make a new plan".into())?;
        Ok(Verified {
            entry: DirectoryEntry::of(&path).map_err(unreadable)?,
            stamp: FileStamp { digest: wanted, ..status.stamp },
            has_hard_links: status.links > 1,
            path,
        })
    }
}

pub(crate) fn ensure(holds: bool, why: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(why()) }
}
