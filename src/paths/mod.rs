//! From paths to the keys of their files.

#[cfg(any(feature = "folders", feature = "npy"))]
pub(crate) mod list;
mod spelling;
mod system;

use std::path::{self, Component, Path, PathBuf};

use bstr::ByteSlice;

pub(crate) use self::spelling::Spellings;
pub(crate) use self::system::{Status, canonicalize};
use crate::error::{Error, Result, require};
use crate::model::Key;

/// The absolute path with no links or dots, in the case that its folders list. The part of it that
/// does not exist is taken as written.
pub(crate) fn resolve(path: &Path) -> Result<PathBuf> {
    let path = without_links(path)?;
    // Where nearly every drive ignores case, the system has respelt it, and has listed no folder for that.
    Ok(if cfg!(any(target_os = "macos", windows)) { path } else { Spellings::default().listed(&path) })
}

/// As [`resolve`], for a path whose case is known to be right.
pub(crate) fn without_links(path: &Path) -> Result<PathBuf> {
    require!(!path.as_os_str().is_empty(), "the path is empty");
    if let Ok(real) = canonicalize(path) {
        return Ok(real);
    }
    let mut resolved = PathBuf::new();
    for component in path::absolute(path).map_err(Error::at(path))?.components() {
        match component {
            Component::ParentDir => _ = resolved.pop(),
            other => resolved.push(other),
        }
        // A drive's letter alone stands for the working folder on that drive.
        if resolved.is_absolute() {
            resolved = canonicalize(&resolved).unwrap_or(resolved);
        }
    }
    Ok(resolved)
}

/// A key as a path, without a copy. On Windows, one that is not UTF-8 gives the empty path.
pub(crate) fn as_path(key: &Key) -> &Path {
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
