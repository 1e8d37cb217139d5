//! The database as a commit will leave it.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::ops::Bound;
use std::sync::Arc;

use itertools::Itertools;

use super::Snapshot;
use crate::error::Result;
use crate::model::{Entry, Failure, Key, Prefix};
use crate::store::{Changes, Put};

/// A commit with changes on top.
#[derive(Debug)]
pub(crate) struct Draft {
    pub(super) base: Snapshot,
    /// The changes that a commit is writing just now.
    pub(super) committing: Arc<Changes>,
    pub(super) changes: Changes,
    /// Counts the calls that have changed it.
    pub(super) writes: usize,
    /// Kept only for a transaction.
    reads: Option<RefCell<Reads>>,
}

/// What has been asked of the base.
#[derive(Debug, Default)]
struct Reads {
    keys: HashSet<Key>,
    prefixes: Vec<Prefix>,
}

impl Draft {
    pub(super) fn new(base: Snapshot) -> Draft {
        Draft { base, committing: Arc::default(), changes: Changes::default(), writes: 0, reads: None }
    }

    pub(super) fn noting_reads(base: Snapshot) -> Draft {
        Draft { reads: Some(RefCell::default()), ..Draft::new(base) }
    }

    /// What has become of a key since the base, if anything.
    pub fn change(&self, key: &[u8]) -> Option<Option<&Entry>> {
        let change = self.changes.entries.get(key).or_else(|| self.committing.entries.get(key))?;
        Some(change.as_ref().map(|put| &*put.entry))
    }

    /// The entries that have been put since the base.
    pub fn uncommitted(&self) -> impl Iterator<Item = &Entry> {
        let earlier =
            self.committing.entries.iter().filter(|(key, _)| !self.changes.entries.contains_key(*key));
        earlier.chain(&self.changes.entries).filter_map(|(_, put)| Some(&*put.as_ref()?.entry))
    }

    fn read(&self, key: &[u8]) -> &Snapshot {
        self.reads.iter().for_each(|reads| _ = reads.borrow_mut().keys.insert(key.into()));
        &self.base
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Entry>> {
        self.change(key).map_or_else(|| self.read(key).get(key), |entry| Ok(entry.cloned()))
    }

    pub fn contains(&self, key: &[u8]) -> Result<bool> {
        self.change(key).map_or_else(|| self.read(key).contains(key), |entry| Ok(entry.is_some()))
    }

    /// The keys under a prefix that have a record.
    pub fn keys(&self, prefix: &Prefix) -> Result<BTreeSet<Key>> {
        self.reads.iter().for_each(|reads| reads.borrow_mut().prefixes.push(prefix.clone()));
        let mut keys = keys_under(&self.base, prefix)?;
        for changes in [&*self.committing, &self.changes] {
            let later = changes.entries.range::<[u8], _>((Bound::Included(prefix.stem()), Bound::Unbounded));
            let near = later.take_while(|(key, _)| key.as_bytes().starts_with(prefix.stem()));
            for (key, put) in near.filter(|(key, _)| prefix.covers(key)) {
                _ = if put.is_some() { keys.insert(key.clone()) } else { keys.remove(key) };
            }
        }
        Ok(keys)
    }

    /// The failed files under a prefix.
    pub fn failures(&self, prefix: &Prefix) -> Result<Vec<(Key, Failure)>> {
        let mut failures = self.base.view.failures()?;
        for (key, failure) in self.committing.failures.iter().chain(&self.changes.failures) {
            match failure {
                Some(failure) => failures.insert(key.clone(), failure.clone()),
                None => failures.remove(key),
            };
        }
        Ok(failures.into_iter().filter(|(key, _)| prefix.covers(key)).collect())
    }

    /// `entry` has passed [`Entry::check`].
    pub fn put(&mut self, entry: impl Into<Arc<Entry>>) {
        let entry = entry.into();
        self.writes += 1;
        let change = self.changes.entries.entry(entry.record.key.clone()).or_default();
        *change = Some(Put { former: change.take().and_then(|put| put.former), entry });
    }

    /// Takes entries from their old keys, all at once, and puts them under their own.
    pub fn put_moved(&mut self, moved: Vec<(Key, Entry)>) {
        self.writes += moved.len();
        let vacate = |(old, entry): (Key, Entry)| {
            let earlier = self.changes.entries.insert(old.clone(), None).flatten();
            Put { former: earlier.and_then(|put| put.former).or(Some(old)), entry: entry.into() }
        };
        for put in moved.into_iter().map(vacate).collect_vec() {
            self.changes.entries.insert(put.entry.record.key.clone(), Some(put));
        }
    }

    pub fn delete(&mut self, key: Key) {
        self.writes += 1;
        self.changes.entries.insert(key, None);
    }

    /// Remembers that a file failed, or with `None` forgets it.
    pub fn set_failure(&mut self, key: Key, failure: Option<Failure>) {
        self.writes += 1;
        self.changes.failures.insert(key, failure);
    }

    /// A key for which a read would have had another answer in a later commit.
    pub(super) fn stale_read(&self, later: &Snapshot) -> Result<Option<Key>> {
        let Some(reads) = self.reads.as_ref().map(RefCell::borrow) else { return Ok(None) };
        for key in &reads.keys {
            if self.base.get(key)? != later.get(key)? {
                return Ok(Some(key.clone()));
            }
        }
        for prefix in &reads.prefixes {
            let (then, now) = (keys_under(&self.base, prefix)?, keys_under(later, prefix)?);
            if let Some(key) = then.symmetric_difference(&now).next() {
                return Ok(Some(key.clone()));
            }
        }
        Ok(None)
    }
}

fn keys_under(snapshot: &Snapshot, prefix: &Prefix) -> Result<BTreeSet<Key>> {
    snapshot.view.records(Some(prefix), &[]).map_ok(|(_, stored)| Key::from(stored.key)).collect()
}
