//! Changes that are committed together or not at all.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::maintenance::Maintenance;
use super::shared::Shared;
use super::{Database, Draft, Snapshot, edits};
use crate::error::{Error, Result};
use crate::filter::Filter;
use crate::model::{Attribute, Entry, Key, Prefix};

/// Gives a key, if a later commit has made wrong what the transaction decided.
pub(super) type Check = Box<dyn FnMut(&Draft, &Snapshot) -> Result<Option<Key>> + Send>;

/// Changes that become visible together at [`Transaction::commit`], and that nothing else can publish.
/// Dropping it rolls them back.
///
/// It reads the commit at which it began, with its own changes on top, and holds no lock until its commit.
/// That fails if anything that it read has been changed since. Changing, renaming or removing a record
/// reads it, and inserting does not.
///
/// ```
/// use quipdb::{Descriptor, Entry, Options, Schema};
///
/// # let folder = tempfile::tempdir()?;
/// let db = Options::new().schema(Schema::new(2, ["own:dims=1,levels=0".parse()?])?).open(&folder)?;
/// let mut transaction = db.transaction()?;
/// transaction.insert(Entry::new("draft", Descriptor::new().with("own", [7])))?;
/// transaction.rename("draft", "final")?;
/// assert!(transaction.contains("final")? && !db.contains("final")?);
/// transaction.commit()?;
/// assert!(db.contains("final")?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "a transaction that is dropped changes nothing"]
pub struct Transaction {
    shared: Arc<Shared>,
    maintenance: Arc<Maintenance>,
    pub(crate) draft: Draft,
    pub(super) checks: Vec<Check>,
}

impl Database {
    /// Begins a transaction at the latest commit. It does not see changes that are not committed.
    ///
    /// # Errors
    /// [`Error::MustReopen`], and those of [`Snapshot::refresh`].
    pub fn transaction(&self) -> Result<Transaction> {
        self.shared.disk.check()?;
        let (shared, maintenance) = (self.shared.clone(), self.maintenance.clone());
        Ok(Transaction {
            draft: Draft::noting_reads(shared.latest()?),
            shared,
            maintenance,
            checks: Vec::new(),
        })
    }
}

impl Transaction {
    /// The commit at which it began, without its changes. What is read through this is not checked.
    pub fn snapshot(&self) -> &Snapshot {
        &self.draft.base
    }

    /// The record and descriptor under a key.
    ///
    /// # Errors
    /// As [`Snapshot::get`].
    pub fn get(&self, key: impl AsRef<[u8]>) -> Result<Option<Entry>> {
        self.draft.get(key.as_ref())
    }

    /// Whether there is a record under a key.
    ///
    /// # Errors
    /// As [`Snapshot::contains`].
    pub fn contains(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        self.draft.contains(key.as_ref())
    }

    /// Adds an entry, or replaces the one under its key.
    ///
    /// # Errors
    /// As [`Database::insert`]. A call that fails changes nothing, and the transaction can go on.
    pub fn insert(&mut self, entry: Entry) -> Result<()> {
        self.insert_all([entry])
    }

    /// Inserts all of a batch, or on an error none of it.
    ///
    /// # Errors
    /// As [`Database::insert_all`].
    pub fn insert_all(&mut self, entries: impl IntoIterator<Item = Entry>) -> Result<()> {
        edits::insert_all(entries)(&mut self.draft)
    }

    /// Sets or takes away some of a record's attributes. Returns whether there is such a record.
    ///
    /// # Errors
    /// As [`Database::set_attributes`].
    pub fn set_attributes(
        &mut self,
        key: impl AsRef<[u8]>,
        attributes: impl IntoIterator<Item = (impl Into<String>, Option<Attribute>)>,
    ) -> Result<bool> {
        edits::set_attributes(key.as_ref().into(), edits::settings(attributes))(&mut self.draft)
    }

    /// The same for every record that passes, and counts them.
    ///
    /// # Errors
    /// As [`Database::set_where`].
    pub fn set_where(
        &mut self,
        filter: impl Into<Filter>,
        attributes: impl IntoIterator<Item = (impl Into<String>, Option<Attribute>)>,
    ) -> Result<usize> {
        edits::set_where(filter.into(), edits::settings(attributes))(&mut self.draft)
    }

    /// Removes every record that passes, and counts them. The commit conflicts if others have come to pass.
    ///
    /// # Errors
    /// As [`Database::remove_where`].
    pub fn remove_where(&mut self, filter: impl Into<Filter>) -> Result<usize> {
        edits::remove_where(filter.into())(&mut self.draft)
    }

    /// Changes or clears a record's value. Returns whether there is such a record.
    ///
    /// # Errors
    /// As [`Database::set_value`].
    pub fn set_value(&mut self, key: impl AsRef<[u8]>, value: Option<Vec<u8>>) -> Result<bool> {
        edits::set_value(key.as_ref().into(), value)(&mut self.draft)
    }

    /// Removes a record. Returns whether there was one.
    ///
    /// # Errors
    /// As [`Database::remove`].
    pub fn remove(&mut self, key: impl AsRef<[u8]>) -> Result<bool> {
        edits::remove(key.as_ref().into())(&mut self.draft)
    }

    /// Removes every record under a prefix, and counts them.
    ///
    /// # Errors
    /// As [`Database::remove_prefix`].
    pub fn remove_prefix(&mut self, prefix: &Prefix) -> Result<usize> {
        edits::remove_prefix(prefix.clone())(&mut self.draft)
    }

    /// Gives a record another key. Returns whether there was one.
    ///
    /// # Errors
    /// As [`Database::rename`].
    pub fn rename(&mut self, old: impl AsRef<[u8]>, new: impl Into<Key>) -> Result<bool> {
        edits::rename(old.as_ref().into(), new.into())(&mut self.draft)
    }

    /// Puts `new` in place of the prefix in every key under it, and counts the records.
    ///
    /// # Errors
    /// As [`Database::rename_prefix`].
    pub fn rename_prefix(&mut self, old: &Prefix, new: &Prefix) -> Result<usize> {
        edits::rename_prefix(old.clone(), new.clone())(&mut self.draft)
    }

    /// Makes its changes durable and visible, all or none.
    ///
    /// # Errors
    /// [`Error::Conflict`] or [`Error::Locked`], with nothing changed, and otherwise as [`Database::commit`].
    pub fn commit(mut self) -> Result<()> {
        let (start, mut turn) = (Instant::now(), self.shared.queue());
        // All its reads were of one commit, so they agree with one another whatever has come since.
        if self.draft.changes.is_empty() {
            return turn.confirm();
        }
        let latest = turn.take_alone(start)?;
        if latest.commit() != self.draft.base.commit() {
            let mut checks = self.checks.iter_mut().map(|check| check(&self.draft, &latest));
            let stale =
                self.draft.stale_read(&latest).transpose().or_else(|| checks.find_map(Result::transpose));
            stale.transpose()?.map_or(Ok(()), |key| Err(Error::Conflict(key.to_string())))?;
        }
        drop(latest);
        turn.write(&self.draft.changes, true)?;
        drop(turn);
        self.maintenance.wake();
        Ok(())
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction")
            .field("changes", &self.draft.changes.entries.len())
            .finish_non_exhaustive()
    }
}
