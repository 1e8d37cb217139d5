//! From paths and keys as people type them to the keys of records.

use std::fs;
use std::path::{self, Component, Path, PathBuf};

use bstr::ByteSlice;

use super::spelling::Spellings;
use crate::database::Snapshot;
use crate::error::{Error, Result, require};
use crate::model::{Key, Prefix};

/// The absolute path with no links or dots, in the case that its folders list. The part of it that
/// does not exist is taken as written.
pub(super) fn resolve(path: &Path) -> Result<PathBuf> {
    let path = without_links(path)?;
    // Where nearly every drive ignores case, the system has respelt it, and has listed no folder for that.
    Ok(if cfg!(any(target_os = "macos", windows)) { path } else { Spellings::default().listed(&path) })
}

/// As [`resolve`], for a path whose case is known to be right.
pub(super) fn without_links(path: &Path) -> Result<PathBuf> {
    require!(!path.as_os_str().is_empty(), "the path is empty");
    if let Ok(real) = fs::canonicalize(path) {
        return Ok(real);
    }
    let mut resolved = PathBuf::new();
    for component in path::absolute(path).map_err(Error::at(path))?.components() {
        match component {
            Component::ParentDir => _ = resolved.pop(),
            other => resolved.push(other),
        }
        resolved = fs::canonicalize(&resolved).unwrap_or(resolved);
    }
    Ok(resolved)
}

/// A key as a path, without a copy.
pub(super) fn as_path(key: &Key) -> &Path {
    key.as_bytes().to_path().unwrap_or(Path::new(""))
}

impl Key {
    /// The key that `add` gives the file at this path: absolute, with links resolved. The file
    /// need not exist.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the path is empty.
    pub fn of_file(path: impl AsRef<Path>) -> Result<Key> {
        resolve(path.as_ref()).map(Key::from)
    }
}

/// The ways to read a typed prefix.
#[derive(Clone, Copy)]
enum Sense {
    Components,
    File,
    Bytes,
}

impl Sense {
    fn prefix(self, typed: &Key) -> Result<Prefix> {
        match self {
            Sense::Components => Prefix::path(typed),
            Sense::File => Prefix::path(Key::of_file(typed.to_path())?),
            Sense::Bytes => Prefix::bytes(typed),
        }
    }
}

impl Snapshot {
    /// The key that someone means by this text, which may be in the quotes of [`Key::from_text`]:
    /// the text itself if a record has that key, or else the path resolved as [`Key::of_file`] does.
    /// If neither has a record, it is the text.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the text is empty, and [`Error::Damaged`].
    pub fn resolve_key(&self, text: impl AsRef<[u8]>) -> Result<Key> {
        let typed = Key::from_text(text);
        typed.check()?;
        if self.record(&typed)?.is_some() {
            return Ok(typed);
        }
        let file = Key::of_file(typed.to_path())?;
        Ok(if self.record(&file)?.is_some() { file } else { typed })
    }

    /// The prefix that someone means by this text: the text itself if there are keys under it, or
    /// else the resolved path. Either matches whole components. Text that is not an absolute path and
    /// ends in a colon, such as `user7:`, matches all keys that start with it.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the text is empty, and [`Error::Damaged`].
    pub fn resolve_prefix(&self, text: impl AsRef<[u8]>) -> Result<Prefix> {
        let typed = Key::from_text(text);
        self.sense(&typed)?.prefix(&typed)
    }

    /// The two prefixes for [`Database::rename_prefix`](crate::Database::rename_prefix). The old one
    /// is read as [`Snapshot::resolve_prefix`] does, and the new one is a resolved path if that is.
    ///
    /// # Errors
    /// As [`Snapshot::resolve_prefix`].
    pub fn resolve_rename(&self, old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Result<(Prefix, Prefix)> {
        let (old, new) = (Key::from_text(old), Key::from_text(new));
        require!(!new.as_bytes().is_empty(), "the new prefix is empty");
        let sense = self.sense(&old)?;
        let new_sense = if as_path(&old).is_absolute() { Sense::File } else { sense };
        Ok((sense.prefix(&old)?, new_sense.prefix(&new)?))
    }

    fn sense(&self, typed: &Key) -> Result<Sense> {
        // Only a colon, which no folder's name ends in by habit: once `set1` or `trip (2)` is empty, it
        // must not come to mean `set10` or `trip (2) raw`.
        if typed.as_bytes().ends_with(b":") && !as_path(typed).is_absolute() {
            return Ok(Sense::Bytes);
        }
        for sense in [Sense::Components, Sense::File] {
            if self.list(Some(&sense.prefix(typed)?)).next().transpose()?.is_some() {
                return Ok(sense);
            }
        }
        Ok(Sense::File)
    }
}
