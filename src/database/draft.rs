//! The database as the next commit will leave it.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

#[cfg(feature = "copies")]
use quick_cache::{UnitWeighter, unsync::Cache};

use super::Snapshot;
use crate::error::Result;
use crate::model::{Entry, Failure, Key, Prefix};
use crate::store::Changes;

const DIGESTS: u64 = 100_000;

/// The last commit with the changes made since on top. Whoever holds it keeps other edits out.
#[derive(Debug)]
pub(crate) struct Draft {
    pub(super) committed: Snapshot,
    /// The changes that a commit is writing just now.
    pub(super) committing: Arc<Changes>,
    pub(super) pending: Changes,
    /// How many times a commit has taken the pending changes.
    pub(super) taken: u64,
    /// The digests of the latest pictures that `insert_unless_copy` inserted. Records have no place for them.
    #[cfg(feature = "copies")]
    pub(super) digests: Cache<Key, [u8; 16]>,
}

impl Draft {
    pub(super) fn new(committed: Snapshot) -> Draft {
        Draft {
            committed,
            committing: Arc::default(),
            pending: Changes::default(),
            taken: 0,
            #[cfg(feature = "copies")]
            digests: Cache::with_weighter(0, DIGESTS, UnitWeighter),
        }
    }

    /// What has become of a key since the last commit, if anything.
    pub fn change(&self, key: &[u8]) -> Option<Option<&Entry>> {
        self.pending.entries.get(key).or_else(|| self.committing.entries.get(key)).map(Option::as_ref)
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Entry>> {
        self.change(key).map_or_else(|| self.committed.get(key), |entry| Ok(entry.cloned()))
    }

    pub fn contains(&self, key: &[u8]) -> Result<bool> {
        self.change(key).map_or_else(|| self.committed.contains(key), |entry| Ok(entry.is_some()))
    }

    /// The keys under a prefix that have a record.
    pub fn keys(&self, prefix: &Prefix) -> Result<BTreeSet<Key>> {
        let committed =
            self.committed.view.records(Some(prefix), &[]).map(|found| Ok(Key::from(found?.1.key)));
        let mut keys = committed.collect::<Result<BTreeSet<_>>>()?;
        for changes in [&*self.committing, &self.pending] {
            let later = changes.entries.range::<[u8], _>((Bound::Included(prefix.stem()), Bound::Unbounded));
            let near = later.take_while(|(key, _)| key.as_bytes().starts_with(prefix.stem()));
            for (key, entry) in near.filter(|(key, _)| prefix.covers(key)) {
                _ = if entry.is_some() { keys.insert(key.clone()) } else { keys.remove(key) };
            }
        }
        Ok(keys)
    }

    /// The failed files under a prefix.
    pub fn failures(&self, prefix: &Prefix) -> Result<Vec<(Key, Failure)>> {
        let mut failures = self.committed.view.failures()?;
        for (key, failure) in self.committing.failures.iter().chain(&self.pending.failures) {
            match failure {
                Some(failure) => failures.insert(key.clone(), failure.clone()),
                None => failures.remove(key),
            };
        }
        Ok(failures.into_iter().filter(|(key, _)| prefix.covers(key)).collect())
    }

    /// `entry` has passed [`Entry::check`].
    pub fn put(&mut self, entry: Entry) {
        #[cfg(feature = "copies")]
        self.digests.remove(&entry.record.key);
        self.pending.entries.insert(entry.record.key.clone(), Some(entry));
    }

    pub fn delete(&mut self, key: Key) {
        #[cfg(feature = "copies")]
        self.digests.remove(&key);
        self.pending.entries.insert(key, None);
    }

    /// Remembers that a file failed, or with `None` forgets it.
    pub fn set_failure(&mut self, key: Key, failure: Option<Failure>) {
        self.pending.failures.insert(key, failure);
    }
}
