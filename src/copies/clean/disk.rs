//! Hashing files, syncing folders, and the small checksummed files in a database's folder.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3;

use crate::error::{Error, Result};
use crate::store::codec;
use crate::store::system::{sync_file, sync_path};

/// A file's content, as in [`FileStamp::digest`](crate::FileStamp::digest).
pub(crate) type Digest = [u8; 16];

const FORMAT: u32 = 1;

pub(crate) fn digest(path: &Path) -> io::Result<Digest> {
    // Asked before opening, since opening a FIFO waits for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut hasher = Xxh3::new();
    io::copy(&mut BufReader::with_capacity(1 << 16, File::open(path)?), &mut hasher)?;
    Ok(hasher.digest128().to_le_bytes())
}

/// Whether surely nothing is at a path, not even a link.
pub(crate) fn is_absent(path: &Path) -> bool {
    fs::symlink_metadata(path).is_err_and(|cause| cause.kind() == ErrorKind::NotFound)
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Makes a folder's entries durable, where its file system has a way to.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    match sync_path(folder) {
        Err(cause) if matches!(cause.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        synced => synced,
    }
}

/// A file that is replaced whole: a magic, a version, a body and a CRC.
pub(crate) struct SealedFile {
    pub name: &'static str,
    pub magic: &'static [u8; 8],
    /// What to do if it is damaged.
    pub remedy: &'static str,
}

impl SealedFile {
    /// A missing file holds the default.
    pub fn read<T: DeserializeOwned + Default>(&self, folder: &Path) -> Result<T> {
        let path = folder.join(self.name);
        let bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(T::default()),
            read => read.map_err(Error::at(&path))?,
        };
        let damaged = |problem: String| Error::damaged(&path, format_args!("{problem} ({})", self.remedy));
        let sealed = codec::unseal(&bytes).map_err(damaged)?;
        let header = sealed.strip_prefix(self.magic).and_then(<[u8]>::split_first_chunk);
        match header.map(|(version, body)| (u32::from_le_bytes(*version), body)) {
            Some((FORMAT, body)) => codec::decode(body).map_err(damaged),
            Some((found @ FORMAT.., _)) => Err(Error::NewerFormat { path, found, supported: FORMAT }),
            _ => Err(damaged("its header is wrong".into())),
        }
    }

    /// Replaces the file atomically and durably.
    pub fn write(&self, folder: &Path, body: &impl Serialize) -> Result<()> {
        let mut bytes = [&self.magic[..], &FORMAT.to_le_bytes()].concat();
        codec::encode_into(&mut bytes, body);
        let (path, new) = (folder.join(self.name), folder.join(format!("{}.new", self.name)));
        let replace = || {
            let mut file = File::create(&new)?;
            file.write_all(&codec::seal(bytes))?;
            sync_file(&file)?;
            fs::rename(&new, &path)?;
            sync_folder(folder)
        };
        replace().map_err(Error::at(&path))
    }
}
