//! A writer's uncommitted edits. They are kept as they were asked for, so that they can be made again
//! on top of whatever another writer commits first.

use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::{fmt, mem};

use super::{Draft, Snapshot};
use crate::error::{Error, Result};
use crate::store::Changes;

/// A change that reads what it needs from the draft, and checks before it changes anything.
pub(crate) trait Edit<T>: Fn(&mut Draft) -> Result<T> + Send + 'static {}

impl<T, F: Fn(&mut Draft) -> Result<T> + Send + 'static> Edit<T> for F {}

pub(super) struct Pending {
    pub draft: Draft,
    edits: Vec<(ThreadId, Box<dyn Edit<()>>)>,
    /// The writer's epoch when an edit first read from the draft.
    decided_in: Option<u64>,
    /// How many times a commit has taken the changes.
    pub taken: u64,
    /// Why edits could not be made again, each for the thread that asked for it.
    refusals: Vec<(ThreadId, Error)>,
}

impl Pending {
    pub fn new(base: Snapshot) -> Pending {
        Pending {
            draft: Draft::new(base),
            edits: Vec::new(),
            decided_in: None,
            taken: 0,
            refusals: Vec::new(),
        }
    }

    /// Lets the next edit read from the latest commit.
    pub fn rebase(&mut self, (latest, epoch): (Snapshot, u64)) {
        self.draft.base = latest;
        self.decided_in = self.decided_in.filter(|_| !self.edits.is_empty()).or(Some(epoch));
    }

    /// An edit that changes nothing is over, and its answer stands.
    pub fn apply<T>(&mut self, edit: impl Edit<T>) -> Result<T> {
        let (before, outcome) = (self.draft.writes, edit(&mut self.draft)?);
        if self.draft.writes != before {
            self.edits
                .push((thread::current().id(), Box::new(move |draft: &mut Draft| edit(draft).map(drop))));
        }
        Ok(outcome)
    }

    /// Makes the edits again if `latest` has commits that they were not decided on. One that can no
    /// longer be made is left out. No commit is being written.
    pub fn catch_up(&mut self, (latest, epoch): (Snapshot, u64)) {
        self.draft.base = latest;
        if self.decided_in.replace(epoch).is_some_and(|then| then != epoch) {
            self.replay();
        }
    }

    /// Discards this thread's edits. No commit is being written.
    pub fn withdraw(&mut self) {
        self.edits.retain(|(thread, _)| *thread != thread::current().id());
        self.replay();
    }

    fn replay(&mut self) {
        self.draft = Draft::new(self.draft.base.clone());
        self.edits.retain(|(thread, edit)| {
            let refusal = edit(&mut self.draft).err();
            refusal.map(|refusal| self.refusals.push((*thread, refusal))).is_none()
        });
    }

    /// The changes to commit on top of `latest`.
    pub fn take(&mut self, latest: (Snapshot, u64)) -> Arc<Changes> {
        self.catch_up(latest);
        (self.edits, self.decided_in) = (Vec::new(), None);
        self.taken += 1;
        self.draft.committing = Arc::new(mem::take(&mut self.draft.changes));
        self.draft.committing.clone()
    }

    /// Fails if one of a thread's edits, or with `None` of any thread's, was left out.
    pub fn report(&mut self, thread: Option<ThreadId>) -> Result<()> {
        let mut own = self.refusals.extract_if(.., |(asker, _)| thread.is_none_or(|thread| thread == *asker));
        let first = own.next();
        own.for_each(|(_, refusal)| tracing::warn!("one more edit was left out: {refusal}"));
        first.map_or(Ok(()), |(_, refusal)| Err(refusal))
    }
}

impl fmt::Debug for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").field("edits", &self.edits.len()).finish_non_exhaustive()
    }
}
