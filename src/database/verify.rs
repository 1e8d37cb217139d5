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
        // Everything is mapped before the slow checks, so that a busy writer can overtake only this step.
        let view = View::open(&folder, manifest.clone(), None);
        let checkpoints: Vec<_> =
            manifest.runs.iter().map(|run| Checkpoint::open(&folder, run, &manifest.schema)).collect();
        if (view.is_err() || checkpoints.iter().any(Result::is_err))
            && overtaken(&folder, |now| *now != manifest)
        {
            continue;
        }
        let errors = match view {
            Ok(view) => errors(&folder, &view, checkpoints),
            Err(error) => segment_errors(&folder, &manifest, error),
        };
        return errors.into_iter().map(Fault::of).collect();
    }
}

/// Whether a writer has published a manifest that passes `test`, and so may have deleted files.
fn overtaken(folder: &Folder, test: impl FnOnce(&Manifest) -> bool) -> bool {
    Manifest::read(folder).is_ok_and(|now| test(&now))
}

/// Every damaged segment of a store that does not open because of `first`.
fn segment_errors(folder: &Folder, manifest: &Manifest, first: Error) -> Vec<Error> {
    let opened: Vec<_> = manifest.segments.iter().map(|entry| open_named(folder, manifest, entry)).collect();
    let errors: Vec<_> = opened
        .into_par_iter()
        .filter_map(|segment| segment.and_then(|segment| segment.verify()).err())
        .collect();
    if errors.is_empty() { vec![first] } else { errors }
}

fn errors(folder: &Folder, view: &View, checkpoints: Vec<Result<Checkpoint>>) -> Vec<Error> {
    let (mut sound, mut of_lines) = (Vec::new(), Vec::new());
    // sled's files are not mapped, so they go first. Once changed or replaced, they are no part of this commit.
    for (run, checkpoint) in view.manifest.runs.iter().zip(checkpoints).rev() {
        let checked = checkpoint.and_then(|checkpoint| checkpoint.file().check_all().map(|()| checkpoint));
        let Ok(checkpoint) = checked.map_err(|error| of_lines.push(error)) else { continue };
        let verify = |(number, digest)| {
            tree::verify_keyspaces(&folder.tree(number), digest, view.schema(), &checkpoint)
        };
        let error = run.closed_sled().map(verify).and_then(Result::err);
        of_lines.extend(error.filter(|_| !overtaken(folder, |now| !now.runs.contains(run))));
        sound.push(checkpoint);
    }
    let mut errors: Vec<_> = view.parts.par_iter().filter_map(|part| part.segment.verify().err()).collect();
    if errors.is_empty() {
        errors.extend(view.verify().err());
    }
    if errors.is_empty() {
        errors.extend(sound.iter().filter_map(|checkpoint| tree::verify_lines(view, checkpoint).err()));
    }
    errors.extend(of_lines);
    errors
}
