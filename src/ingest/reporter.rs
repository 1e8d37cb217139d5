//! Tells a run's observer what happens, and no more often than a person can follow.

use std::fmt;
use std::time::{Duration, Instant};

use super::AddOptions;
use crate::error::Result;
use crate::model::{Event, Key, Problem};

/// The least time between two reports of progress.
const PULSE: Duration = Duration::from_millis(40);

pub(super) struct Reporter<'a> {
    pub options: &'a AddOptions,
    pulsed_at: Option<Instant>,
}

impl<'a> Reporter<'a> {
    pub fn new(options: &'a AddOptions) -> Reporter<'a> {
        Reporter { options, pulsed_at: None }
    }

    pub fn tell(&self, event: Event) -> Result<()> {
        self.options.callbacks.tell(event)
    }

    /// Tells of progress, unless that was done a moment ago.
    pub fn pulse(&mut self, event: Event) -> Result<()> {
        if self.pulsed_at.is_some_and(|at| at.elapsed() < PULSE) {
            return Ok(());
        }
        self.pulsed_at = Some(Instant::now());
        self.tell(event)
    }

    pub fn problem(&self, problem: Problem) -> Result<()> {
        self.tell(Event::Problem(problem))
    }

    pub fn skipped(&self, key: impl Into<Key>, cause: impl fmt::Display) -> Result<()> {
        self.problem(Problem::Skipped { key: key.into(), cause: cause.to_string() })
    }
}
