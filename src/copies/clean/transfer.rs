//! Moves files without replacing any. At every moment, each is whole under at least one of its two names.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File, FileTimes};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::Verdict;
use super::check::are_two_entries;
use super::disk::{Digest, digest, folder_of, sync_folder};
use super::system::{copy_permissions, rename_new};
use crate::store::system::sync_file;

pub(super) struct Transfer {
    pub from: PathBuf,
    pub to: PathBuf,
    pub digest: Digest,
}

/// Moves each file that passes `confirm`, which is asked just before it leaves its place.
pub(super) fn move_all(transfers: &[Transfer], confirm: impl Fn(usize) -> Verdict) -> Vec<Verdict> {
    let failed = |cause: io::Error| format!("it cannot be moved: {cause}");
    let (mut verdicts, mut crossing, mut changed) = (Vec::new(), Vec::new(), BTreeSet::new());
    for (position, Transfer { from, to, .. }) in transfers.iter().enumerate() {
        verdicts.push(confirm(position).and_then(|()| {
            changed.extend(create_folder(folder_of(to)).map_err(failed)?);
            match rename_new(from, to) {
                Err(cause) if cause.kind() == ErrorKind::CrossesDevices => crossing.push(position),
                renamed => renamed.map_err(failed)?,
            }
            Ok(())
        }));
    }
    // In parallel, so that the file system can join the syncs.
    let copied: Vec<_> = crossing.par_iter().map(|&position| transfers[position].copy()).collect();
    let synced: HashMap<_, _> = changed.into_iter().map(|folder| (folder, sync_folder(folder))).collect();
    for (position, copied) in crossing.into_iter().zip(copied) {
        let Transfer { from, to, .. } = &transfers[position];
        verdicts[position] = copied.map_err(failed).and_then(|()| {
            let unsynced = to.ancestors().find_map(|folder| synced.get(folder)?.as_ref().err());
            let removed = match unsynced {
                Some(cause) => Err(format!("its new folder cannot be synced: {cause}")),
                None => confirm(position).and_then(|()| fs::remove_file(from).map_err(failed)),
            };
            if removed.is_err() && from.is_file() {
                _ = fs::remove_file(to);
            }
            removed
        });
    }
    verdicts
}

/// Creates a folder, and lists those that must be synced for a new file in it to last.
pub(super) fn create_folder(folder: &Path) -> io::Result<Vec<&Path>> {
    let missing = folder.ancestors().take_while(|folder| !folder.exists()).count();
    if missing > 0 {
        fs::create_dir_all(folder)?;
    }
    Ok(folder.ancestors().take(missing + 1).collect())
}

impl Transfer {
    /// Where the copy is written. The name is fixed, so that one which a kill leaves can be found.
    fn partial(&self) -> PathBuf {
        let hash = xxh3_64(self.from.as_os_str().as_encoded_bytes());
        self.to.with_file_name(format!(".quipdb-partial-{hash:016x}"))
    }

    fn copy(&self) -> io::Result<()> {
        let partial = self.partial();
        let write = || {
            let (mut source, mut copy) = (File::open(&self.from)?, File::create_new(&partial)?);
            let metadata = source.metadata()?;
            copy_permissions(&metadata, &copy);
            io::copy(&mut source, &mut copy)?;
            copy.set_times(FileTimes::new().set_modified(metadata.modified()?))?;
            sync_file(&copy)?;
            if digest(&partial)? != self.digest {
                return Err(io::Error::other("what was copied differs from it"));
            }
            rename_new(&partial, &self.to)
        };
        self.remove_partial();
        write().inspect_err(|_| self.remove_partial())
    }

    pub fn remove_partial(&self) {
        _ = fs::remove_file(self.partial());
    }

    /// Ends a move that a kill left with the file under both names, by taking away `from`.
    /// Equal bytes and equal times tell that from a file which someone has put there.
    pub fn complete(&self) {
        let modified = |path| fs::symlink_metadata(path).ok().filter(|file| file.is_file())?.modified().ok();
        let has_content = |path| digest(path).is_ok_and(|found| found == self.digest);
        let Transfer { from, to, .. } = self;
        if modified(from).is_some_and(|time| Some(time) == modified(to))
            && are_two_entries(from, to)
            && has_content(from)
            && has_content(to)
            && sync_folder(folder_of(to)).is_ok()
        {
            _ = fs::remove_file(from);
        }
    }
}
