//! The maintenance jobs. Each works on a snapshot while commits go on, then publishes under the lock.

use roaring::RoaringBitmap;

use super::Snapshot;
use super::merge::{mergeable, recheck};
use super::shared::{Reserved, Shared};
use crate::error::Result;
use crate::store::{Changes, Manifest, Row, View, merge_segments, reorder, write_changes};
use crate::tree::{self, Job};

/// One running job. Only one exists at a time.
pub(super) struct Work<'a> {
    shared: &'a Shared,
    /// What the job started from; its segments are the first of every manifest until it ends.
    base: Snapshot,
    parallel: bool,
    proceed: &'a (dyn Fn() -> Result<()> + Sync),
}

impl<'a> Work<'a> {
    pub fn start(
        shared: &'a Shared,
        parallel: bool,
        proceed: &'a (dyn Fn() -> Result<()> + Sync),
    ) -> Result<Work<'a>> {
        let mut publisher = shared.publisher.lock();
        shared.disk.check()?;
        let base = shared.snapshot();
        publisher.reserved = base.view.parts.len();
        Ok(Work { shared, base, parallel, proceed })
    }

    fn job(&self, number: &Reserved) -> Job<'a> {
        Job { disk: &self.shared.disk, number: number.0, parallel: self.parallel, proceed: self.proceed }
    }

    fn publish(&self, change: impl FnOnce(&View, &mut Manifest) -> Result<()>) -> Result<()> {
        let publisher = self.shared.publisher.lock();
        let view = self.shared.snapshot().view;
        let mut manifest = view.manifest.clone();
        change(&view, &mut manifest)?;
        self.shared.publish(&publisher, manifest)
    }

    pub fn merge(self) -> Result<()> {
        let Some(positions) = mergeable(&self.base.view, 0, u64::MAX) else { return Ok(()) };
        let _span = tracing::info_span!("merge", segments = positions.len()).entered();
        let number = Reserved::new(self.shared);
        recheck(&self.base.view.parts[positions.clone()]);
        let merged =
            merge_segments(&self.shared.disk, number.0, &self.base.view, positions.clone(), self.proceed)?;
        self.publish(|_, manifest| {
            manifest.segments.splice(positions, [merged]);
            Ok(())
        })
    }

    /// Puts new rows on the lines. Damage found on the way leaves the checkpoint out of use.
    pub fn insert(self) -> Result<()> {
        let Some(old) = &self.base.checkpoint else { return Ok(()) };
        let _span = tracing::info_span!("insert", rows = self.base.view.rows() - old.now().rows).entered();
        let number = Reserved::new(self.shared);
        old.file().forget_checks();
        match tree::insert(self.job(&number), &self.base.view, old) {
            Ok(entry) => self.publish(|_, manifest| {
                manifest.tree = Some(entry);
                Ok(())
            }),
            Err(error) => old.mark_corrupt(error),
        }
    }

    /// Drops removed rows, stores the rest in the order of new lines, and builds every keyspace anew.
    pub fn recluster(self) -> Result<()> {
        let (base, disk) = (&*self.base.view, &self.shared.disk);
        let _span = tracing::info_span!("recluster", images = base.len()).entered();
        let (segment_number, tree_number) = (Reserved::new(self.shared), Reserved::new(self.shared));
        let job = self.job(&tree_number);
        recheck(&base.parts);
        let (order, lengths) = tree::row_order(job, base)?;
        let (segment, renumbered) = reorder(disk, segment_number.0, base, &order, self.proceed)?;
        drop(order);
        let numbering = base.manifest.numbering + 1;
        let ordered = Manifest { numbering, segments: vec![segment], tree: None, ..base.manifest.clone() };
        let ordered = View::open(&disk.folder, ordered, None)?;
        let tree = (segment.rows > 0).then(|| tree::build(job, &ordered, &lengths)).transpose()?;
        let removals_number = Reserved::new(self.shared);
        self.publish(|now, manifest| {
            manifest.segments.splice(..base.parts.len(), [segment]);
            (manifest.numbering, manifest.tree) = (numbering, tree);
            if manifest.segments.len() == 1 {
                return Ok(());
            }
            // Later segments' removals are in the old numbering, so one more restates them in the new.
            let renumber = |row: Row| {
                renumbered.get(row as usize).copied().unwrap_or_else(|| row - base.rows() + segment.rows)
            };
            let removals: RoaringBitmap =
                now.removed.iter().filter(|&row| !base.removed.contains(row)).map(renumber).collect();
            write_changes(disk, removals_number.0, manifest, &Changes::default(), &removals)
        })
    }
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        self.shared.publisher.lock().reserved = 0;
    }
}
