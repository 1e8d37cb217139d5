//! Refuses a destination that is indexed. There the spare files would be found again, and could be
//! kept in place of their keepers.

use std::fs;
use std::path::{Path, PathBuf};

use super::surroundings::library;
use crate::error::{Result, require};
use crate::model::Prefix;
use crate::paths::without_links;
use crate::store::View;

/// The resolved path of a folder that spare files may go to. It need not exist.
pub(crate) fn check_destination(typed: &Path, view: &View, database: &Path) -> Result<PathBuf> {
    require!(!typed.as_os_str().is_empty(), "the folder to move files to has an empty name");
    let (folder, database) = (without_links(typed)?, without_links(database)?);
    let existing = folder.ancestors().find(|above| above.exists()).unwrap_or(&folder);
    require!(existing.is_dir(), "cannot move files to {typed:?}: {existing:?} is not a folder");
    require!(
        !folder.starts_with(&database) && library(&folder.join("file")).is_none(),
        "{typed:?} is inside the database or a program's own library; choose another folder"
    );
    require!(
        !has_records(view, &folder)?,
        "{typed:?} holds pictures that are indexed; choose another folder"
    );
    for (branch, above) in folder.ancestors().zip(folder.ancestors().skip(1)) {
        require!(
            !is_indexed(view, above, branch, &database)?,
            "{typed:?} is inside {above:?}, whose pictures are indexed; choose a folder outside it"
        );
    }
    Ok(folder)
}

/// Whether a record has this path, or one below it.
fn has_records(view: &View, path: &Path) -> Result<bool> {
    Ok(view.records(Some(&Prefix::path(path)?), &[]).next().transpose()?.is_some())
}

/// The folders that were added are not stored. One counts if a file of its own has a record, or if
/// several of its folders, and most of them, have records. The second does not hold for a folder with
/// the database in it, such as a home folder. `branch` leads to the destination.
fn is_indexed(view: &View, folder: &Path, branch: &Path, database: &Path) -> Result<bool> {
    if !has_records(view, folder)? {
        return Ok(false);
    }
    let (mut with, mut without) = (0, 0);
    // A folder that cannot be listed cannot have been walked.
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, is_folder) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
        match (is_folder, has_records(view, &path)?) {
            (false, true) => return Ok(true),
            (true, true) => with += 1,
            (true, false) if path != branch && !entry.file_name().as_encoded_bytes().starts_with(b".") => {
                without += 1
            }
            _ => {}
        }
    }
    Ok(with > without.max(1) && !database.starts_with(folder))
}
