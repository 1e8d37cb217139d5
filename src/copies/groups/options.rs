//! What to group, and how the caller follows the work.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;

use crate::copies::candidates::Collection;
use crate::error::{Error, Result, require};
use crate::model::{Key, Prefix, Transform};

/// What [`Snapshot::duplicates`](crate::Snapshot::duplicates) looks for.
///
/// By default it groups all pictures, with their edited, mirrored and turned copies.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DuplicateOptions {
    pub(super) prefixes: Vec<Prefix>,
    pub(super) preferred: Vec<Prefix>,
    pub(super) protected: Vec<Prefix>,
    pub(super) identical: bool,
    pub(super) crop: bool,
    upright: bool,
    pub(super) reporter: Reporter,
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

    /// Reports to `observer`, from any thread. If it breaks, the work ends with [`Error::Interrupted`].
    pub fn observer(
        self,
        observer: impl Fn(DuplicateEvent) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> DuplicateOptions {
        DuplicateOptions { reporter: Reporter(Some(Arc::new(observer))), ..self }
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
                rows(prefix).process_results(|mut rows| rows.any(|row| collection.contains(row)))?,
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

/// What an observer of [`Snapshot::duplicates`](crate::Snapshot::duplicates) is told.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum DuplicateEvent<'a> {
    /// How far a stage has come.
    Progress {
        /// The stage.
        stage: DuplicateStage,
        /// The steps done.
        done: usize,
        /// The steps in all.
        total: usize,
    },
    /// A file is in no group, because it is gone or has changed ([`Error::Invalid`]) or could not be read.
    LeftOut {
        /// Its key.
        key: &'a Key,
        /// What is wrong with it.
        cause: &'a Error,
    },
}

/// A stage of the search for duplicates. It displays as a few words for a progress bar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DuplicateStage {
    /// Reading the descriptors.
    Reading,
    /// Looking for borders, bars and screenshots.
    Framing,
    /// Finding the pairs that may be related.
    Pairing,
    /// Searching for each picture's source.
    Cropping,
    /// Checking that files are as they were indexed.
    Checking,
    /// Comparing the pairs' pixels.
    Confirming,
    /// Comparing related pictures at full size, to tell which are spare.
    Comparing,
}

impl fmt::Display for DuplicateStage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            DuplicateStage::Reading => "reading descriptors",
            DuplicateStage::Framing => "finding borders",
            DuplicateStage::Comparing => "finding spare files",
            DuplicateStage::Pairing => "finding pairs",
            DuplicateStage::Cropping => "finding crops",
            DuplicateStage::Checking => "checking files",
            DuplicateStage::Confirming => "confirming pairs",
        })
    }
}

type Observer = dyn Fn(DuplicateEvent) -> ControlFlow<()> + Send + Sync;

/// The observer, if there is one.
#[derive(Clone, Default)]
pub(super) struct Reporter(Option<Arc<Observer>>);

impl fmt::Debug for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reporter").field(&self.0.is_some()).finish()
    }
}

impl Reporter {
    pub fn tell(&self, event: DuplicateEvent) -> Result<()> {
        let stopped = self.0.as_ref().is_some_and(|observer| observer(event).is_break());
        if stopped { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub fn stage(&self, stage: DuplicateStage, total: usize) -> Progress<'_> {
        Progress { reporter: self, stage, done: AtomicUsize::new(0), total }
    }
}

/// The count of one stage, which threads share.
pub(super) struct Progress<'a> {
    reporter: &'a Reporter,
    stage: DuplicateStage,
    done: AtomicUsize,
    total: usize,
}

impl Progress<'_> {
    /// With no steps, it only gives the caller a chance to interrupt.
    pub fn advance(&self, steps: usize) -> Result<()> {
        let done = self.done.fetch_add(steps, Ordering::Relaxed) + steps;
        self.reporter.tell(DuplicateEvent::Progress { stage: self.stage, done, total: self.total })
    }
}
