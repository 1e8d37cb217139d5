//! The database as a commit will leave it.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::ops::Bound;
use std::sync::Arc;

use itertools::Itertools;

use super::Snapshot;
use crate::error::Result;
use crate::filter::{Clause, Filter};
use crate::model::{AttributeType, Catalogue, Entry, Failure, Key, Prefix, Tally};
use crate::store::{Changes, Put};

/// A commit with changes on top.
#[derive(Debug)]
pub(crate) struct Draft {
    pub base: Snapshot,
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
    /// Each with the catalogue that it was read under.
    filters: Vec<(Filter, Option<Catalogue>)>,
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

    fn catalogue(&self) -> Catalogue {
        self.base
            .view
            .manifest
            .catalogue
            .clone()
            .with(&self.committing.catalogue)
            .with(&self.changes.catalogue)
    }

    /// The keys whose records pass a filter.
    pub fn select(&self, filter: &Filter) -> Result<BTreeSet<Key>> {
        let is_blank =
            self.base.view.catalogue().is_none() && self.committing.is_empty() && self.changes.is_empty();
        let catalogue = (!is_blank).then(|| self.catalogue());
        let mut keys = keys_passing(&self.base, filter, catalogue.as_ref())?;
        keys.retain(|key| self.change(key.as_bytes()).is_none());
        let passes = filter.of_entries(self.base.schema(), catalogue.as_ref())?;
        keys.extend(self.uncommitted().filter(|entry| passes(entry)).map(|entry| entry.record.key.clone()));
        self.reads
            .iter()
            .for_each(|reads| reads.borrow_mut().filters.push((filter.clone(), catalogue.clone())));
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

    /// Puts all of them, or if one does not fit the schema or the attributes' types none.
    pub fn put_all(&mut self, entries: impl IntoIterator<Item = Arc<Entry>>) -> Result<()> {
        let (mut entries, schema) = (entries.into_iter().collect_vec(), self.base.schema());
        for entry in &mut entries {
            if entry.descriptor.has_successor() {
                Arc::make_mut(entry).descriptor = entry.descriptor.fitted(schema);
            }
            entry.check(schema)?;
        }
        let annotated = || entries.iter().flat_map(|entry| entry.record.attributes.iter());
        if annotated().next().is_some() {
            let kinds = annotated().map(|(name, value)| (name, value.kind())).unique().collect_vec();
            let catalogue =
                self.admit(&kinds, || Filter::except(entries.iter().map(|entry| &entry.record.key)))?;
            entries.iter_mut().for_each(|entry| respell(entry, &catalogue));
        }
        entries.into_iter().for_each(|entry| self.put(entry));
        Ok(())
    }

    /// Adds entries and counts them. Where a key is taken, `combine` makes one entry of the new and the
    /// old. With `are_fresh` the base has none of the keys, which saves looking for them.
    pub fn upsert(
        &mut self,
        entries: &[Arc<Entry>],
        are_fresh: bool,
        combine: impl Fn(&Entry, &Entry) -> Result<Entry>,
    ) -> Result<Tally> {
        let (mut tally, mut changed) = (Tally::default(), Vec::with_capacity(entries.len()));
        for new in entries {
            let key = new.record.key.as_bytes();
            let old = if are_fresh { self.change(key).flatten().cloned() } else { self.get(key)? };
            let entry =
                old.as_ref().map_or_else(|| Ok(new.clone()), |old| combine(new, old).map(Arc::new))?;
            changed.extend(tally.count(old.as_ref(), &entry).then_some(entry));
        }
        self.put_all(changed).map(|()| tally)
    }

    /// Enters attributes in the catalogue before any record has them.
    pub fn declare(&mut self, attributes: &[(String, AttributeType)]) -> Result<()> {
        self.admit(&attributes.iter().map(|(name, kind)| (name.as_str(), *kind)).collect_vec(), Filter::all)
            .map(drop)
    }

    /// Makes room for values of these types, beside those of the records that are `staying`.
    fn admit(&mut self, kinds: &[(&str, AttributeType)], staying: impl Fn() -> Filter) -> Result<Catalogue> {
        let (before, mut after) = (self.catalogue(), self.catalogue());
        for (position, &(name, kind)) in kinds.iter().enumerate() {
            after.admit(name, kind, || {
                let is_earlier = kinds[..position].iter().any(|(other, _)| other.eq_ignore_ascii_case(name));
                Ok(is_earlier || !self.select(&staying().and(Clause::Holding(name.to_owned())))?.is_empty())
            })?;
        }
        for (name, kind) in after.own().filter(|&(name, kind)| before.get(name) != Some((name, kind))) {
            self.changes.catalogue.note(name, kind);
            self.writes += 1;
        }
        Ok(after)
    }

    /// `entry` has only what came from this draft, or from a file.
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

    /// A key, or whatever else, for which a read would have had another answer in a later commit.
    pub(super) fn stale_read(&self, later: &Snapshot) -> Result<Option<Key>> {
        let Some(reads) = self.reads.as_ref().map(RefCell::borrow) else { return Ok(None) };
        if !later.schema().is_same(self.base.schema()) {
            return Ok(Some("the schema".into()));
        }
        let own = self.catalogue();
        for (name, kind) in later.view.manifest.catalogue.own() {
            let is_new = self.base.view.manifest.catalogue.get(name) != Some((name, kind));
            if is_new && own.get(name).is_some_and(|(_, own)| own.join(kind).is_none()) {
                return Ok(Some(format!("the type of {name}").into()));
            }
        }
        for (filter, catalogue) in &reads.filters {
            let catalogue = catalogue.as_ref().or(later.view.catalogue());
            let [then, now] = [&self.base, later].map(|snapshot| keys_passing(snapshot, filter, catalogue));
            if let Some(key) = then?.symmetric_difference(&now?).next() {
                return Ok(Some(key.clone()));
            }
        }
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

fn keys_passing(
    snapshot: &Snapshot,
    filter: &Filter,
    catalogue: Option<&Catalogue>,
) -> Result<BTreeSet<Key>> {
    let eligible = snapshot.view.eligible_under(filter, &[], snapshot.cpu, catalogue)?.told();
    eligible.records(&[])?.map_ok(|(_, stored)| Key::from(stored.key)).collect()
}

/// Gives each attribute's name the case that it first had.
fn respell(entry: &mut Arc<Entry>, catalogue: &Catalogue) {
    let other_spelling =
        |(name, _): (&str, _)| catalogue.get(name).map(|known| known.0).filter(|known| *known != name);
    for name in entry.record.attributes.iter().filter_map(other_spelling).collect_vec() {
        let attributes = &mut Arc::make_mut(entry).record.attributes;
        attributes.set(name, attributes.get(name).cloned());
    }
}
