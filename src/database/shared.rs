//! What a writer and its maintenance thread share, and the commit itself.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard, RwLock};

use super::merge::{mergeable, recheck};
use super::{Draft, Options, Snapshot};
use crate::error::{Error, Result, require};
use crate::model::Key;
use crate::store::{Changes, Disk, Folder, Manifest, View, merge_segments, write_changes};

/// A merge of up to this many bytes takes about as long as a commit, so the commit does it.
const SMALL_MERGE_BYTES: u64 = 1 << 20;

/// The right to replace the manifest.
#[derive(Debug, Default)]
pub(super) struct Publisher {
    /// How many segments, from the first, a running job is reading. No other merge may touch them.
    pub reserved: usize,
}

/// Locks are taken in the order of the fields.
#[derive(Debug)]
pub(super) struct Shared {
    pub publisher: Mutex<Publisher>,
    pub draft: Mutex<Draft>,
    /// The same as the draft's, but readers never wait for an edit to get it.
    current: RwLock<Snapshot>,
    /// Dropped last, so that it can delete what the snapshots had mapped.
    pub disk: Disk,
}

impl Shared {
    pub fn open(folder: Folder, options: &Options) -> Result<Shared> {
        let read = |folder: &Folder| match Manifest::read(folder) {
            Err(Error::NoDatabase(_)) if options.create => Ok(None),
            manifest => manifest.map(Some),
        };
        // First without the lock, whose file must not appear in a folder that is not ours.
        read(&folder)?;
        let disk = Disk::lock(folder.clone(), options.fs.clone())?;
        let existing = read(&folder)?;
        let manifest =
            existing.clone().unwrap_or_else(|| Manifest::new(options.schema.clone().unwrap_or_default()));
        let wanted = options.schema.as_ref().unwrap_or(&manifest.schema);
        require!(
            *wanted == manifest.schema,
            Schema: "the database at {:?} has the schema {}, not {wanted}",
            folder.path(),
            manifest.schema
        );
        let (snapshot, _) = Snapshot::at(&Arc::new(folder), manifest.clone(), None)?;
        #[cfg(feature = "pictures")]
        let snapshot = options.features.iter().cloned().try_fold(snapshot, Snapshot::with_feature)?;
        #[cfg(feature = "copies")]
        let snapshot = Snapshot { loader: options.loader.clone(), ..snapshot };
        if existing.is_none() {
            disk.publish(&manifest)?;
        }
        disk.adopt(&manifest)?;
        let draft = Mutex::new(Draft::new(snapshot.clone()));
        Ok(Shared { publisher: Mutex::default(), draft, current: RwLock::new(snapshot), disk })
    }

    pub fn snapshot(&self) -> Snapshot {
        self.current.read().clone()
    }

    /// The first of the threads that wait here commits the changes of them all.
    pub fn commit(&self) -> Result<()> {
        let taken = self.draft.lock().taken;
        let publisher = self.publisher.lock();
        let outcome = self.commit_unless_done(&publisher, taken);
        // In turn, so that threads whose changes are durable leave before the next commit starts.
        MutexGuard::unlock_fair(publisher);
        self.disk.retry_removals();
        outcome
    }

    fn commit_unless_done(&self, publisher: &MutexGuard<Publisher>, taken: u64) -> Result<()> {
        // Also with nothing to write, so that an idle writer lets go of a database that it has lost.
        self.disk.check_lock()?;
        let changes = {
            let mut draft = self.draft.lock();
            if draft.taken > taken {
                return Ok(());
            }
            draft.taken += 1;
            draft.committing = Arc::new(std::mem::take(&mut draft.pending));
            draft.committing.clone()
        };
        if changes.is_empty() {
            return Ok(());
        }
        let _span = tracing::debug_span!("commit", changes = changes.entries.len()).entered();
        self.disk.or_poison(self.write(publisher, &changes))?;
        self.draft.lock().committing = Arc::default();
        // The commit is durable whatever becomes of the merge.
        if let Err(cause) = self.merge_small(publisher) {
            tracing::warn!("could not merge small segments: {cause}");
        }
        Ok(())
    }

    fn write(&self, publisher: &MutexGuard<Publisher>, changes: &Changes) -> Result<()> {
        let view = self.snapshot().view;
        let rows = view.rows() as usize + changes.entries.len();
        require!(rows <= View::MAX_ROWS, "a database holds at most {} rows", View::MAX_ROWS);
        let removals = view.find_all(changes.entries.keys().map(Key::as_bytes))?;
        let mut manifest = view.manifest.clone();
        write_changes(&self.disk, self.disk.take_number(), &mut manifest, changes, &removals)?;
        self.publish(publisher, manifest)
    }

    fn merge_small(&self, publisher: &MutexGuard<Publisher>) -> Result<()> {
        let view = self.snapshot().view;
        let Some(positions) = mergeable(&view, publisher.reserved, SMALL_MERGE_BYTES) else { return Ok(()) };
        let number = Reserved::new(self);
        let mut manifest = view.manifest.clone();
        recheck(&view.parts[positions.clone()]);
        let merged = merge_segments(&self.disk, number.0, &view, positions.clone(), &|| Ok(()))?;
        manifest.segments.splice(positions, [merged]);
        self.publish(publisher, manifest)
    }

    /// Makes a manifest, whose files are durable, the current one, and deletes what it drops.
    pub fn publish(&self, _: &MutexGuard<Publisher>, mut manifest: Manifest) -> Result<()> {
        let old = self.snapshot();
        manifest.next_number = self.disk.next_number();
        // Mapped first, so that a manifest is never published with a file that does not open.
        let (new, damage) = Snapshot::at(&old.folder, manifest, Some(&old))?;
        damage.map_or(Ok(()), Err)?;
        self.disk.publish(&new.view.manifest)?;
        let mut draft = self.draft.lock();
        draft.committed = new.clone();
        *self.current.write() = new.clone();
        drop(draft);
        for file in
            old.view.manifest.files().filter(|file| !new.view.manifest.files().any(|kept| kept == *file))
        {
            self.disk.discard(file.number);
        }
        Ok(())
    }
}

/// A file number whose files are deleted at the end, unless the manifest has come to name them.
pub(super) struct Reserved<'a>(pub u64, &'a Shared);

impl<'a> Reserved<'a> {
    pub fn new(shared: &'a Shared) -> Reserved<'a> {
        Reserved(shared.disk.take_number(), shared)
    }
}

impl Drop for Reserved<'_> {
    fn drop(&mut self) {
        // After a panic, the manifest on disk may be ahead of the snapshot.
        let is_named = self.1.snapshot().view.manifest.files().any(|file| file.number == self.0);
        if !is_named && !std::thread::panicking() {
            self.1.disk.discard(self.0);
        }
    }
}
