//! Completing records from their files: the features that they lack, and metadata that is unread.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::{Database, Draft, Snapshot};
use crate::describe::{DEFAULT_MAX_MEGAPIXELS, Picture, lease_file, workers};
use crate::error::Result;
use crate::filter::{Clause, Filter};
use crate::model::{Callbacks, Descriptor, Entry, Event, FileStamp, Key, Phase, Problem, Record};
use crate::paths::as_path;

/// The most work that a kill can cost.
pub(crate) const COMMIT_EVERY: Duration = Duration::from_secs(2);

impl Snapshot {
    /// Those that pass, and lack a feature which pictures give.
    pub(super) fn lacking_computed(&self, filter: &Filter) -> Result<BTreeSet<Key>> {
        let mut keys = BTreeSet::new();
        for (feature, spec) in self.schema().features().iter().enumerate() {
            if self.describer.computes(spec.name()) && self.view.may_lack(feature) {
                keys.extend(self.keys(&Filter::lacking(spec.name()).and(filter))?);
            }
        }
        Ok(keys)
    }

    /// Those, and if asked the ones that are unread, in key order.
    pub(crate) fn incomplete(&self, filter: &Filter, with_unread: bool) -> Result<Vec<Key>> {
        let mut keys = self.lacking_computed(filter)?;
        if with_unread {
            keys.extend(self.keys(&Filter::from(Clause::Unread).and(filter))?);
        }
        Ok(keys.into_iter().collect())
    }

    /// What a record's file gives, unless it has none. It decodes only for a feature.
    fn read_again(&self, key: &Key) -> Result<Option<Entry>> {
        let Some(Entry { record, descriptor }) = self.get(key)? else { return Ok(None) };
        let Some(file) = record.file else { return Ok(None) };
        let _memory = lease_file(file.bytes);
        // It has been decoded once, whatever limit that took.
        let megapixels = (u64::from(record.width) * u64::from(record.height) / 1_000_000) as u32;
        let picture = Picture::of_record(&record)?
            .with_max_megapixels(megapixels.saturating_add(DEFAULT_MAX_MEGAPIXELS));
        let mut names = self.schema().features().iter().map(|spec| spec.name());
        let mut entry = Entry::new(key, Descriptor::new());
        if names.any(|name| self.describer.computes(name) && descriptor.get(name).is_none()) {
            entry = self.describer.entry(key, &picture)?;
        } else {
            entry.record.metadata = picture.metadata();
        }
        entry.record.stamp(file);
        Ok(Some(entry))
    }
}

impl Database {
    /// Completes these records on several threads, commits as it goes, and counts them.
    pub(crate) fn fill(&self, keys: &[Key], callbacks: &Callbacks, threads: usize) -> Result<usize> {
        let _span = tracing::debug_span!("fill", records = keys.len()).entered();
        let (snapshot, mut done, mut filled, mut committed_at) =
            (self.shared.latest()?, 0, 0, Instant::now());
        let outcome = workers::each(
            keys,
            threads,
            |key| snapshot.read_again(key),
            |result| {
                done += usize::from(result.is_some());
                match result {
                    Some((_, Ok(Some(fresh)))) => {
                        filled += usize::from(self.edit(move |draft: &mut Draft| complete(draft, &fresh))?);
                    }
                    Some((position, Err(cause))) => {
                        let (key, cause) = (keys[position].clone(), cause.without_path());
                        callbacks.tell(Event::Problem(Problem::Skipped { key, cause }))?;
                    }
                    _ => {}
                }
                if committed_at.elapsed() >= COMMIT_EVERY {
                    self.commit()?;
                    committed_at = Instant::now();
                }
                callbacks.tell(Phase::Filling.at(done, keys.len()))
            },
        );
        self.commit().and(outcome).map(|()| filled)
    }
}

/// Returns whether the record is still that of the same content, and has gained anything.
fn complete(draft: &mut Draft, fresh: &Entry) -> Result<bool> {
    let is_same = |old: &Entry| old.record.content_digest() == fresh.record.content_digest();
    let Some(old) = draft.get(fresh.record.key.as_bytes())?.filter(is_same) else { return Ok(false) };
    let mut entry = old.clone();
    entry.descriptor = entry.descriptor.or(&fresh.descriptor.fitted(draft.base.schema()));
    if !fresh.descriptor.is_empty() || entry.record.metadata.is_none() {
        entry.record.metadata.clone_from(&fresh.record.metadata);
    }
    let has_gained = entry != old;
    if has_gained {
        draft.put(entry);
    }
    Ok(has_gained)
}

/// Whether a record's file is there, and holds what was indexed.
pub(super) fn has_its_file(record: &Record) -> bool {
    let is_untouched =
        |file: FileStamp| FileStamp::at(as_path(&record.key)).is_ok_and(|now| file.is_unchanged(&now));
    record.file.is_some_and(|file| is_untouched(file) || Picture::of_record(record).is_ok())
}
