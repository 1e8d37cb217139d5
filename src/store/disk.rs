//! The seam through which every write of our own files passes, so that tests can fail it.

use std::fmt::Debug;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::{Folder, Manifest};
use crate::error::{Error, Result};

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
        self.sync_all()
    }
}

impl FileSystem for RealFileSystem {
    fn create(&self, path: &Path) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(File::create(path)?))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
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
    next_number: AtomicU64,
    /// After a failed sync the system may have dropped the data and will not say so twice.
    failure: OnceLock<String>,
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
        let path = folder.lock();
        let lock = File::options().create(true).append(true).open(&path).map_err(Error::at(&path))?;
        lock.try_lock().map_err(|cause| match cause {
            TryLockError::WouldBlock => Error::Locked(folder.path().to_owned()),
            TryLockError::Error(cause) => Error::at(&path)(cause),
        })?;
        Ok(Disk { folder, fs, lock, next_number: AtomicU64::new(0), failure: OnceLock::new() })
    }

    /// Readies the folder for writing on top of `manifest`, and deletes what it does not name.
    pub fn adopt(&self, manifest: &Manifest) -> Result<()> {
        for path in [self.folder.segments(), self.folder.trees()] {
            self.create_dir(&path)?;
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

    /// Passes a result on, and refuses all later writes if it is an error.
    pub fn vital<T>(&self, result: Result<T>) -> Result<T> {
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
        self.check()?;
        self.fs.create(path).map_err(Error::at(path))
    }

    pub fn create_dir(&self, path: &Path) -> Result<()> {
        if path.is_dir() { Ok(()) } else { self.fs.create_dir(path).map_err(Error::at(path)) }
    }

    pub(super) fn sync_file(&self, file: &mut dyn NewFile, path: &Path) -> Result<()> {
        self.vital(file.sync().map_err(Error::at(path)))
    }

    pub fn sync(&self, path: &Path) -> Result<()> {
        self.vital(self.fs.sync(path).map_err(Error::at(path)))
    }

    /// The commit point. Every file that `manifest` names must be durable already.
    pub fn publish(&self, manifest: &Manifest) -> Result<()> {
        let (new, path) = (self.folder.new_manifest(), self.folder.manifest());
        let mut file = self.create(&new)?;
        file.write_all(&manifest.encode()).map_err(Error::at(&new))?;
        self.sync_file(&mut *file, &new)?;
        self.vital(self.fs.rename(&new, &path).map_err(Error::at(&path)))?;
        self.sync(self.folder.path())
    }

    /// Deletes the files of a number that the published manifest does not name. After a failure it
    /// is unknown which manifest the disk holds, so they are left for the next writer.
    pub fn discard(&self, number: u64) {
        if self.failure.get().is_none() {
            self.folder
                .paths_of(number)
                .iter()
                .filter(|path| path.exists())
                .for_each(|path| self.remove(path));
        }
    }

    /// A file that stays only takes space, and the next writer tries again.
    fn remove(&self, path: &Path) {
        if let Err(cause) = self.fs.remove(path) {
            tracing::debug!(?path, %cause, "could not delete an unused file");
        }
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        // Closing alone would leave the lock with any child that was forked meanwhile.
        drop(self.lock.unlock());
    }
}
