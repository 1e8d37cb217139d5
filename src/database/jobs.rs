//! The maintenance jobs. Each works on a snapshot while commits go on, then publishes in a turn.

use std::cell::RefCell;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::Snapshot;
use super::policy::mergeable;
use super::shared::Shared;
use crate::error::Result;
use crate::store::{Lineage, Manifest, Row, Run, SledEntry, View, merge_segments, reorder};
use crate::tree::{self, Checkpoint, Job};

/// How much longer than the time-out a job waits to publish, so that a short one does not waste its work.
const PATIENCE: Duration = Duration::from_secs(30);

/// The one job that runs, in any process.
pub(super) struct Work<'a> {
    shared: &'a Shared,
    job: Job<'a>,
    /// What it started from. Only it changes these runs and segments until it ends.
    base: Snapshot,
    /// The files of these are deleted at the end, unless the manifest has come to name them.
    numbers: RefCell<Vec<u64>>,
}

impl<'a> Work<'a> {
    /// The caller has the duty to maintain.
    pub fn start(shared: &'a Shared, job: Job<'a>) -> Result<Work<'a>> {
        let mut turn = shared.queue();
        let base = turn.take_unless(Some(Instant::now()), job.proceed)?;
        shared.disk.sweep(&base.view.manifest)?;
        shared.disk.reserve(base.view.manifest.commit)?;
        Ok(Work { shared, job, base, numbers: RefCell::default() })
    }

    fn take_number(&self) -> u64 {
        *self.numbers.borrow_mut().push_mut(self.shared.disk.take_job_number(&self.base.view.manifest))
    }

    fn publish(&self, change: impl FnOnce(&View) -> Result<Manifest>) -> Result<()> {
        let mut turn = self.shared.queue();
        let now = turn.take_unless(Some(Instant::now() + PATIENCE), self.job.proceed)?;
        turn.publish(change(&now.view)?)
    }

    fn amend(&self, change: impl FnOnce(&mut Manifest)) -> Result<()> {
        self.publish(|now| {
            let mut manifest = now.manifest.clone();
            change(&mut manifest);
            Ok(manifest)
        })
    }

    pub fn merge(self) -> Result<()> {
        let view = &self.base.view;
        let Some(positions) = mergeable(&view.manifest, view.part_from(view.tail().start), u64::MAX) else {
            return Ok(());
        };
        let _span = tracing::info_span!("merge", segments = positions.len()).entered();
        let merged =
            merge_segments(self.job.disk, self.take_number(), view, positions.clone(), self.job.proceed)?;
        self.amend(|manifest| drop(manifest.segments.splice(positions, [merged])))
    }

    /// Puts the tail on the last run's lines. Damage found on the way leaves the checkpoint out of use.
    pub fn insert(self) -> Result<()> {
        let Some(position) = self.base.view.manifest.runs.len().checked_sub(1) else { return Ok(()) };
        let _span = tracing::info_span!("insert", rows = self.base.view.tail().len()).entered();
        let view = &self.base.view;
        let has_its_features = |old: &&Checkpoint| {
            let mut features = 0..view.schema().features().len();
            old.has(view.schema().primary())
                && features.all(|feature| old.has(feature) || !view.holds(feature, view.tail()))
        };
        let old = self.base.sound_checkpoint(position).filter(has_its_features);
        let Some((old, sled)) = old.zip(self.intact_sled(position)) else {
            return self.recluster(position);
        };
        old.file().forget_checks();
        let insert = || {
            let view = self.order_tail(old)?;
            self.through_sled(&view, (position, sled), old.rows().start..view.rows(), Some(old))
        };
        let is_done = insert().or_else(|error| old.mark_corrupt(error).map(|()| true))?;
        if is_done { Ok(()) } else { self.start_again()?.recluster(position) }
    }

    /// Publishes the tail as one segment, in the order of the lines that its rows will join. Returns
    /// the base as that leaves it.
    fn order_tail(&self, index: &Checkpoint) -> Result<View> {
        let (base, job) = (&*self.base.view, self.job);
        let (position, mut manifest) = (base.part_from(base.tail().start), base.manifest.clone());
        if position < base.parts.len() {
            base.recheck(position..base.parts.len());
            let order = tree::insertion_order(job, base, base.first_of(position)..base.rows(), index)?;
            let reordered = reorder(job.disk, self.take_number(), base, position, &order, job.proceed)?;
            self.publish(|now| reordered.apply(job.disk, now))?;
            manifest = reordered.apply(job.disk, base)?;
        }
        View::open(&job.disk.folder, manifest, Some((base, Lineage::Same)))
    }

    /// Replaces a run's checkpoint from sled, or failing that from the store.
    pub fn export(self, position: usize) -> Result<()> {
        let _span = tracing::info_span!("export", run = position).entered();
        let rows = self.base.view.manifest.runs[position].rows.clone();
        match self.intact_sled(position) {
            Some(sled) if self.through_sled(&self.base.view, (position, sled), rows, None)? => Ok(()),
            _ => self.start_again()?.recluster(position),
        }
    }

    /// The number of a run's sled folder, if sled can open it.
    fn intact_sled(&self, position: usize) -> Option<u64> {
        let (number, digest) = self.base.view.manifest.runs[position].closed_sled()?;
        (tree::can_run_sled() && tree::check_sled_files(&self.base.folder.tree(number), digest).is_ok())
            .then_some(number)
    }

    /// Gives a run a new checkpoint of these rows out of its sled folder. Returns whether sled did its part.
    fn through_sled(
        &self,
        view: &View,
        (position, number): (usize, u64),
        rows: Range<Row>,
        old: Option<&Checkpoint>,
    ) -> Result<bool> {
        // From here on, a kill leaves a folder that nobody trusts.
        self.amend(|manifest| manifest.runs[position].sled = Some(SledEntry { number, digest: None }))?;
        let run = tree::insert(
            self.job,
            view,
            (rows, &self.base.view.manifest.runs[position]),
            old,
            [number, self.take_number()],
        )?;
        run.map_or(Ok(false), |run| self.amend(|manifest| manifest.runs[position] = run).map(|()| true))
    }

    fn start_again(self) -> Result<Work<'a>> {
        let (shared, job) = (self.shared, self.job);
        drop(self);
        Work::start(shared, job)
    }

    /// Damage found on the way leaves the checkpoint out of use.
    pub fn refill(self, position: usize) -> Result<()> {
        let _span = tracing::info_span!("refill", run = position).entered();
        let Some(checkpoint) = self.base.sound_checkpoint(position) else { return Ok(()) };
        checkpoint.file().forget_checks();
        match tree::refill(self.job, self.base.schema(), checkpoint, self.take_number()) {
            Ok(sled) => self.amend(|manifest| manifest.runs[position].sled = sled),
            Err(error) => checkpoint.mark_corrupt(error),
        }
    }

    /// Makes one run of all rows from a run's on: without the removed ones, and in the order of new lines.
    pub fn recluster(self, run: usize) -> Result<()> {
        let (base, job) = (&*self.base.view, self.job);
        let position =
            base.part_from(base.manifest.runs.get(run).map_or(base.tail().start, |run| run.rows.start));
        if position == base.parts.len() {
            return Ok(());
        }
        let rows = base.first_of(position)..base.rows();
        let _span = tracing::info_span!("recluster", run, rows = rows.len()).entered();
        base.recheck(position..base.parts.len());
        let (order, lengths) = tree::row_order(job, base, rows)?;
        let reordered = reorder(job.disk, self.take_number(), base, position, &order, job.proceed)?;
        drop(order);
        let build = || -> Result<Run> {
            let manifest = reordered.apply(job.disk, base)?;
            let ordered = View::open(&job.disk.folder, manifest, Some((base, Lineage::Same)))?;
            tree::build(job, &ordered, reordered.rows(), &lengths, [self.take_number(), self.take_number()])
        };
        let run = (!reordered.rows().is_empty()).then(build).transpose()?;
        self.publish(|now| {
            let mut manifest = reordered.apply(job.disk, now)?;
            manifest.runs.extend(run);
            Ok(manifest)
        })
    }
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        // After a panic, the manifest on disk may be ahead of the snapshot.
        if !std::thread::panicking() {
            let view = self.shared.known().view;
            let unnamed = self.numbers.take().into_iter().filter(|&number| !view.manifest.names(number));
            unnamed.for_each(|number| self.shared.disk.discard(number));
        }
    }
}
