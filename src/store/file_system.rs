//! The seam through which every write of our own files passes, so that tests can fail it.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::system;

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
