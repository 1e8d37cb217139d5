//! The seam through which every write of our own files passes, so that tests can fail it.

use std::fmt::Debug;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::{Folder, Manifest, system};
use crate::error::{Error, Result};
use crate::model::FileStamp;
use crate::paths::Status;

/// The changes that a database makes to its folder.
pub trait FileSystem: Debug + Send + Sync {
    /// Creates a file, or empties one that is there.
    fn create(&self, path: &Path) -> io::Result<Box<dyn NewFile>>;
    /// Creates a folder whose parent exists.
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    /// Makes durable a folder's entries, or the content of a file that sled wrote.
    fn sync(&self, path: &Path) -> io::Result<()>;
    /// Replaces `to` atomically.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Deletes a file, or a folder with all in it.
    fn remove(&self, path: &Path) -> io::Result<()>;
}

/// A file being written.
pub trait NewFile: Write + Send {
    /// Makes its content durable.
    fn sync(&mut self) -> io::Result<()>;
}

/// The operating system's file system.
#[derive(Debug)]
pub struct RealFileSystem;

impl NewFile for File {
    fn sync(&mut self) -> io::Result<()> {
        system::sync_file(self)
    }
}

impl FileSystem for RealFileSystem {
    fn create(&self, path: &Path) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(system::patiently(|| File::create(path))?))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        system::sync_path(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        system::patiently(|| fs::rename(from, to))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
    }
}

/// The right to write to a database's folder, held by one writer at a time.
#[derive(Debug)]
pub(crate) struct Disk {
    pub folder: Folder,
    fs: Arc<dyn FileSystem>,
    lock: File,
    /// Tells `lock` from a file that has taken its name. While it is open, no other gets its inode.
    lock_identity: (u64, u64),
    /// A second lock, on `segments`, which keeps writers out even if someone deletes `LOCK`.
    segments_lock: OnceLock<File>,
    next_number: AtomicU64,
    /// After a failed sync the system may have dropped the data and will not say so twice.
    failure: OnceLock<String>,
    /// What could not be deleted yet. Windows may refuse while any process has a file mapped.
    undeleted: Mutex<Vec<PathBuf>>,
}

impl Disk {
    /// Takes the writer's lock, creating the folder if need be.
    pub fn lock(folder: Folder, fs: Arc<dyn FileSystem>) -> Result<Disk> {
        let missing: Vec<_> = folder.path().ancestors().take_while(|path| !path.exists()).collect();
        let sync_name = |path: &Path| path.parent().map_or(Ok(()), |parent| fs.sync(parent));
        for &path in missing.iter().rev() {
            match fs.create_dir(path) {
                Err(cause) if cause.kind() != ErrorKind::AlreadyExists => return Err(Error::at(path)(cause)),
                _ => sync_name(path).map_err(Error::at(path))?,
            }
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
        // First, so that a writer that is refused does not leave a new `LOCK` behind.
        let segments_lock = lock_segments(&folder)?.map_or_else(OnceLock::new, OnceLock::from);
        let path = folder.lock();
        let lock = system::open_lock(&path).map_err(Error::at(&path))?;
        lock.try_lock().map_err(|cause| match cause {
            TryLockError::WouldBlock => Error::Locked(folder.path().to_owned()),
            TryLockError::Error(cause) => Error::at(&path)(cause),
        })?;
        let lock_identity = Status::of(&lock).map_err(Error::at(&path))?.stamp.identity();
        let (next_number, failure, undeleted) = Default::default();
        Ok(Disk { folder, fs, lock, lock_identity, segments_lock, next_number, failure, undeleted })
    }

    /// Readies the folder for writing on top of `manifest`, and deletes what it does not name.
    pub fn adopt(&self, manifest: &Manifest) -> Result<()> {
        for path in [self.folder.segments(), self.folder.trees()] {
            self.create_dir(&path)?;
        }
        if self.segments_lock.get().is_none()
            && let Some(lock) = lock_segments(&self.folder)?
        {
            _ = self.segments_lock.set(lock);
        }
        // The last writer may have been killed before it synced the manifest's rename.
        self.sync(self.folder.path())?;
        self.next_number.store(manifest.next_number, Ordering::Relaxed);
        for (number, path) in self.folder.numbered_files()? {
            if !manifest.files().any(|file| file.number == number) {
                self.next_number.fetch_max(number + 1, Ordering::Relaxed);
                self.remove(&path);
            }
        }
        Ok(())
    }

    /// Fails once a commit or any sync has failed.
    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |cause| Err(Error::MustReopen(cause.clone())))
    }

    /// As [`Disk::check`], and fails for good if the lock is no longer the one in the folder. The
    /// paths may then lead into another writer's database, so this comes before each change to a name.
    pub fn check_lock(&self) -> Result<()> {
        self.check()?;
        self.or_poison(self.lost_lock().map_or(Ok(()), Err))
    }

    /// Why the lock is no longer the one in the folder, if it is not.
    pub fn lost_lock(&self) -> Option<Error> {
        let path = self.folder.lock();
        let cause = match FileStamp::at(&path) {
            Ok(now) if now.identity() == self.lock_identity => return None,
            Err(cause) if !matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => cause,
            _ => io::Error::other(
                "it or its folder was deleted, moved or replaced under this writer, which has stopped; \
                 start it again",
            ),
        };
        Some(Error::at(&path)(cause))
    }

    /// Passes a result on, and refuses all later writes if it is an error.
    pub fn or_poison<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| drop(self.failure.set(error.to_string())))
    }

    pub fn next_number(&self) -> u64 {
        self.next_number.load(Ordering::Relaxed)
    }

    /// A number that no file has had.
    pub fn take_number(&self) -> u64 {
        self.next_number.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn create(&self, path: &Path) -> Result<Box<dyn NewFile>> {
        self.check_lock()?;
        self.fs.create(path).map_err(Error::at(path))
    }

    pub fn create_dir(&self, path: &Path) -> Result<()> {
        self.check_lock()?;
        if path.is_dir() { Ok(()) } else { self.fs.create_dir(path).map_err(Error::at(path)) }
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

    /// The commit point. Every file that `manifest` names must be durable already.
    pub fn publish(&self, manifest: &Manifest) -> Result<()> {
        let (new, path) = (self.folder.new_manifest(), self.folder.manifest());
        let mut file = self.create(&new)?;
        file.write_all(&manifest.encode()).map_err(Error::at(&new))?;
        self.sync_file(&mut *file, &new)?;
        self.check_lock()?;
        self.or_poison(self.fs.rename(&new, &path).map_err(Error::at(&path)))?;
        self.sync(self.folder.path())?;
        // Whoever took over during the sync may have read the manifest before this one.
        self.check_lock()
    }

    /// Deletes the files of a number that the published manifest does not name. After a failure it
    /// is unknown which manifest the disk holds, so they are left for the next writer.
    pub fn discard(&self, number: u64) {
        self.folder.paths_of(number).iter().filter(|path| path.exists()).for_each(|path| self.remove(path));
    }

    /// A file that stays only takes space. [`Disk::retry_removals`] tries again, as does the next writer.
    pub fn remove(&self, path: &Path) {
        if self.check_lock().is_err() {
            return;
        }
        if let Err(cause) = self.fs.remove(path) {
            tracing::debug!(?path, %cause, "could not delete an unused file");
            if cause.kind() != ErrorKind::NotFound {
                self.undeleted.lock().push(path.to_owned());
            }
        }
    }

    /// Tries again to delete what could not be. No name is used twice, so it is still unused.
    pub fn retry_removals(&self) {
        let paths = std::mem::take(&mut *self.undeleted.lock());
        paths.iter().for_each(|path| self.remove(path));
    }
}

/// `None` if the folder is not there yet, or the file system does not lock folders.
fn lock_segments(folder: &Folder) -> Result<Option<File>> {
    let Ok(segments) = File::open(folder.segments()) else { return Ok(None) };
    match segments.try_lock() {
        Ok(()) => Ok(Some(segments)),
        Err(TryLockError::WouldBlock) => Err(Error::Locked(folder.path().to_owned())),
        Err(TryLockError::Error(_)) => Ok(None),
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.retry_removals();
        // Closing alone would leave the lock with any child that was forked meanwhile.
        self.segments_lock.get().into_iter().chain([&self.lock]).for_each(|lock| drop(lock.unlock()));
    }
}
