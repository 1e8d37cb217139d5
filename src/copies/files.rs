//! The files behind records. Only a record with a stamp ever makes quipdb open one.

use std::fs;

use super::confirm::Pixels;
use crate::describe::Picture;
use crate::error::{Result, invalid, require};
use crate::model::{FileStamp, Record};

/// The pixels of a record's file, if it has one that is still what was indexed.
pub(super) fn pixels(record: &Record) -> Option<Pixels> {
    let picture = record.file.map(|_| Picture::of_record(record))?;
    let pixels = picture.and_then(|picture| Pixels::new(picture, Some((record.width, record.height))));
    pixels.inspect_err(|cause| tracing::debug!("{} is compared by its descriptor: {cause}", record.key)).ok()
}

/// Where a file's content is, which hard links share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place {
    device: u64,
    inode: u64,
    /// How many names it has. If it has one, two keys that lead here are the same name.
    pub links: u64,
}

/// Where a record's file is now.
///
/// # Errors
/// If it is gone or has changed, or if its path has come to pass through a symbolic link: deleting
/// what that link leads to would delete this file too.
pub(super) fn check(record: &Record, stamp: &FileStamp) -> Result<Place> {
    let path = record.key.to_path();
    let cause = |cause: std::io::Error| invalid!("{cause}");
    require!(fs::canonicalize(&path).map_err(cause)? == path, "its path now passes through a symbolic link");
    let now = fs::metadata(&path).map_err(cause)?;
    let seen = FileStamp::of(&now);
    if !stamp.is_unchanged(&seen) {
        Picture::of_record(record)?;
    }
    #[cfg(unix)]
    let (inode, links) = (seen.inode, std::os::unix::fs::MetadataExt::nlink(&now));
    // Where files have no numbers, each name counts as a file of its own.
    #[cfg(not(unix))]
    let (inode, links) = (xxhash_rust::xxh3::xxh3_128(record.key.as_bytes()) as u64, 1);
    Ok(Place { device: seen.device, inode, links })
}
