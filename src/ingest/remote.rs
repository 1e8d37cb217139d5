//! The choices that `add` makes, for files that the caller lists and reads, as in object storage.

use std::path::{Path, PathBuf};

use super::AddOptions;
use super::rules::{Rules, is_housekeeping};
use crate::describe::{self, Kind, kind};
use crate::error::Result;
use crate::model::Key;
use crate::paths::list::{LINE_ENDS, decode};

/// Those of `paths`, which lie below `root`, that a walk would come to: not hidden, not excluded
/// and not in a folder of thumbnails or deleted files. They need not exist.
///
/// # Errors
/// [`Error::Invalid`](crate::Error::Invalid) for a malformed glob.
pub fn select<P: AsRef<Path>>(
    options: &AddOptions,
    root: impl AsRef<Path>,
    mut paths: Vec<P>,
) -> Result<Vec<P>> {
    let rules = Rules::new(options, None)?;
    paths.retain(|path| !rules.skip_below(path.as_ref(), root.as_ref()));
    Ok(paths)
}

/// How much of a file [`is_picture`] needs.
pub const HEAD_BYTES: usize = describe::HEAD_BYTES;

/// Whether a file of this name, which starts with these bytes, is meant to be a picture.
/// It may still be damaged, or in a format that this build does not read.
pub fn is_picture(name: impl AsRef<Path>, head: &[u8]) -> bool {
    kind(head, name.as_ref()) != Kind::Other
}

/// The paths in a list, parted by NULs if it has any, and else by line ends. Blank lines are left
/// out, as are resource forks and the like, which a walk would pass over too. A line may be in the
/// quotes of [`Key::from_text`].
pub fn read_path_list(list: &[u8]) -> Vec<PathBuf> {
    let list = decode(list);
    let mut paths: Vec<_> = if list.contains(&0) {
        let paths = list.split(|&byte| byte == 0).filter(|path| !path.trim_ascii().is_empty());
        paths.map(|path| Key::from(path).to_path()).collect()
    } else {
        let lines = list.split(|byte| LINE_ENDS.contains(byte)).filter(|line| !line.trim_ascii().is_empty());
        lines.map(|line| Key::from_text(line).to_path()).collect()
    };
    paths.retain(|path| !path.iter().any(|name| is_housekeeping(name.as_encoded_bytes())));
    paths
}
