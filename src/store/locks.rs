//! The locks by which writers, in any number of processes, take turns.
//!
//! They are the system's file locks, so none outlives its process. Each is opened anew for each turn,
//! since a child that is forked later would otherwise keep it after its parent's death.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, Instant};

use super::{Folder, system};
use crate::error::{Error, Result};

/// Only whoever is next looks this often, since more would take the processor from the one at work.
const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(2);
/// A longer wait is worth a word.
const SILENCE: Duration = Duration::from_secs(3);

/// What one writer at a time may do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Duty {
    /// Replace the manifest.
    Commit,
    Maintain,
    Clean,
}

/// Locked files.
#[derive(Debug, Default)]
pub(crate) struct Held(Vec<File>);

impl Drop for Held {
    fn drop(&mut self) {
        // Closing alone would leave the lock with any child that was forked meanwhile.
        self.0.iter().rev().for_each(|file| drop(file.unlock()));
    }
}

impl Duty {
    pub(super) fn path(self, folder: &Folder) -> PathBuf {
        match self {
            // A writer of format 1 holds this one for as long as it is open.
            Duty::Commit => folder.lock(),
            _ => folder.locks().join(self.name()),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Duty::Commit => "commit",
            Duty::Maintain => "maintain",
            Duty::Clean => "clean",
        }
    }

    /// Whoever is next holds this, so that a writer which asks again at once cannot starve the others.
    fn queue(self, folder: &Folder) -> PathBuf {
        folder.locks().join(format!("{}-next", self.name()))
    }

    /// `None` if the lock is still taken at the deadline.
    pub(super) fn lock(
        self,
        folder: &Folder,
        deadline: Option<Instant>,
        proceed: &dyn Fn() -> Result<()>,
    ) -> Result<Option<Held>> {
        let (start, said) = (Instant::now(), Once::new());
        let wait = |held: &mut Held, file: File, path: &Path, shortest_nap: Duration| loop {
            if try_lock(&file, path)? {
                held.0.push(file);
                return Ok(true);
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(false);
            }
            if start.elapsed() > SILENCE {
                said.call_once(|| tracing::warn!("waiting for another writer of {:?}", folder.path()));
            }
            proceed()?;
            std::thread::sleep((start.elapsed() / 32).clamp(shortest_nap, LONGEST_NAP));
        };
        let (mut next, mut held, queue, path) =
            (Held::default(), Held::default(), self.queue(folder), self.path(folder));
        let mut is_ours = wait(&mut next, open(&queue)?, &queue, LONGEST_NAP)?
            && wait(&mut held, open(&path)?, &path, SHORTEST_NAP)?;
        // This keeps writers apart even if someone deletes `LOCK`, where folders can be locked.
        if is_ours
            && self == Duty::Commit
            && let Ok(segments) = File::open(folder.segments())
        {
            is_ours = wait(&mut held, segments, &path, SHORTEST_NAP).or_else(|error| match error {
                Error::Io { .. } => Ok(true),
                other => Err(other),
            })?;
        }
        Ok(is_ours.then_some(held))
    }

    /// Whether another writer is waiting for it.
    pub(super) fn is_awaited(self, folder: &Folder) -> Result<bool> {
        let path = self.queue(folder);
        let probe = Held(vec![open(&path)?]);
        Ok(!try_lock(&probe.0[0], &path)?)
    }
}

pub(super) fn open(path: &Path) -> Result<File> {
    system::open_lock(path).map_err(Error::at(path))
}

fn try_lock(file: &File, path: &Path) -> Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(Error::at(path)(cause)),
    }
}

/// Marks a file as in use for as long as the result lives. Others can still read it.
pub(super) fn mark(path: &Path) -> Result<Held> {
    let file = File::open(path).map_err(Error::at(path))?;
    file.lock_shared().map_err(Error::at(path))?;
    Ok(Held(vec![file]))
}

/// Whether any writer, this one too, has marked a file.
pub(super) fn is_marked(path: &Path) -> Result<bool> {
    let probe = Held(vec![File::options().write(true).open(path).map_err(Error::at(path))?]);
    Ok(!try_lock(&probe.0[0], path)?)
}
