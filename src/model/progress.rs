//! How a caller follows a long call, and how it stops one.

use std::fmt;
use std::sync::Arc;

use super::{Problem, Tally};
use crate::error::{Error, Result};

/// What a long call tells its observer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// How far a phase has come. A phase may come again, and then counts from 0.
    Progress {
        /// The phase.
        phase: Phase,
        /// The steps done.
        done: usize,
        /// The steps in all, if that is known yet.
        total: Option<usize>,
    },
    /// `watch` has nothing to do. It says so ten times a second.
    Waiting,
    /// Something was left out, and the call goes on.
    Problem(Problem),
    /// These changes, made since the last such event, are durable. `watch` sends one when its first
    /// scan is complete, even if all counts are 0.
    Committed(Tally),
}

/// A part of a long call. It displays as a few words for a progress bar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Listing folders, and comparing them with the records.
    Scanning,
    /// Reading new and changed files.
    Reading,
    /// Computing from files what their records lack.
    Filling,
    /// Reading the descriptors.
    Loading,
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
    /// Moving spare files away.
    Cleaning,
}

impl Phase {
    pub(crate) fn at(self, done: usize, total: impl Into<Option<usize>>) -> Event {
        Event::Progress { phase: self, done, total: total.into() }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Phase::Scanning => "scanning",
            Phase::Reading => "reading",
            Phase::Filling => "filling",
            Phase::Loading => "reading descriptors",
            Phase::Framing => "finding borders",
            Phase::Pairing => "finding pairs",
            Phase::Cropping => "finding crops",
            Phase::Checking => "checking files",
            Phase::Confirming => "confirming pairs",
            Phase::Comparing => "finding spare files",
            Phase::Cleaning => "cleaning",
        })
    }
}

/// The caller's two functions, as options hold them.
#[derive(Clone, Default)]
pub(crate) struct Callbacks {
    pub observer: Option<Arc<dyn Fn(Event) + Send + Sync>>,
    pub stop: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

impl Callbacks {
    pub fn proceed(&self) -> Result<()> {
        self.stop.as_ref().map_or(Ok(()), |stop| proceed(&**stop))
    }

    /// Tells the observer, and then asks whether to go on.
    pub fn tell(&self, event: Event) -> Result<()> {
        if let Some(observer) = &self.observer {
            observer(event);
        }
        self.proceed()
    }
}

impl fmt::Debug for Callbacks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Callbacks")
    }
}

/// Fails with [`Error::Interrupted`] once the caller wants the work to stop.
pub(crate) fn proceed(stop: impl Fn() -> bool) -> Result<()> {
    if stop() { Err(Error::Interrupted) } else { Ok(()) }
}

/// Gives options with a field `callbacks` their `observer` and `until`.
macro_rules! callback_setters {
    () => {
        /// Tells `observer` of progress and problems. It may be called from any thread.
        pub fn observer(mut self, observer: impl Fn($crate::model::Event) + Send + Sync + 'static) -> Self {
            self.callbacks.observer = Some(std::sync::Arc::new(observer));
            self
        }

        /// Ends the call soon after `stop` returns true. It is called often, and from any thread.
        /// What has been done is kept.
        pub fn until(mut self, stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
            self.callbacks.stop = Some(std::sync::Arc::new(stop));
            self
        }
    };
}
pub(crate) use callback_setters;
