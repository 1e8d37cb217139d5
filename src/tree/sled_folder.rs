//! A sled folder as plain files. sled panics or loses rows on damaged bytes, so it never sees any:
//! a published folder is not opened again, only copied, and the copy is checked against its digests.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Component, MAIN_SEPARATOR, Path};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::error::{Error, Result};
use crate::store::Disk;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct FileDigest {
    /// Relative to the folder, with `/` between names on every system.
    name: String,
    len: u64,
    crc: u32,
}

fn digest(folder: &Path, name: &str) -> io::Result<FileDigest> {
    let mut file = BufReader::with_capacity(1 << 18, File::open(folder.join(name))?);
    let (mut hasher, mut len) = (crc32fast::Hasher::new(), 0);
    loop {
        let bytes = file.fill_buf()?;
        let read = bytes.len();
        if read == 0 {
            return Ok(FileDigest { name: name.to_owned(), len, crc: hasher.finalize() });
        }
        hasher.update(bytes);
        file.consume(read);
        len += read as u64;
    }
}

/// Makes a closed folder durable, which sled's own flush does not, and returns its digests.
pub(super) fn seal(disk: &Disk, folder: &Path) -> Result<Vec<FileDigest>> {
    let mut digests = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name().contents_first(true) {
        let entry = entry.map_err(|cause| Error::at(folder)(cause.into()))?;
        disk.sync_expendable(entry.path())?;
        if let (true, Ok(name)) = (entry.file_type().is_file(), entry.path().strip_prefix(folder)) {
            let name = name.to_string_lossy().replace(MAIN_SEPARATOR, "/");
            digests.push(digest(folder, &name).map_err(Error::at(entry.path()))?);
        }
    }
    disk.sync_expendable(&disk.folder.trees())?;
    Ok(digests)
}

pub(super) fn check(folder: &Path, digests: &[FileDigest]) -> Result<()> {
    digests.iter().try_for_each(|expected| {
        let path = folder.join(&expected.name);
        if !Path::new(&expected.name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(Error::damaged(folder, "the checkpoint lists a file outside it"));
        }
        match digest(folder, &expected.name) {
            Ok(found) if found == *expected => Ok(()),
            Ok(_) => Err(Error::damaged(&path, "its checksum is wrong")),
            Err(cause) => Err(Error::damaged(&path, cause)),
        }
    })
}

/// Copies a folder that passes its check into the empty folder `to`.
pub(super) fn copy(from: &Path, to: &Path, digests: &[FileDigest]) -> Result<()> {
    for FileDigest { name, .. } in digests {
        let path = to.join(name);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            // Not `fs::copy`, which would make the copy of a read-only database read-only too.
            .and_then(|()| {
                std::io::copy(&mut fs::File::open(from.join(name))?, &mut fs::File::create(&path)?)
            })
            .map_err(Error::at(&path))?;
    }
    check(to, digests)
}
