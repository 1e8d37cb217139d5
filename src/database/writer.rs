//! The writer.

use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use super::maintenance::Maintenance;
use super::pending::Edit;
use super::policy::Task;
use super::schemas::Schemas;
use super::shared::Shared;
use super::{Draft, Options, Snapshot, edits};
use crate::error::Result;
use crate::filter::Filter;
use crate::model::{Attribute, Entry, Key, Match, Prefix, Schema, proceed};
use crate::search::Query;
use crate::store::{Disk, Folder, Journal, Journals};

/// A database that is open for writing. Threads can share it, and any number can be open, in any
/// processes: they take turns by commit, and each read sees the latest commit of any of them.
///
/// Changes are held in memory, and reads do not see them, until [`Database::commit`]. Each call
/// that makes changes is whole or absent in a commit. Dropping the database discards what is not
/// committed; [`Database::close`] commits it. To keep several calls together, use [`Database::transaction`].
///
/// After a failed commit or sync, every write gives [`Error::MustReopen`](crate::Error::MustReopen).
#[derive(Debug)]
pub struct Database {
    pub(super) shared: Arc<Shared>,
    pub(super) maintenance: Arc<Maintenance>,
    pub(super) schemas: Schemas,
    journals: Journals,
}

impl Database {
    /// Opens a database, or creates one with the default schema. [`Options`] has other choices.
    ///
    /// # Errors
    /// Those of [`Snapshot::open`]. [`Error::Locked`](crate::Error::Locked) if it has to be created or
    /// migrated, and gets no turn in time.
    pub fn open(path: impl AsRef<Path>) -> Result<Database> {
        Options::new().open(path)
    }

    pub(super) fn open_with(path: &Path, options: Options) -> Result<Database> {
        let shared = Arc::new(Shared::open(Folder::new(path)?, &options)?);
        let maintenance = Maintenance::new(shared.clone(), &options);
        maintenance.wake();
        Ok(Database {
            schemas: Schemas::new(&shared.known()),
            shared,
            maintenance,
            journals: Journals::default(),
        })
    }

    /// The database's folder.
    pub fn path(&self) -> &Path {
        self.shared.disk.folder.path()
    }

    /// What the database stores for each picture, as of the last commit.
    pub fn schema(&self) -> &Schema {
        &self.schemas.of(&self.snapshot()).schema
    }

    /// The last commit, for reading. This is cheap, and never waits for a write. If another writer's
    /// commit cannot be opened, it logs why and gives the one before; [`Snapshot::refresh`] returns the error.
    pub fn snapshot(&self) -> Snapshot {
        self.shared.latest().unwrap_or_else(|cause| {
            tracing::warn!("reading an earlier commit, since the latest does not open: {cause}");
            self.shared.known()
        })
    }

    /// Searches the last commit.
    ///
    /// # Errors
    /// As [`Snapshot::search`].
    pub fn search(&self, query: &Query) -> Result<Vec<Match>> {
        self.shared.latest()?.search(query)
    }

    /// The record and descriptor under a key in the last commit.
    ///
    /// # Errors
    /// As [`Snapshot::get`].
    pub fn get(&self, key: impl AsRef<[u8]>) -> Result<Option<Entry>> {
        self.shared.latest()?.get(key)
    }

    /// Whether the last commit has a record under a key.
    ///
    /// # Errors
    /// As [`Snapshot::contains`].
    pub fn contains(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        self.shared.latest()?.contains(key)
    }

    /// The number of images in the last commit.
    pub fn len(&self) -> usize {
        self.snapshot().len()
    }

    /// Whether the last commit has no images.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Reads and changes the latest commit with no other edit in between. If another writer commits
    /// before this one does, the edit is made again on top of that.
    pub(crate) fn edit<T>(&self, edit: impl Edit<T>) -> Result<T> {
        self.shared.disk.check()?;
        let mut pending = self.shared.pending.lock();
        pending.rebase(self.shared.follow()?);
        pending.apply(edit)
    }

    /// Reads the latest commit with the changes since.
    pub(crate) fn peek<T>(&self, read: impl FnOnce(&Draft) -> Result<T>) -> Result<T> {
        let mut pending = self.shared.pending.lock();
        pending.draft.base = self.shared.latest()?;
        read(&pending.draft)
    }

    /// Adds an entry, or replaces the one under its key.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if the descriptor does not fit the schema, an attribute has
    /// another type than its name has here, or the key or value is too long.
    pub fn insert(&self, entry: Entry) -> Result<()> {
        self.insert_all([entry])
    }

    /// Inserts all of a batch, or on an error none of it.
    ///
    /// # Errors
    /// As [`Database::insert`].
    pub fn insert_all(&self, entries: impl IntoIterator<Item = Entry>) -> Result<()> {
        let edit = edits::insert_all(entries);
        self.shared.disk.check()?;
        let mut pending = self.shared.pending.lock();
        pending.rebase(self.shared.current.read().clone());
        let outcome = pending.apply(edit.clone());
        drop(pending);
        // Only a refusal is worth a look at the disk, where the schema may have changed.
        outcome.or_else(|_| self.edit(edit))
    }

    /// Sets some of a record's attributes, and takes away those given `None`. The descriptor stays where
    /// it is. Returns whether there is such a record.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if a value has another type than its name has here.
    pub fn set_attributes(
        &self,
        key: impl AsRef<[u8]>,
        attributes: impl IntoIterator<Item = (impl Into<String>, Option<Attribute>)>,
    ) -> Result<bool> {
        self.edit(edits::set_attributes(key.as_ref().into(), edits::settings(attributes)))
    }

    /// As [`Database::set_attributes`] for every record that passes, and counts them. They are held in
    /// memory until the commit.
    ///
    /// # Errors
    /// As [`Database::set_attributes`] and [`Snapshot::count`].
    pub fn set_where(
        &self,
        filter: impl Into<Filter>,
        attributes: impl IntoIterator<Item = (impl Into<String>, Option<Attribute>)>,
    ) -> Result<usize> {
        self.edit(edits::set_where(filter.into(), edits::settings(attributes)))
    }

    /// Removes every record that passes, and counts them.
    ///
    /// # Errors
    /// As [`Snapshot::count`].
    pub fn remove_where(&self, filter: impl Into<Filter>) -> Result<usize> {
        self.edit(edits::remove_where(filter.into()))
    }

    /// Changes or clears a record's value. Returns whether there is such a record.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if the value is too long.
    pub fn set_value(&self, key: impl AsRef<[u8]>, value: Option<Vec<u8>>) -> Result<bool> {
        self.edit(edits::set_value(key.as_ref().into(), value))
    }

    /// Removes a record. Returns whether there was one.
    ///
    /// # Errors
    /// [`Error::Damaged`](crate::Error::Damaged), as with every read.
    pub fn remove(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        self.edit(edits::remove(key.as_ref().into()))
    }

    /// Removes every record under a prefix, forgets the failed files there, and counts the records.
    ///
    /// # Errors
    /// [`Error::Damaged`](crate::Error::Damaged).
    pub fn remove_prefix(&self, prefix: &Prefix) -> Result<usize> {
        self.edit(edits::remove_prefix(prefix.clone()))
    }

    /// Gives a record another key. Returns whether there was one.
    ///
    /// If its file is gone, and the new key's record is of a file with the same content, the two
    /// become one, unless their values or attributes differ.
    ///
    /// # Errors
    /// [`Error::KeyTaken`](crate::Error::KeyTaken) if another record has that key.
    pub fn rename(&self, old: impl AsRef<[u8]>, new: impl Into<Key>) -> Result<bool> {
        self.edit(edits::rename(old.as_ref().into(), new.into()))
    }

    /// Puts `new` in place of the prefix in every key under it, and counts the records.
    /// They are held in memory until the commit, and merge as with [`Database::rename`].
    ///
    /// # Errors
    /// [`Error::KeyTaken`](crate::Error::KeyTaken), or [`Error::Invalid`](crate::Error::Invalid) if a new key is too long.
    /// Nothing is renamed then.
    pub fn rename_prefix(&self, old: &Prefix, new: &Prefix) -> Result<usize> {
        self.edit(edits::rename_prefix(old.clone(), new.clone()))
    }

    /// Makes every thread's changes so far durable and visible, all or none. When it returns, they
    /// survive a kill or a power cut. Threads that commit at the same time share one set of syncs.
    ///
    /// If another writer has committed since, the calls are made again on top of that, so that none of
    /// its work is undone.
    ///
    /// # Errors
    /// - [`Error::Locked`](crate::Error::Locked) if [`Options::timeout`] runs out. The changes stay for the next commit.
    /// - The error of a call of this thread's that can no longer be made, such as a rename to a key that
    ///   has been taken. All else is committed.
    /// - [`Error::Io`](crate::Error::Io). After a reopening, the commit is either whole or absent.
    pub fn commit(&self) -> Result<()> {
        self.commit_unless(false, &|| Ok(()))
    }

    /// Stops waiting for its turn when `proceed` fails, or unless it is `patient` at the time-out.
    pub(crate) fn commit_unless(&self, patient: bool, proceed: &dyn Fn() -> Result<()>) -> Result<()> {
        self.shared.commit(patient, proceed)?;
        self.maintenance.wake();
        self.shared.pending.lock().report(Some(thread::current().id()))
    }

    /// Does the maintenance that is due, on every thread of the current rayon pool, so that searches
    /// are as fast as they will get by themselves. If another writer is at it, the work is left to that one.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io) or [`Error::Damaged`](crate::Error::Damaged); nothing is lost.
    pub fn settle(&self) -> Result<()> {
        self.settle_until(|| false)
    }

    /// As [`Database::settle`], but gives up soon after `stop` returns true. `stop` is called often,
    /// and from any thread. After a commit, this and a drop make a `close` that can be stopped.
    ///
    /// # Errors
    /// As [`Database::settle`], and [`Error::Interrupted`](crate::Error::Interrupted).
    pub fn settle_until(&self, stop: impl Fn() -> bool + Sync) -> Result<()> {
        self.maintenance.settle(&|| proceed(&stop))
    }

    /// Commits, drops removed rows, re-clusters and rebuilds the tree. Commits and searches can go on
    /// meanwhile, and it is safe to kill. It needs free space for a second copy of the database.
    ///
    /// # Errors
    /// As [`Database::commit`] and [`Database::settle`]. It waits for another writer's maintenance as for a turn.
    pub fn compact(&self) -> Result<()> {
        self.compact_until(|| false)
    }

    /// As [`Database::compact`], but gives up as [`Database::settle_until`] does. The commit stays.
    ///
    /// # Errors
    /// As [`Database::compact`], and [`Error::Interrupted`](crate::Error::Interrupted).
    pub fn compact_until(&self, stop: impl Fn() -> bool + Sync) -> Result<()> {
        let _paused = self.maintenance.pause();
        self.commit()?;
        self.maintenance.force(Task::Recluster(0), true, &|| proceed(&stop))
    }

    /// Commits and settles, which leaves the database fast for whoever opens it next.
    ///
    /// # Errors
    /// As [`Database::commit`]. A failure to settle loses nothing, so it is only logged.
    pub fn close(self) -> Result<()> {
        self.shared.commit(false, &|| Ok(()))?;
        if let Err(cause) = self.settle() {
            tracing::warn!("maintenance failed, so searches may be slower for now: {cause}");
        }
        self.shared.pending.lock().report(None)
    }

    /// Begins the journal of an import without keys, in a turn and so on the latest commit.
    pub(crate) fn begin_journal(
        &self,
        begin: impl FnOnce(&Disk, &Snapshot) -> Result<Journal>,
    ) -> Result<(Journal, Snapshot)> {
        let (start, mut turn) = (Instant::now(), self.shared.queue());
        let latest = turn.take(start)?;
        self.journals.replace(&self.shared.disk, None);
        Ok((begin(&self.shared.disk, &latest)?, latest))
    }

    pub(crate) fn finish_journal(&self, journal: Journal) {
        self.journals.replace(&self.shared.disk, Some(journal));
    }
}

/// As [`Database::snapshot`], but a commit that does not open is an error.
///
/// # Errors
/// As [`Snapshot::refresh`].
pub fn latest(database: &Database) -> Result<Snapshot> {
    database.shared.latest()
}

impl Drop for Database {
    fn drop(&mut self) {
        self.maintenance.stop();
        self.shared.queue().drop_claim();
        self.journals.replace(&self.shared.disk, None);
        let mut pending = self.shared.pending.lock();
        pending.report(None).unwrap_or_else(|refusal| tracing::warn!("an edit was left out: {refusal}"));
        let changes = pending.draft.changes.entries.len();
        if changes > 0 {
            tracing::warn!("changes to {:?} were never committed: {changes}", self.path());
        }
    }
}
