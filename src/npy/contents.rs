//! The bytes of an input file, which may be larger than memory.
//!
//! It is the caller's file, and anyone may rewrite it. So it is read, never mapped: a mapping of a
//! file that has been shortened ends the process.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::model::FileStamp;
use crate::paths::Status;

pub(super) enum Contents {
    File {
        path: PathBuf,
        file: Mutex<File>,
        opened: FileStamp,
    },
    /// All that came through a pipe.
    Bytes(Vec<u8>),
}

impl Contents {
    pub fn open(path: &Path) -> Result<Contents> {
        let mut file = File::open(path).map_err(Error::at(path))?;
        let metadata = file.metadata().map_err(Error::at(path))?;
        if metadata.is_file() {
            let opened = Status::of(&file).map_err(Error::at(path))?.stamp;
            return Ok(Contents::File { path: path.to_owned(), file: file.into(), opened });
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(Error::at(path))?;
        Ok(Contents::Bytes(bytes))
    }

    pub fn len(&self) -> usize {
        match self {
            Contents::File { opened, .. } => opened.bytes as usize,
            Contents::Bytes(bytes) => bytes.len(),
        }
    }

    /// The `len` bytes at each of `starts`, which lie within [`Contents::len`], one after another.
    /// It fails if the file has been written to since it was opened.
    pub fn read(&self, starts: impl ExactSizeIterator<Item = usize>, len: usize) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(starts.len() * len);
        match self {
            Contents::Bytes(bytes) => starts.for_each(|start| out.extend_from_slice(&bytes[start..][..len])),
            Contents::File { path, file, opened } => {
                let (file, expected) = (&mut *file.lock(), starts.len() * len);
                for start in starts {
                    file.seek(SeekFrom::Start(start as u64)).map_err(Error::at(path))?;
                    file.take(len as u64).read_to_end(&mut out).map_err(Error::at(path))?;
                }
                let now = Status::of(file).map_err(Error::at(path))?.stamp;
                if out.len() != expected || (now.bytes, now.modified_ns) != (opened.bytes, opened.modified_ns)
                {
                    let cause = "it changed while it was being read; try again once it is complete";
                    return Err(Error::at(path)(io::Error::other(cause)));
                }
            }
        }
        Ok(out)
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        match self {
            Contents::Bytes(bytes) => Ok(bytes),
            file => file.read([0].into_iter(), file.len()),
        }
    }
}
