//! The settings of `add` and `watch`.

use std::num::NonZero;

use crate::model::{Callbacks, callback_setters};

/// More would only take memory, and starting them takes long.
pub(super) const MAX_THREADS: usize = 1024;

/// Settings for [`Database::add`](crate::Database::add) and [`Database::watch`](crate::Database::watch).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AddOptions {
    pub(super) prune: bool,
    pub(super) force: bool,
    pub(super) retry: bool,
    pub(super) hidden: bool,
    pub(super) confined: bool,
    pub(super) excludes: Vec<String>,
    pub(super) max_megapixels: Option<u32>,
    pub(super) threads: Option<NonZero<usize>>,
    pub(super) callbacks: Callbacks,
}

impl AddOptions {
    /// The defaults, with which no record is removed.
    pub fn new() -> AddOptions {
        AddOptions::default()
    }

    /// Whether to forget the files that are gone. `watch` always does.
    pub fn prune(self, prune: bool) -> AddOptions {
        AddOptions { prune, ..self }
    }

    /// Whether to forget them even if their drive seems to be unplugged or swapped. `add` refuses
    /// this unless it prunes.
    pub fn force(self, force: bool) -> AddOptions {
        AddOptions { force, ..self }
    }

    /// Whether to decode again the files that failed before and have not changed.
    pub fn retry(self, retry: bool) -> AddOptions {
        AddOptions { retry, ..self }
    }

    /// Whether to look at files and folders whose names start with a dot.
    pub fn hidden(self, hidden: bool) -> AddOptions {
        AddOptions { hidden, ..self }
    }

    /// Whether to stay inside the folders given, and pass over the links that lead out of them.
    pub fn confined(self, confined: bool) -> AddOptions {
        AddOptions { confined, ..self }
    }

    /// Passes over the files and folders whose name, or the end of whose path, matches this glob.
    pub fn exclude(mut self, glob: impl Into<String>) -> AddOptions {
        self.excludes.push(glob.into());
        self
    }

    /// Refuses pictures of more than this many million pixels. The default is 500.
    pub fn max_megapixels(self, max_megapixels: u32) -> AddOptions {
        AddOptions { max_megapixels: Some(max_megapixels), ..self }
    }

    /// Reads this many files at a time, up to 1,024. The default, and 0, is the size of the current
    /// rayon pool.
    pub fn threads(self, threads: usize) -> AddOptions {
        AddOptions { threads: NonZero::new(threads), ..self }
    }

    callback_setters!();

    pub(super) fn thread_count(&self) -> usize {
        self.threads.map_or_else(rayon::current_num_threads, NonZero::get)
    }
}
