//! A sled folder as plain files. sled panics or loses rows on damaged bytes, so it never sees any:
//! a folder is opened only if it has the digest that it was closed with.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{MAIN_SEPARATOR, Path};

use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, Result};
use crate::store::{Disk, FolderDigest};

/// All that is in it, and then itself. Hidden files, such as file managers leave, are not sled's.
fn walk(folder: &Path) -> impl Iterator<Item = io::Result<DirEntry>> {
    let is_hidden =
        |entry: &DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let plain =
        |cause: walkdir::Error| cause.into_io_error().unwrap_or_else(|| io::Error::other("a loop of links"));
    let entries = WalkDir::new(folder).sort_by_file_name().contents_first(true).into_iter();
    entries.filter(move |entry| !entry.as_ref().is_ok_and(is_hidden)).map(move |entry| entry.map_err(plain))
}

/// Each file's name, with `/` between its parts on every system.
fn files(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in walk(folder) {
        let entry = entry?;
        if let (true, Ok(name)) = (entry.file_type().is_file(), entry.path().strip_prefix(folder)) {
            names.push(name.to_string_lossy().replace(MAIN_SEPARATOR, "/"));
        }
    }
    Ok(names)
}

fn digest(folder: &Path) -> io::Result<FolderDigest> {
    let of_file = |name: String| {
        let mut file = BufReader::with_capacity(1 << 18, File::open(folder.join(&name))?);
        let (mut hasher, mut len) = (crc32fast::Hasher::new(), 0);
        while let bytes @ [_, ..] = file.fill_buf()? {
            let read = bytes.len();
            hasher.update(bytes);
            file.consume(read);
            len += read as u64;
        }
        Ok((name, len, hasher.finalize()))
    };
    Ok(FolderDigest::of(&files(folder)?.into_iter().map(of_file).collect::<io::Result<Vec<_>>>()?))
}

/// Makes a closed folder durable, which sled's own flush does not, and returns its digest.
pub(super) fn seal(disk: &Disk, folder: &Path) -> Result<FolderDigest> {
    walk(folder).try_for_each(|entry| disk.sync_expendable(entry.map_err(Error::at(folder))?.path()))?;
    disk.sync_expendable(&disk.folder.trees())?;
    digest(folder).map_err(Error::at(folder))
}

pub(crate) fn check(folder: &Path, expected: FolderDigest) -> Result<()> {
    match digest(folder) {
        Ok(found) if found == expected => Ok(()),
        Ok(_) => Err(Error::damaged(folder, "its checksum is wrong")),
        Err(cause) => Err(Error::damaged(folder, cause)),
    }
}

/// Copies a folder into the empty folder `to`.
pub(super) fn copy(from: &Path, to: &Path) -> Result<()> {
    let unreadable = |cause| Error::damaged(from, cause);
    for name in files(from).map_err(unreadable)? {
        let (mut source, path) = (File::open(from.join(&name)).map_err(unreadable)?, to.join(name));
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            // Not `fs::copy`, which would make the copy of a read-only database read-only too.
            .and_then(|()| io::copy(&mut source, &mut File::create(&path)?))
            .map_err(Error::at(&path))?;
    }
    Ok(())
}
