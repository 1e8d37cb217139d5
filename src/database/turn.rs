//! A turn: the right, among all threads and processes, to replace the manifest.

use std::cell::RefCell;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{mem, thread};

use parking_lot::FairMutexGuard;

use super::Snapshot;
use super::policy::mergeable;
use super::shared::Shared;
use crate::error::{Error, Result};
use crate::store::{Changes, Duty, Held, Lineage, Manifest, View, merge_segments, write_changes};

/// A commit merges segments itself, up to this many times its own and within these bounds in bytes. That
/// takes a few commits' time, and keeps the segments few while a long job holds up the larger merges.
const SMALL_MERGE: (u64, [u64; 2]) = (16, [1 << 20, 8 << 20]);
/// How often a writer that has kept its turn looks whether another wants it.
const CLAIM_POLL: Duration = Duration::from_millis(2);
/// How long a thread that waits for other writers keeps its own writer's other threads behind it.
const SOLE_WAIT: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub(super) struct Publisher {
    /// What keeps other writers out.
    held: Option<Held>,
    /// Set while they are kept out until the next commit. A thread watches for as long as it lives.
    claim: Option<Arc<()>>,
    /// The last epoch whose commits are known to be durable.
    confirmed: u64,
}

impl Publisher {
    pub fn holding(held: Option<Held>) -> Publisher {
        Publisher { held, claim: None, confirmed: 0 }
    }
}

/// The head of the queue of one writer's threads. [`Turn::take`] waits for other writers too.
pub(super) struct Turn<'a> {
    shared: &'a Shared,
    publisher: FairMutexGuard<'a, Publisher>,
}

impl Shared {
    pub fn queue(&self) -> Turn<'_> {
        Turn { shared: self, publisher: self.publisher.lock() }
    }

    /// The first of the threads that wait here commits the changes of them all. A `patient` one
    /// has no time-out.
    pub fn commit(&self, patient: bool, proceed: &dyn Fn() -> Result<()>) -> Result<()> {
        let (start, taken) = (Instant::now(), self.pending.lock().taken);
        let mut turn = self.queue();
        // Also with nothing to write, so that an idle writer lets go of a database that it has lost.
        self.disk.check_lock()?;
        if self.pending.lock().taken != taken {
            return Ok(());
        }
        let outcome = turn.commit_pending((!patient).then_some(start), proceed);
        if self.withdraws && matches!(outcome, Err(Error::Locked(_) | Error::Interrupted)) {
            self.pending.lock().withdraw();
        }
        outcome
    }
}

impl Turn<'_> {
    /// Waits for the other writers, until the time-out counted from `start`. Returns the latest commit.
    pub fn take(&mut self, start: Instant) -> Result<Snapshot> {
        self.take_unless(Some(start), &|| Ok(()))
    }

    /// As [`Turn::take`], for a commit that is not of the pending edits.
    pub fn take_alone(&mut self, start: Instant) -> Result<Snapshot> {
        // A claim is a promise that no commit comes before the one that it is for.
        if self.is_claimed() {
            self.commit_pending(Some(start), &|| Ok(()))?;
        }
        self.take(start)
    }

    /// With no `start` there is no time-out.
    pub fn take_unless(
        &mut self,
        start: Option<Instant>,
        proceed: &dyn Fn() -> Result<()>,
    ) -> Result<Snapshot> {
        self.shared.disk.check()?;
        if self.publisher.held.is_none() {
            // This writer's other threads have time-outs of their own, so a long wait lets them wait too.
            let (began, publisher) = (Instant::now(), RefCell::new(&mut self.publisher));
            let share = || {
                if began.elapsed() > SOLE_WAIT {
                    FairMutexGuard::bump(&mut publisher.borrow_mut());
                }
                proceed()
            };
            let held = self.shared.disk.lock(Duty::Commit, start, &share)?;
            self.publisher.held = Some(held);
        }
        self.shared.latest()
    }

    /// Keeps the turn until the pending edits are committed, so that no other writer's commit can prove
    /// them wrong. They are committed as soon as another writer waits.
    pub fn claim(&mut self, shared: &Arc<Shared>) -> Result<()> {
        if self.publisher.claim.is_none() {
            let claim = Arc::new(());
            let watched = (Arc::downgrade(shared), Arc::downgrade(&claim));
            let thread = thread::Builder::new().name("quipdb-claim".to_owned());
            thread
                .spawn(move || give_way(&watched.0, &watched.1))
                .map_err(Error::at(shared.disk.folder.path()))?;
            self.publisher.claim = Some(claim);
        }
        Ok(())
    }

    fn is_claimed(&self) -> bool {
        self.publisher.claim.is_some()
    }

    pub fn drop_claim(&mut self) {
        self.publisher.claim = None;
    }

    pub fn commit_pending(&mut self, start: Option<Instant>, proceed: &dyn Fn() -> Result<()>) -> Result<()> {
        if self.shared.pending.lock().draft.changes.is_empty() {
            self.drop_claim();
            self.shared.disk.retire(std::iter::empty());
            return self.confirm();
        }
        self.take_unless(start, proceed)?;
        self.drop_claim();
        let latest = self.shared.current.read().clone();
        let mut pending = self.shared.pending.lock();
        // Its files are unmapped after the turn, when nobody is waiting for that.
        let (_earlier, changes) = (pending.draft.base.clone(), pending.take(latest));
        drop(pending);
        self.write(&changes, false)
    }

    /// Makes durable the commits of others that this writer has seen, since its answers rest on them.
    pub fn confirm(&mut self) -> Result<()> {
        let epoch = self.shared.current.read().1;
        if self.publisher.confirmed != epoch {
            self.shared.disk.confirm()?;
            self.publisher.confirmed = epoch;
        }
        Ok(())
    }

    /// Commits changes on top of the latest commit, once the turn is taken.
    pub fn write(&mut self, changes: &Changes, is_transaction: bool) -> Result<()> {
        if changes.is_empty() {
            return self.confirm();
        }
        let _span = tracing::debug_span!("commit", changes = changes.entries.len()).entered();
        let (disk, view) = (&self.shared.disk, self.shared.known().view);
        let written = disk.or_poison(write_changes(disk, &view, changes))?;
        let merged = self.merge_small(&view, &written).unwrap_or_else(|cause| {
            tracing::warn!("could not merge small segments: {cause}");
            None
        });
        disk.or_poison(self.install(
            merged.unwrap_or_else(|| written.clone()),
            is_transaction,
            Some(&written),
        ))
    }

    /// The manifest that `written`, which follows `view`, becomes when its last small segments are one.
    fn merge_small(&self, view: &View, written: &Manifest) -> Result<Option<Manifest>> {
        let (disk, tail) = (&self.shared.disk, view.part_from(view.tail().start));
        let (own, (times, [least, most])) =
            (written.segments.last().map_or(0, |own| own.file.len), SMALL_MERGE);
        let bytes = (own * times).clamp(least, most);
        if mergeable(written, tail, bytes).is_none() {
            return Ok(None);
        }
        let reserved = disk.reserved();
        let free = view.parts.partition_point(|part| part.segment.first_commit() <= reserved);
        let Some(positions) = mergeable(written, tail.max(free), bytes) else { return Ok(None) };
        let view = View::open(&disk.folder, written.clone(), Some((view, Lineage::Same)))?;
        let mut manifest = written.clone();
        let number = manifest.take_number();
        let merged = merge_segments(disk, number, &view, positions.clone(), &|| Ok(()));
        manifest.segments.splice(positions, [merged.inspect_err(|_| disk.discard(number))?]);
        Ok(Some(manifest))
    }

    /// Makes a manifest, whose files are durable, the current one, and deletes what it drops. The turn
    /// has been taken, and must be taken again after this.
    pub fn publish(&mut self, manifest: Manifest) -> Result<()> {
        self.install(manifest, false, None)
    }

    /// As [`Turn::publish`], for a commit after which the pending edits must be made again.
    pub fn publish_commit(&mut self, manifest: Manifest) -> Result<()> {
        self.shared.disk.or_poison(self.install(manifest, true, None))
    }

    /// `unmerged` is a commit's manifest before its small merge.
    fn install(
        &mut self,
        mut manifest: Manifest,
        is_transaction: bool,
        unmerged: Option<&Manifest>,
    ) -> Result<()> {
        let (shared, disk) = (self.shared, &self.shared.disk);
        let (old, epoch) = shared.current.read().clone();
        manifest.seal();
        // Mapped first, so that a manifest is never published with a file that does not open.
        let (new, mut damage) = Snapshot::at(&old.folder, manifest, Some((&old, Lineage::Same)))?;
        damage.pop().map_or(Ok(()), Err)?;
        disk.stage(&new.view.manifest)?;
        let (installing, epoch) = (shared.installing.lock(), epoch + u64::from(is_transaction));
        disk.switch()?;
        *shared.current.write() = (new.clone(), epoch);
        drop(installing);
        let mut pending = shared.pending.lock();
        let replaced =
            (mem::replace(&mut pending.draft.base, new.clone()), mem::take(&mut pending.draft.committing));
        drop(pending);
        // The next writer need not wait for this sync: it deletes nothing before one of its own.
        self.release();
        drop(replaced);
        disk.confirm()?;
        self.publisher.confirmed = epoch;
        let earlier = unmerged.unwrap_or(&old.view.manifest).numbers();
        let dropped: Vec<_> = earlier.filter(|&number| !new.view.manifest.names(number)).collect();
        drop(old);
        disk.retire(dropped.into_iter());
        Ok(())
    }

    fn release(&mut self) {
        if !self.is_claimed() || self.shared.disk.check().is_err() {
            (self.publisher.held, self.publisher.claim) = (None, None);
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

/// Commits for a writer with a claim, once another writer is waiting.
fn give_way(shared: &Weak<Shared>, claim: &Weak<()>) {
    while claim.strong_count() > 0 {
        thread::sleep(CLAIM_POLL);
        let Some(shared) = shared.upgrade().filter(|_| claim.strong_count() > 0) else { return };
        if shared.disk.is_awaited(Duty::Commit).unwrap_or(true) {
            let mut turn = shared.queue();
            if claim.strong_count() > 0 {
                let outcome = turn.commit_pending(None, &|| Ok(()));
                outcome.unwrap_or_else(|cause| {
                    tracing::warn!("could not commit for a writer that waits: {cause}")
                });
            }
        }
    }
}
