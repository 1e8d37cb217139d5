//! Where spare files go, and how the caller follows the work.

use std::fmt;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use crate::error::{Error, Result};

type Observer = dyn Fn(usize, usize) -> ControlFlow<()> + Send + Sync;

/// Settings for [`Database::clean`](crate::Database::clean). By default, files go to the system's trash.
#[derive(Clone, Default)]
#[must_use]
#[non_exhaustive]
pub struct CleanOptions {
    pub(crate) to: Option<PathBuf>,
    pub(crate) dry_run: bool,
    observer: Option<Arc<Observer>>,
}

impl CleanOptions {
    /// The defaults.
    pub fn new() -> CleanOptions {
        CleanOptions::default()
    }

    /// Moves files under this folder, each at its whole path: `/p/a.jpg` goes to `folder/p/a.jpg`.
    pub fn to(self, folder: impl Into<PathBuf>) -> CleanOptions {
        CleanOptions { to: Some(folder.into()), ..self }
    }

    /// Whether only to make the checks, and report what would move.
    pub fn dry_run(self, dry_run: bool) -> CleanOptions {
        CleanOptions { dry_run, ..self }
    }

    /// Tells `observer`, from any thread, how many files have been reached and how many there are.
    /// If it breaks, the work ends with [`Error::Interrupted`].
    pub fn observer(
        self,
        observer: impl Fn(usize, usize) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> CleanOptions {
        CleanOptions { observer: Some(Arc::new(observer)), ..self }
    }

    pub(crate) fn report(&self, done: usize, total: usize) -> Result<()> {
        match &self.observer {
            Some(observer) if observer(done, total).is_break() => Err(Error::Interrupted),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for CleanOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CleanOptions")
            .field("to", &self.to)
            .field("dry_run", &self.dry_run)
            .finish_non_exhaustive()
    }
}
