//! Where spare files go, and how the caller follows the work.

use std::path::PathBuf;

use crate::model::{Callbacks, callback_setters};

/// Settings for [`Database::clean`](crate::Database::clean). By default, files go to the system's trash.
#[derive(Clone, Debug, Default)]
#[must_use]
#[non_exhaustive]
pub struct CleanOptions {
    pub(crate) to: Option<PathBuf>,
    pub(crate) dry_run: bool,
    pub(crate) callbacks: Callbacks,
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

    callback_setters!();
}
