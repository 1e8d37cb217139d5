//! The bytes of an input file, which may be larger than memory.

use std::fs;
use std::path::Path;

use crate::error::{Error, Result};
use crate::store::map;

pub(super) type Contents = Box<dyn AsRef<[u8]> + Send + Sync>;

/// Maps a regular file, and reads a pipe.
pub(super) fn contents(path: &Path) -> Result<Contents> {
    if fs::metadata(path).map_err(Error::at(path))?.is_file() {
        Ok(Box::new(map(path)?))
    } else {
        Ok(Box::new(fs::read(path).map_err(Error::at(path))?))
    }
}
