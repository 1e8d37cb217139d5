//! Copying records from one database into another: merging, and salvage.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::maintenance::Paused;
use super::{Database, Draft, Fault, Options, Snapshot};
#[cfg(feature = "pictures")]
use crate::describe::Describer;
use crate::error::{Error, Result, invalid, require};
use crate::model::{Descriptor, Entry, FeatureSpec, Schema, Tally, proceed};
use crate::store::{Folder, recover};

/// About how much memory the entries of one commit take in a bulk load.
const BATCH_BYTES: usize = 96 << 20;
/// What an entry takes beyond its descriptor.
const ENTRY_OVERHEAD_BYTES: usize = 512;

impl Database {
    /// How many entries to commit at a time in a bulk load.
    pub(crate) fn batch_len(&self) -> usize {
        let bytes: usize = self.schema().features().iter().map(|spec| spec.byte_len()).sum();
        (BATCH_BYTES / (bytes + ENTRY_OVERHEAD_BYTES)).max(1)
    }

    /// Keeps the background off during a load of several commits, each of which would outdate its work.
    /// A series of smaller loads must not keep stopping it.
    pub(crate) fn pause_for(&self, entries: usize) -> Option<Paused> {
        (entries > self.batch_len()).then(|| self.maintenance.pause())
    }

    /// Adds entries and counts them. Where a key is taken, `combine` makes one entry of the new and the
    /// old. `fresh` may be a commit in which none of the keys is, which saves looking for them.
    pub(crate) fn upsert(
        &self,
        entries: impl IntoIterator<Item = Entry>,
        fresh: Option<Snapshot>,
        combine: impl Fn(&Entry, &Entry) -> Result<Entry> + Send + 'static,
    ) -> Result<Tally> {
        let entries: Box<[_]> = entries.into_iter().map(Arc::new).collect();
        self.edit(move |draft: &mut Draft| {
            let is_fresh = fresh.as_ref().is_some_and(|fresh| fresh.commit() == draft.base.commit());
            let (mut tally, mut changed) = (Tally::default(), Vec::with_capacity(entries.len()));
            for new in &entries {
                let key = new.record.key.as_bytes();
                let old = if is_fresh { draft.change(key).flatten().cloned() } else { draft.get(key)? };
                let entry =
                    old.as_ref().map_or_else(|| Ok(new.clone()), |old| combine(new, old).map(Arc::new))?;
                entry.check(draft.base.schema())?;
                changed.extend(tally.count(old.as_ref(), &entry).then_some(entry));
            }
            changed.into_iter().for_each(|entry| draft.put(entry));
            Ok(tally)
        })
    }

    /// Adds another database's records, in several commits if there are many. Under a key that both
    /// have, the other's record wins, but keeps this one's value if it has none itself.
    ///
    /// # Errors
    /// [`Error::Schema`], before any change, unless the other has each of this one's features, computed alike.
    pub fn merge(&self, other: &Snapshot) -> Result<Tally> {
        self.merge_until(other, || false)
    }

    /// As [`Database::merge`], but gives up between two commits once `stop` returns true.
    ///
    /// # Errors
    /// As [`Database::merge`], and [`Error::Interrupted`].
    pub fn merge_until(&self, other: &Snapshot, stop: impl Fn() -> bool) -> Result<Tally> {
        let specs = self.schema().features();
        check_fills(other, self.schema())?;
        let (_paused, mut tally) = (self.pause_for(other.len()), Tally::default());
        for batch in &other.entries(None).chunks(self.batch_len()) {
            proceed(&stop)?;
            let narrowed = |entry: Result<Entry>| {
                let Entry { record, descriptor } = entry?;
                let with = |own: Descriptor, spec: &FeatureSpec| {
                    Ok::<_, Error>(own.with(spec.name(), descriptor.bytes(spec)?))
                };
                Ok(Entry { record, descriptor: specs.iter().try_fold(Descriptor::new(), with)? })
            };
            tally += self.upsert(batch.map(narrowed).collect::<Result<Vec<_>>>()?, None, |new, old| {
                let mut entry = new.clone();
                entry.record.value = entry.record.value.or_else(|| old.record.value.clone());
                Ok(entry)
            })?;
            self.commit()?;
        }
        Ok(tally)
    }
}

/// Checks that a snapshot's records can be merged into a database of that schema.
///
/// # Errors
/// [`Error::Schema`] unless they have each of its features, computed alike.
pub fn check_fills(snapshot: &Snapshot, schema: &Schema) -> Result<()> {
    for spec in schema.features() {
        let same = snapshot.schema().feature(spec.name()).is_ok_and(|own| own == spec);
        require!(same, Schema: "{:?} lacks the feature {spec}; its schema is {}", snapshot.path(), snapshot.schema());
        #[cfg(feature = "pictures")]
        {
            let [theirs, ours] =
                [snapshot.schema(), schema].map(|own| Describer::new(own).side_of(spec.name()));
            require!(
                theirs == ours || spec.shares_canvas() && snapshot.schema().feature(spec.name())?.shares_canvas(),
                Schema: "{:?} computes {} from another size of picture, since release 0.1 created one of the two \
                 databases; add its pictures instead, or merge it with the command into a folder that does not exist",
                snapshot.path(),
                spec.name()
            );
        }
    }
    Ok(())
}

/// What [`salvage`] saved and lost.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Salvage {
    /// The images in the new database.
    pub saved: usize,
    /// The rows known to be lost, some of which may have been removed anyway.
    pub lost: usize,
    /// The damaged files. Where removed or replaced records may be back, the problem says so.
    pub faults: Vec<Fault>,
    #[serde(skip)]
    complete: bool,
}

impl Salvage {
    /// Whether the new database has just the old one's records, as when only the manifest was damaged.
    pub fn is_complete(&self) -> bool {
        self.complete
    }
}

/// Copies what is sound in a damaged database into a new one, even if the manifest is lost.
/// The damaged one is only read.
///
/// # Errors
/// [`Error::Invalid`] if `to` is a database already, and [`Error::Damaged`] if not even the schema is left.
pub fn salvage(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<Salvage> {
    let folder = Folder::new(from.as_ref())?;
    let mut remains = recover(&folder)?;
    match Snapshot::open(&to) {
        Err(Error::NoDatabase(_)) => {}
        Err(error) => return Err(error),
        Ok(_) => return Err(invalid!("{:?} is a database already; salvage needs a new one", to.as_ref())),
    }
    let faults = remains.damage.drain(..).map(Fault::of).try_collect()?;
    let mut report = Salvage { saved: 0, lost: remains.lost_rows, faults, complete: false };
    let database = Options::new().schema(remains.schema.clone()).background(false).open(to)?;
    for batch in &remains.entries().chunks(database.batch_len()) {
        for entry in batch {
            match entry {
                Ok(entry) => {
                    database.insert(entry)?;
                    report.saved += 1;
                }
                Err(error) => {
                    let fault = Fault::of(error)?;
                    report.lost += 1;
                    if report.faults.iter().all(|known| known.file != fault.file) {
                        report.faults.push(fault);
                    }
                }
            }
        }
        database.commit()?;
    }
    database.close()?;
    report.complete =
        report.lost == 0 && report.faults.iter().all(|fault| fault.file.to_path() == folder.manifest());
    Ok(report)
}
