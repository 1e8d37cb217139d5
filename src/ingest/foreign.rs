//! The choices that `add` makes, for files that the caller lists and reads, as in object storage.

use std::path::Path;

use super::AddOptions;
use super::rules::Rules;
use crate::describe::{HEAD_BYTES, Kind, Picture, kind};
use crate::error::Result;

impl AddOptions {
    /// Those of `paths`, which lie below `root`, that a walk would come to: not hidden, not excluded
    /// and not in a folder of thumbnails or deleted files. They need not exist.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) for a malformed glob.
    pub fn select<P: AsRef<Path>>(&self, root: impl AsRef<Path>, mut paths: Vec<P>) -> Result<Vec<P>> {
        let rules = Rules::new(self, None)?;
        paths.retain(|path| !rules.skip_below(path.as_ref(), root.as_ref()));
        Ok(paths)
    }
}

impl Picture {
    /// How much of a file [`Picture::is_one`] needs.
    pub const HEAD_BYTES: usize = HEAD_BYTES;

    /// Whether a file of this name, which starts with these bytes, is meant to be a picture.
    /// It may still be damaged, or in a format that this build does not read.
    pub fn is_one(name: impl AsRef<Path>, head: &[u8]) -> bool {
        kind(head, name.as_ref()) != Kind::Other
    }
}
