//! What to group, and how the caller follows the work.

use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;

use crate::copies::candidates::Collection;
use crate::error::{Result, require};
use crate::filter::Filter;
use crate::model::{Callbacks, Key, Phase, Prefix, Transform, callback_setters};

/// What [`Snapshot::duplicates`](crate::Snapshot::duplicates) looks for.
///
/// By default it groups all pictures, with their edited, mirrored and turned copies.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DuplicateOptions {
    pub(super) prefixes: Vec<Prefix>,
    pub(super) filter: Filter,
    pub(super) preferred: Vec<Prefix>,
    pub(super) protected: Vec<Prefix>,
    pub(super) identical: bool,
    pub(super) crop: bool,
    upright: bool,
    pub(super) callbacks: Callbacks,
}

impl DuplicateOptions {
    /// The defaults.
    pub fn new() -> DuplicateOptions {
        DuplicateOptions::default()
    }

    /// Looks only at keys under this prefix, or under another that is given too.
    pub fn prefix(mut self, prefix: Prefix) -> DuplicateOptions {
        self.prefixes.push(prefix);
        self
    }

    /// Looks only at the records that pass, so a keeper passes too.
    pub fn filter(self, passing: impl Into<Filter>) -> DuplicateOptions {
        DuplicateOptions { filter: self.filter.and(passing), ..self }
    }

    /// Keeps a file under this prefix rather than its source elsewhere, which then stays as a version.
    /// Earlier prefixes come first. It must cover a picture that is looked at.
    pub fn prefer(mut self, prefix: Prefix) -> DuplicateOptions {
        self.preferred.push(prefix);
        self
    }

    /// Lists nothing under this prefix as spare. It must be a folder or cover a record.
    pub fn protect(mut self, prefix: Prefix) -> DuplicateOptions {
        self.protected.push(prefix);
        self
    }

    /// Groups only files with equal bytes, which decodes nothing. It goes with neither of the next two.
    pub fn identical(self) -> DuplicateOptions {
        DuplicateOptions { identical: true, ..self }
    }

    /// Also groups crops from any position with their sources. This decodes every file and searches for it.
    pub fn crop(self) -> DuplicateOptions {
        DuplicateOptions { crop: true, ..self }
    }

    /// Does not count mirror images and quarter turns as related.
    pub fn no_transforms(self) -> DuplicateOptions {
        DuplicateOptions { upright: true, ..self }
    }

    callback_setters!();

    pub(super) fn begin(&self, phase: Phase, total: usize) -> Progress<'_> {
        Progress { callbacks: &self.callbacks, phase, done: AtomicUsize::new(0), total }
    }

    /// A slip in a prefix would keep the wrong files without a word, so each has to name something.
    pub(super) fn check(&self, collection: &Collection) -> Result<()> {
        require!(
            !self.identical || !self.crop && !self.upright,
            "identical compares only bytes, so it goes with neither crop nor no-transforms"
        );
        let rows = |prefix| collection.source.view.records(Some(prefix), &[]).map_ok(|found| found.0);
        for prefix in &self.preferred {
            require!(
                rows(prefix).process_results(|mut rows| rows.any(|row| collection.eligible.contains(row)))?,
                "prefer: {} holds no picture that is looked at: no key is under it, or it must be searched too",
                Key::from(prefix.stem())
            );
        }
        for prefix in &self.protected {
            let path = Key::from(prefix.stem());
            require!(
                rows(prefix).next().is_some() || path.to_path().is_dir(),
                "protect: {path} is no folder, and no key is under it"
            );
        }
        Ok(())
    }

    pub(super) fn transforms(&self) -> &'static [Transform] {
        if self.upright { &[Transform::None] } else { &Transform::ALL }
    }
}

/// The count of one phase, which threads share.
pub(super) struct Progress<'a> {
    callbacks: &'a Callbacks,
    phase: Phase,
    done: AtomicUsize,
    total: usize,
}

impl Progress<'_> {
    /// With no steps, it only gives the caller a chance to stop.
    pub fn advance(&self, steps: usize) -> Result<()> {
        let done = self.done.fetch_add(steps, Ordering::Relaxed) + steps;
        self.callbacks.tell(self.phase.at(done, self.total))
    }
}
