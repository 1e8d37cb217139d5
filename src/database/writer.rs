//! The writer.

use std::path::Path;
use std::sync::Arc;

use super::maintenance::{Maintenance, Paused, Task};
use super::shared::Shared;
use super::{Draft, Options, Snapshot};
#[cfg(feature = "pictures")]
use crate::describe::Describer;
use crate::error::{Error, Result, invalid, require};
use crate::model::{Entry, Key, Match, Prefix, Schema, proceed};
use crate::search::Query;
use crate::store::{Disk, Folder, Journals};

/// A database that is open for writing. There is one at a time, and threads can share it.
///
/// Changes are held in memory, and reads do not see them, until [`Database::commit`]. Each call
/// that makes changes is whole or absent in a commit. Dropping the database discards what is not
/// committed; [`Database::close`] commits it.
///
/// After a failed commit or sync, every write gives [`Error::MustReopen`](crate::Error::MustReopen).
#[derive(Debug)]
pub struct Database {
    pub(super) shared: Arc<Shared>,
    pub(super) maintenance: Arc<Maintenance>,
    schema: Schema,
    #[cfg(feature = "pictures")]
    pub(super) describer: Describer,
    journals: Journals,
}

impl Database {
    /// Opens a database, or creates one with the default schema. [`Options`] has other choices.
    ///
    /// # Errors
    /// [`Error::Locked`](crate::Error::Locked) if another writer has it, and those of [`Snapshot::open`].
    pub fn open(path: impl AsRef<Path>) -> Result<Database> {
        Options::new().open(path)
    }

    pub(super) fn open_with(path: &Path, options: Options) -> Result<Database> {
        let shared = Arc::new(Shared::open(Folder::new(path)?, &options)?);
        let snapshot = shared.snapshot();
        let maintenance = Maintenance::new(shared.clone(), &options);
        maintenance.wake();
        let (schema, journals) = (snapshot.schema().clone(), Journals::default());
        Ok(Database {
            shared,
            maintenance,
            schema,
            #[cfg(feature = "pictures")]
            describer: snapshot.describer,
            journals,
        })
    }

    /// The database's folder.
    pub fn path(&self) -> &Path {
        self.shared.disk.folder.path()
    }

    /// What the database stores for each picture.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The last commit, for reading. This is cheap, and never waits for a write.
    pub fn snapshot(&self) -> Snapshot {
        self.shared.snapshot()
    }

    /// Searches the last commit.
    ///
    /// # Errors
    /// As [`Snapshot::search`].
    pub fn search(&self, query: &Query) -> Result<Vec<Match>> {
        self.snapshot().search(query)
    }

    /// The record and descriptor under a key in the last commit.
    ///
    /// # Errors
    /// As [`Snapshot::get`].
    pub fn get(&self, key: impl AsRef<[u8]>) -> Result<Option<Entry>> {
        self.snapshot().get(key)
    }

    /// Whether the last commit has a record under a key.
    ///
    /// # Errors
    /// As [`Snapshot::contains`].
    pub fn contains(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        self.snapshot().contains(key)
    }

    /// The number of images in the last commit.
    pub fn len(&self) -> usize {
        self.snapshot().len()
    }

    /// Whether the last commit has no images.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Reads and changes the database with no other edit in between. What `edit` changed stays even
    /// if it fails, so it checks first.
    pub(crate) fn edit<T>(&self, edit: impl FnOnce(&mut Draft) -> Result<T>) -> Result<T> {
        self.shared.disk.check()?;
        edit(&mut self.shared.draft.lock())
    }

    /// Adds an entry, or replaces the one under its key.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if the descriptor does not fit the schema, or the key or value is too long.
    pub fn insert(&self, entry: Entry) -> Result<()> {
        self.insert_all([entry])
    }

    /// Inserts all of a batch, or on an error none of it.
    ///
    /// # Errors
    /// As [`Database::insert`].
    pub fn insert_all(&self, entries: impl IntoIterator<Item = Entry>) -> Result<()> {
        let checked = entries.into_iter().map(|entry| entry.check(&self.schema).map(|()| entry));
        let entries = checked.collect::<Result<Vec<_>>>()?;
        self.edit(|draft| {
            entries.into_iter().for_each(|entry| draft.put(entry));
            Ok(())
        })
    }

    /// Changes or clears a record's value. Returns whether there is such a record.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if the value is too long.
    pub fn set_value(&self, key: impl AsRef<[u8]>, value: Option<Vec<u8>>) -> Result<bool> {
        self.edit(|draft| {
            let Some(mut entry) = draft.get(key.as_ref())? else { return Ok(false) };
            entry.record.value = value;
            entry.check(&self.schema)?;
            draft.put(entry);
            Ok(true)
        })
    }

    /// Removes a record. Returns whether there was one.
    ///
    /// # Errors
    /// [`Error::Damaged`](crate::Error::Damaged), as with every read.
    pub fn remove(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        self.edit(|draft| {
            let found = draft.contains(key.as_ref())?;
            if found {
                draft.delete(key.as_ref().into());
            }
            Ok(found)
        })
    }

    /// Removes every record under a prefix, forgets the failed files there, and counts the records.
    ///
    /// # Errors
    /// [`Error::Damaged`](crate::Error::Damaged).
    pub fn remove_prefix(&self, prefix: &Prefix) -> Result<usize> {
        self.edit(|draft| {
            let (keys, failures) = (draft.keys(prefix)?, draft.failures(prefix)?);
            let count = keys.len();
            keys.into_iter().for_each(|key| draft.delete(key));
            failures.into_iter().for_each(|(key, _)| draft.set_failure(key, None));
            Ok(count)
        })
    }

    /// Gives a record another key. Returns whether there was one.
    ///
    /// If its file is gone, and the new key's record is of a file with the same content, the two
    /// become one, unless they have different values.
    ///
    /// # Errors
    /// [`Error::KeyTaken`] if another record has that key.
    pub fn rename(&self, old: impl AsRef<[u8]>, new: impl Into<Key>) -> Result<bool> {
        self.edit(|draft| Ok(rekey(draft, vec![(old.as_ref().into(), new.into())])? == 1))
    }

    /// Puts `new` in place of the prefix in every key under it, and counts the records.
    /// They are held in memory until the commit, and merge as with [`Database::rename`].
    ///
    /// # Errors
    /// [`Error::KeyTaken`], or [`Error::Invalid`] if a new key is too long. Nothing is renamed then.
    pub fn rename_prefix(&self, old: &Prefix, new: &Prefix) -> Result<usize> {
        let renamed = |key: &Key| Key::from([new.stem(), &key.as_bytes()[old.stem().len()..]].concat());
        self.edit(|draft| {
            let failures = draft.failures(old)?;
            let moves =
                draft.keys(old)?.into_iter().map(|key| (renamed(&key), key)).map(|(new, old)| (old, new));
            let count = rekey(draft, moves.collect())?;
            failures.iter().for_each(|(key, _)| draft.set_failure(key.clone(), None));
            failures.into_iter().for_each(|(key, failure)| draft.set_failure(renamed(&key), Some(failure)));
            Ok(count)
        })
    }

    /// Makes every thread's changes so far durable and visible, all or none. When it returns, they
    /// survive a kill or a power cut. Threads that commit at the same time share one set of syncs.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io). After a reopening, the commit is either whole or absent.
    pub fn commit(&self) -> Result<()> {
        self.shared.commit()?;
        self.maintenance.wake();
        Ok(())
    }

    /// Does the maintenance that is due, on every thread of the current rayon pool, so that searches
    /// are as fast as they will get by themselves.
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
    /// As [`Database::commit`] and [`Database::settle`].
    pub fn compact(&self) -> Result<()> {
        self.compact_until(|| false)
    }

    /// As [`Database::compact`], but gives up as [`Database::settle_until`] does. The commit stays.
    ///
    /// # Errors
    /// As [`Database::compact`], and [`Error::Interrupted`](crate::Error::Interrupted).
    pub fn compact_until(&self, stop: impl Fn() -> bool + Sync) -> Result<()> {
        let _paused = self.pause_maintenance();
        self.commit()?;
        self.maintenance.run(|| Some(Task::Recluster), true, &|| proceed(&stop)).map(drop)
    }

    /// Commits and settles, which leaves the database fast for whoever opens it next.
    ///
    /// # Errors
    /// As [`Database::commit`]. A failure to settle loses nothing, so it is only logged.
    pub fn close(self) -> Result<()> {
        self.shared.commit()?;
        if let Err(cause) = self.settle() {
            tracing::warn!("maintenance failed, so searches may be slower for now: {cause}");
        }
        Ok(())
    }

    /// The journals of imports without keys, and the disk that they are on.
    pub(crate) fn journals(&self) -> (&Journals, &Disk) {
        (&self.journals, &self.shared.disk)
    }

    pub(crate) fn pause_maintenance(&self) -> Paused {
        self.maintenance.pause()
    }
}

/// Moves records from old keys, which ascend, to new ones. It counts those that exist.
fn rekey(draft: &mut Draft, moves: Vec<(Key, Key)>) -> Result<usize> {
    let (mut entries, mut copied, mut edited) = (Vec::with_capacity(moves.len()), 0, Vec::new());
    for (old, new) in &moves {
        let Some(mut entry) = draft.get(old.as_bytes())? else { continue };
        new.check()?;
        let vacated = moves.binary_search_by(|(other, _)| other.cmp(new)).is_ok();
        if !vacated && let Some(mut taken) = draft.get(new.as_bytes())? {
            let files = entry.record.file.zip(taken.record.file);
            match files.filter(|_| matches!(old.to_path().try_exists(), Ok(false))) {
                Some((own, other)) if own.digest == other.digest && own.digest != [0; 16] => copied += 1,
                Some(_) => edited.push((old, new)),
                None => return Err(taken_key(old, new)),
            }
            let values = entry.record.value.as_ref().zip(taken.record.value.as_ref());
            require!(
                values.is_none_or(|(own, other)| own == other),
                KeyTaken: "cannot rename {old} to {new}, which has another value; remove one of them first"
            );
            taken.record.value = taken.record.value.or(entry.record.value);
            entry = taken;
        }
        entry.record.key = new.clone();
        entries.push((old, entry));
    }
    // Among files that were plainly copied, the few that differ have been edited since.
    if let Some((old, new)) = edited.first().filter(|_| edited.len() >= copied) {
        return Err(taken_key(old, new));
    }
    entries.iter().for_each(|(old, _)| draft.delete((*old).clone()));
    let count = entries.len();
    entries.into_iter().for_each(|(_, entry)| draft.put(entry));
    Ok(count)
}

fn taken_key(old: &Key, new: &Key) -> Error {
    invalid!(KeyTaken: "cannot rename {old} to {new}, which is another record's key; remove one of them first")
}

impl Drop for Database {
    fn drop(&mut self) {
        self.maintenance.stop();
        self.journals.close(&self.shared.disk);
        let changes = self.shared.draft.lock().pending.entries.len();
        if changes > 0 {
            tracing::warn!("{changes} changes to {:?} were never committed", self.path());
        }
    }
}
