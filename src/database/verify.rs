//! Checking a whole database without changing it.

use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::model::Key;
use crate::store::{Folder, Manifest, View, open_named};
use crate::tree::{self, Checkpoint};

/// Damage to one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// Its path.
    pub file: Key,
    /// What is wrong with it.
    pub problem: String,
}

impl Fault {
    /// Any error but damage comes back.
    pub(super) fn of(error: Error) -> Result<Fault> {
        match error {
            Error::Damaged { path, problem } => Ok(Fault { file: path.into(), problem }),
            other => Err(other),
        }
    }
}

/// Checks every byte and invariant of a database, and lists the damaged files. It changes nothing,
/// and can run beside a writer. sled is checked on a copy in the temporary folder.
///
/// # Errors
/// Those of [`Snapshot::open`](crate::Snapshot::open) other than damage.
pub fn verify(path: impl AsRef<Path>) -> Result<Vec<Fault>> {
    let folder = Folder::new(path.as_ref())?;
    loop {
        let manifest = match Manifest::read(&folder) {
            Ok(manifest) => manifest,
            Err(error) => return Ok(vec![Fault::of(error)?]),
        };
        let errors = errors(&folder, &manifest);
        // A writer may have deleted files since; what its newest manifest still names must be sound.
        let current = Manifest::read(&folder)?;
        let dropped = |number: u64| !current.files().any(|file| file.number == number);
        let stale: Vec<_> = manifest
            .files()
            .filter(|file| dropped(file.number))
            .flat_map(|file| folder.paths_of(file.number))
            .collect();
        let overtaken = |error: &Error| matches!(error, Error::Damaged { path, .. } | Error::Io { path, .. } if stale.iter().any(|gone| path.starts_with(gone)));
        if !errors.iter().any(overtaken) {
            return errors.into_iter().map(Fault::of).collect();
        }
    }
}

fn errors(folder: &Folder, manifest: &Manifest) -> Vec<Error> {
    // Everything is mapped before the slow checks, so that a busy writer cannot keep overtaking them.
    let Ok(view) = View::open(folder, manifest.clone(), None) else {
        let each = manifest.segments.iter().map(|entry| open_named(folder, manifest, entry)?.verify());
        let errors: Vec<_> = each.filter_map(Result::err).collect();
        return if errors.is_empty() {
            View::open(folder, manifest.clone(), None).err().into_iter().collect()
        } else {
            errors
        };
    };
    let checkpoint = manifest.tree.map(|entry| {
        let checkpoint = Checkpoint::open(folder, entry, &view)?;
        checkpoint.file().check_all()?;
        Ok((tree::verify_keyspaces(folder, &view, &checkpoint), checkpoint))
    });
    let mut errors: Vec<_> = view.parts.par_iter().filter_map(|part| part.segment.verify().err()).collect();
    if errors.is_empty() {
        errors.extend(view.verify().err());
    }
    match checkpoint {
        Some(Ok((keyspaces, checkpoint))) => {
            if errors.is_empty() {
                errors.extend(tree::verify_lines(&view, &checkpoint).err());
            }
            errors.extend(keyspaces.err());
        }
        Some(Err(error)) => errors.push(error),
        None => {}
    }
    errors
}
