//! One writer's access to a database's folder.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Duty, FileSystem, Folder, Held, Manifest, NewFile, locks};
use crate::error::{Error, Result};
use crate::model::FileStamp;
use crate::paths::Status;

const RESERVED: &str = "reserved";

#[derive(Debug)]
pub(crate) struct Disk {
    pub folder: Folder,
    fs: Arc<dyn FileSystem>,
    timeout: Duration,
    /// The files that the locks are on, and what tells each from one that has taken its name. While it
    /// is open, no other gets its inode.
    pinned: Vec<(PathBuf, (u64, u64), File)>,
    /// No job of this writer has had this number or a higher one.
    next_job_number: AtomicU64,
    /// After a failed sync the system may have dropped the data and will not say so twice.
    failure: OnceLock<String>,
    /// What could not be deleted yet. Windows may refuse while any process has a file mapped.
    undeleted: Mutex<Vec<PathBuf>>,
}

impl Disk {
    /// Creates the folder and its lock files if need be. It takes no lock.
    pub fn open(folder: Folder, fs: Arc<dyn FileSystem>, timeout: Duration) -> Result<Disk> {
        let missing: Vec<_> = folder.path().ancestors().take_while(|path| !path.exists()).collect();
        let sync_name = |path: &Path| path.parent().map_or(Ok(()), |parent| fs.sync(parent));
        for &path in missing.iter().rev() {
            ensure_dir(&*fs, path).and_then(|()| sync_name(path)).map_err(Error::at(path))?;
        }
        // Whoever made an empty folder may not have synced its name. Its parent can be closed to us,
        // or read-only.
        if missing.is_empty() && !folder.manifest().exists() {
            let ours = |cause: &io::Error| {
                !matches!(cause.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput)
            };
            sync_name(folder.path())
                .err()
                .filter(ours)
                .map_or(Ok(()), Err)
                .map_err(Error::at(folder.path()))?;
        }
        let pin = |duty: Duty| {
            let path = duty.path(&folder);
            let file = locks::open(&path)?;
            let identity = Status::of(&file).map_err(Error::at(&path))?.stamp.identity();
            Ok::<_, Error>((path, identity, file))
        };
        let mut pinned = vec![pin(Duty::Commit)?];
        ensure_dir(&*fs, &folder.locks()).map_err(Error::at(&folder.locks()))?;
        pinned.push(pin(Duty::Maintain)?);
        let (next_job_number, failure, undeleted) = Default::default();
        Ok(Disk { folder, fs, timeout, pinned, next_job_number, failure, undeleted })
    }

    /// Waits for a duty until the time-out has passed, counted from `start` if there is one.
    pub fn lock(
        &self,
        duty: Duty,
        start: impl Into<Option<Instant>>,
        proceed: &dyn Fn() -> Result<()>,
    ) -> Result<Held> {
        let held =
            self.lock_by(duty, start.into().and_then(|start| start.checked_add(self.timeout)), proceed)?;
        held.ok_or_else(|| Error::Locked(self.folder.path().to_owned()))
    }

    pub fn try_lock(&self, duty: Duty) -> Result<Option<Held>> {
        self.lock_by(duty, Some(Instant::now()), &|| Ok(()))
    }

    fn lock_by(
        &self,
        duty: Duty,
        deadline: Option<Instant>,
        proceed: &dyn Fn() -> Result<()>,
    ) -> Result<Option<Held>> {
        self.check_lock()?;
        let held = duty.lock(&self.folder, deadline, proceed);
        self.check_lock().and(held)
    }

    pub fn is_awaited(&self, duty: Duty) -> Result<bool> {
        self.check_lock().and_then(|()| duty.is_awaited(&self.folder))
    }

    /// The files that `manifest` does not name. Some may be a running commit's or job's.
    pub fn strays(&self, manifest: &Manifest) -> Result<Vec<(u64, PathBuf)>> {
        let mut files = self.folder.numbered_files()?;
        files.retain(|(number, _)| !manifest.names(*number));
        Ok(files)
    }

    /// Deletes the strays of the latest manifest. The caller has both the turn and the duty to maintain.
    pub fn sweep(&self, manifest: &Manifest) -> Result<()> {
        let strays = self.strays(manifest)?;
        if !strays.is_empty() {
            // The last writer may have been killed before it synced the manifest's rename.
            self.sync(self.folder.path())?;
        }
        for (number, path) in strays {
            self.next_job_number.fetch_max(number + 1, Ordering::Relaxed);
            self.remove(&path);
        }
        Ok(())
    }

    /// Tells every writer that a job is reading the segments of the commits up to this one.
    pub fn reserve(&self, commit: u64) -> Result<()> {
        let path = self.folder.locks().join(RESERVED);
        self.create(&path)?.write_all(&commit.to_le_bytes()).map_err(Error::at(&path))
    }

    /// What the last job gave to [`Disk::reserve`].
    pub fn reserved(&self) -> u64 {
        let bytes = fs::read(self.folder.locks().join(RESERVED)).unwrap_or_default();
        bytes.try_into().map_or(0, u64::from_le_bytes)
    }

    /// Fails once a commit or any sync has failed.
    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |cause| Err(Error::MustReopen(cause.clone())))
    }

    /// As [`Disk::check`], and fails for good if the locks are no longer those in the folder. The
    /// paths may then lead into another database, so this comes before each change to a name.
    pub fn check_lock(&self) -> Result<()> {
        self.check()?;
        self.or_poison(self.lost_lock().map_or(Ok(()), Err))
    }

    /// Why the locks are no longer those in the folder, if they are not.
    pub fn lost_lock(&self) -> Option<Error> {
        self.pinned.iter().find_map(|(path, identity, _)| {
            let cause = match FileStamp::at(path) {
                Ok(now) if now.identity() == *identity => return None,
                Err(cause) if !matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                    cause
                }
                _ => io::Error::other(
                    "it or its folder was deleted, moved or replaced under this writer, which has stopped; \
                     start it again",
                ),
            };
            Some(Error::at(path)(cause))
        })
    }

    /// Passes a result on, and refuses all later writes if it is an error.
    pub fn or_poison<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| drop(self.failure.set(error.to_string())))
    }

    /// A number for a file of the one job that runs, which started from `base`.
    pub fn take_job_number(&self, base: &Manifest) -> u64 {
        let number = self.next_job_number.load(Ordering::Relaxed).max(base.next_number) | 1;
        self.next_job_number.store(number + 1, Ordering::Relaxed);
        number
    }

    pub(super) fn create(&self, path: &Path) -> Result<Box<dyn NewFile>> {
        self.check_lock()?;
        self.fs.create(path).map_err(Error::at(path))
    }

    pub fn create_dir(&self, path: &Path) -> Result<()> {
        self.check_lock()?;
        ensure_dir(&*self.fs, path).map_err(Error::at(path))
    }

    pub(super) fn sync_file(&self, file: &mut dyn NewFile, path: &Path) -> Result<()> {
        self.or_poison(file.sync().map_err(Error::at(path)))
    }

    pub fn sync(&self, path: &Path) -> Result<()> {
        self.or_poison(self.fs.sync(path).map_err(Error::at(path)))
    }

    /// Syncs something that the caller throws away if this fails, so that the writer can go on.
    pub fn sync_expendable(&self, path: &Path) -> Result<()> {
        self.fs.sync(path).map_err(Error::at(path))
    }

    /// Writes a sealed manifest beside the current one. Every file that it names must be durable already.
    pub fn stage(&self, manifest: &Manifest) -> Result<()> {
        let path = self.folder.new_manifest();
        let mut file = self.create(&path)?;
        file.write_all(&manifest.bytes).map_err(Error::at(&path))?;
        self.sync_file(&mut *file, &path)
    }

    /// The commit point, which is durable after [`Disk::confirm`].
    pub fn switch(&self) -> Result<()> {
        let path = self.folder.manifest();
        self.check_lock()?;
        self.or_poison(self.fs.rename(&self.folder.new_manifest(), &path).map_err(Error::at(&path)))
    }

    /// Makes the manifest's last rename durable, whoever made it.
    pub fn confirm(&self) -> Result<()> {
        self.sync(self.folder.path())?;
        // Whoever took over during the sync may have read the manifest before this one.
        self.check_lock()
    }

    /// Deletes the files of a number that no manifest has named. After a failure it is unknown which
    /// manifest the disk holds, so they are left for the next sweep.
    pub fn discard(&self, number: u64) {
        self.folder
            .paths_of(number)
            .iter()
            .filter(|path| path.exists())
            .for_each(|path| _ = self.remove(path));
    }

    /// Deletes the files of a number that the manifest has dropped, and whatever such files could not be
    /// deleted before. No writer uses those names again, so that is safe at any time.
    pub fn retire(&self, numbers: impl Iterator<Item = u64>) {
        let mut paths = std::mem::take(&mut *self.undeleted.lock());
        paths.extend(numbers.flat_map(|number| self.folder.paths_of(number)));
        paths.retain(|path| path.exists() && !self.remove(path));
        self.undeleted.lock().append(&mut paths);
    }

    /// Returns whether it is gone. A file that stays only takes space.
    pub fn remove(&self, path: &Path) -> bool {
        let failed = |cause: &io::Error| tracing::debug!(?path, %cause, "could not delete an unused file");
        self.check_lock().is_ok() && self.fs.remove(path).inspect_err(failed).is_ok()
    }
}

fn ensure_dir(fs: &dyn FileSystem, path: &Path) -> io::Result<()> {
    match if path.is_dir() { Ok(()) } else { fs.create_dir(path) } {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(()),
        outcome => outcome,
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.retire(std::iter::empty());
    }
}
