//! The bytes behind records. Only a record with a stamp ever makes quipdb open a file.

use std::fmt;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use crate::describe::Picture;
use crate::error::{Error, Result, invalid, require};
use crate::model::{FileStamp, Key, Record};
use crate::paths::canonicalize;

type Load = dyn Fn(&Key) -> io::Result<Option<Vec<u8>>> + Send + Sync;

/// The caller's way to the pictures that have no file, if there is one.
#[derive(Clone, Default)]
pub(crate) struct Loader(Option<Arc<Load>>);

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Loader").field(&self.0.is_some()).finish()
    }
}

impl Loader {
    pub fn new(load: impl Fn(&Key) -> io::Result<Option<Vec<u8>>> + Send + Sync + 'static) -> Loader {
        Loader(Some(Arc::new(load)))
    }

    /// Whether [`Loader::open`] may give a picture.
    pub(super) fn reaches(&self, record: &Record) -> bool {
        record.file.is_some() || self.0.is_some()
    }

    /// Reads a record's picture just now. `None` if it has none that can be reached.
    ///
    /// # Errors
    /// [`Error::Stale`] if its file is gone or has changed, and [`Error::Io`] if it cannot be read.
    pub(super) fn open(&self, record: &Record) -> Result<Option<Picture>> {
        if record.file.is_some() {
            return match Picture::of_record(record) {
                Err(Error::Io { cause, .. }) if is_absence(&cause) => {
                    Err(invalid!(Stale: "its file is gone"))
                }
                opened => opened.map(Some),
            };
        }
        let Some(load) = &self.0 else { return Ok(None) };
        Ok(load(&record.key).map_err(Error::at(&record.key.to_path()))?.map(Picture::from_bytes))
    }

    /// What `read` makes of a record's picture, for a caller that does without if the file fails it.
    /// The caller's own failures are passed on.
    pub(super) fn read<T>(
        &self,
        record: &Record,
        read: impl FnOnce(Picture) -> Result<T>,
    ) -> Result<Option<T>> {
        match self.open(record).and_then(|picture| picture.map(read).transpose()) {
            Err(cause) if record.file.is_some() => {
                tracing::debug!("{} is compared by its descriptor: {cause}", record.key);
                Ok(None)
            }
            outcome => outcome,
        }
    }
}

fn is_absence(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Where a file's content is, which hard links share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Inode {
    device: u64,
    number: u64,
}

/// A file, and the name in a folder that leads to it. A folder that is mounted twice gives one name two paths.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Location {
    pub file: Inode,
    pub entry: (Inode, std::ffi::OsString),
}

/// Where a record's file is now.
///
/// # Errors
/// If its path has come to pass through a symbolic link, or is no longer spelt as `is_listed` finds it.
/// Either way, another record may lead to the same file, and deleting one would delete both.
pub(super) fn locate(
    record: &Record,
    is_listed: impl Fn(&std::path::Path) -> io::Result<bool>,
) -> Result<Location> {
    let path = record.key.to_path();
    let failure = |cause: io::Error| {
        if is_absence(&cause) { invalid!(Stale: "its file is gone") } else { Error::at(&path)(cause) }
    };
    require!(
        canonicalize(&path).map_err(failure)? == path,
        Stale: "its path now passes through a symbolic link"
    );
    for step in path.ancestors() {
        let is_spelt_so = match is_listed(step) {
            // A folder far above may be one that can be passed through and not listed.
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied && step != path => true,
            listed => listed.map_err(failure)?,
        };
        require!(is_spelt_so, Stale: "the drive now spells {} differently", Key::from(step));
    }
    let inode = |path: &std::path::Path| {
        let FileStamp { device, inode, .. } = FileStamp::at(path).map_err(failure)?;
        // Where files have no numbers, each path counts as a file of its own.
        let number =
            if inode == 0 { xxhash_rust::xxh3::xxh3_64(path.as_os_str().as_encoded_bytes()) } else { inode };
        Ok::<_, Error>(Inode { device, number })
    };
    let name = path.file_name().unwrap_or_default().to_owned();
    Ok(Location { file: inode(&path)?, entry: (inode(path.parent().unwrap_or(&path))?, name) })
}
