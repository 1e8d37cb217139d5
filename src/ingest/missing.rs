//! Tells a file that was deleted from one whose drive is away.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::walk::is_not_found;
use crate::model::FileStamp;
use crate::paths::canonicalize;

/// What is left where a missing file was.
#[derive(Clone, Copy, Debug)]
pub(super) struct MissingFile {
    /// The device of the nearest folder above it that exists.
    pub device: u64,
    /// Whether its own folder is there and holds something, as an empty mount point does not.
    pub folder_in_use: bool,
}

impl MissingFile {
    /// Whether the drive that held the file is there. Its number alone may have changed at a remount.
    pub fn is_on_present_drive(self, stamp: &FileStamp) -> bool {
        self.device == stamp.device || self.folder_in_use
    }
}

/// Whether this is an empty folder, as a mount point is without its drive.
pub(super) fn is_empty_folder(path: &Path) -> bool {
    fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
}

/// Looks for files, and remembers what it learns of their folders.
#[derive(Default)]
pub(super) struct MissingFiles {
    /// For each folder: whether its path is still a resolved one, and what is left of it.
    folders: HashMap<PathBuf, (bool, MissingFile)>,
}

impl MissingFiles {
    /// `None` if the file is there, or if that cannot be told.
    pub fn of(&mut self, path: &Path) -> Option<MissingFile> {
        let is_file = match fs::symlink_metadata(path) {
            Ok(metadata) => metadata.is_file(),
            Err(cause) if is_not_found(cause.kind()) => false,
            Err(_) => return None,
        };
        let folder = path.parent()?;
        let (resolved, missing) = *self.folders.entry(folder.to_owned()).or_insert_with(|| {
            let nearest = folder.ancestors().find_map(|ancestor| FileStamp::at(ancestor).ok());
            let missing = MissingFile {
                device: nearest.map_or(0, |nearest| nearest.device),
                folder_in_use: folder.is_dir() && !is_empty_folder(folder),
            };
            // A folder that has given way to a link holds its files under other keys now.
            (canonicalize(folder).ok().is_none_or(|real| real == folder), missing)
        });
        (!(is_file && resolved)).then_some(missing)
    }
}
