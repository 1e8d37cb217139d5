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
use crate::filter::Clause;
use crate::model::{AttributeType, Attributes, Entry, FeatureSpec, Schema, Tally, proceed};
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

    /// As [`Draft::upsert`]. `fresh` may be a commit in which none of the keys is.
    pub(crate) fn upsert(
        &self,
        entries: impl IntoIterator<Item = Entry>,
        fresh: Option<Snapshot>,
        combine: impl Fn(&Entry, &Entry) -> Result<Entry> + Send + 'static,
    ) -> Result<Tally> {
        let entries: Box<[_]> = entries.into_iter().map(Arc::new).collect();
        self.edit(move |draft: &mut Draft| {
            let are_fresh = fresh.as_ref().is_some_and(|fresh| fresh.commit() == draft.base.commit());
            draft.upsert(&entries, are_fresh, &combine)
        })
    }

    /// Enters attributes in the catalogue, unless one has another type here.
    pub(crate) fn declare<'a>(
        &self,
        attributes: impl Iterator<Item = (&'a str, AttributeType)>,
    ) -> Result<()> {
        let attributes = attributes.map(|(name, kind)| (name.to_owned(), kind)).collect_vec();
        self.edit(move |draft: &mut Draft| draft.declare(&attributes))
    }

    /// Adds another database's records, in several commits if there are many. Under a key that both
    /// have, the other's record wins, but keeps those of this one's value, attributes and, for the same
    /// picture, features that it has not got itself.
    ///
    /// # Errors
    /// [`Error::Schema`], before any change, unless the two share a feature and compute those alike.
    /// [`Error::Invalid`] if an attribute has unlike types in them.
    pub fn merge(&self, other: &Snapshot) -> Result<Tally> {
        self.merge_until(other, || false)
    }

    /// As [`Database::merge`], but gives up between two commits once `stop` returns true.
    ///
    /// # Errors
    /// As [`Database::merge`], and [`Error::Interrupted`].
    pub fn merge_until(&self, other: &Snapshot, stop: impl Fn() -> bool) -> Result<Tally> {
        let schema = self.schema();
        check_fills(other, schema)?;
        self.declare(other.view.manifest.catalogue.own())?;
        let (_paused, mut tally) = (self.pause_for(other.len()), Tally::default());
        for batch in &other.entries(None).chunks(self.batch_len()) {
            proceed(&stop)?;
            let narrowed =
                batch.map_ok(|entry| Entry { descriptor: entry.descriptor.fitted(schema), ..entry });
            tally += self.upsert(narrowed.collect::<Result<Vec<_>>>()?, None, |new, old| {
                Ok(new.clone().succeeding(old))
            })?;
            self.commit()?;
        }
        self.commit().map(|()| tally)
    }
}

/// Checks that no attribute has values of unlike types in these snapshots.
///
/// # Errors
/// [`Error::Invalid`], with the attribute and the two databases.
pub fn check_types(snapshots: &[&Snapshot]) -> Result<()> {
    for [earlier, later] in snapshots.iter().array_combinations() {
        for (name, kind) in later.view.manifest.catalogue.own() {
            let Some((_, held)) = earlier.view.manifest.catalogue.get(name) else { continue };
            require!(
                held.join(kind).is_some() || earlier.count(Clause::Holding(name.to_owned()))? == 0,
                "the attribute {name} is {} in {:?}, but {} in {:?}; take it away in the first with `set`",
                held.phrase(),
                earlier.path(),
                kind.phrase(),
                later.path()
            );
        }
    }
    Ok(())
}

/// Checks that a snapshot's records can be merged into a database of that schema.
///
/// # Errors
/// [`Error::Schema`] unless they share a feature with it, and those are computed alike.
pub fn check_fills(snapshot: &Snapshot, schema: &Schema) -> Result<()> {
    let (path, own) = (snapshot.path(), snapshot.schema());
    let in_both =
        |spec| own.features().iter().find(|own| own.name() == FeatureSpec::name(spec)).map(|own| (spec, own));
    let shared = schema.features().iter().filter_map(in_both).collect_vec();
    require!(!shared.is_empty(), Schema: "{path:?} has none of the features of {schema}; its schema is {own}, and `alter` adds a feature");
    for (spec, own) in shared {
        require!(own == spec, Schema: "{path:?} has the feature {own}, not {spec}; `alter` changes the levels of either");
        #[cfg(feature = "pictures")]
        {
            let [theirs, ours] =
                [snapshot.schema(), schema].map(|own| Describer::new(own).side_of(spec.name()));
            require!(
                theirs == ours || spec.shared_canvas().is_some() && own.shared_canvas().is_some(),
                Schema: "{:?} computes {} from another size of picture, since release 0.1 created one of the two \
                 databases; add its pictures instead, or have `alter` drop that feature there and add it again",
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
    database.declare(remains.catalogue.own())?;
    for batch in &remains.entries().chunks(database.batch_len()) {
        for entry in batch {
            match entry {
                Ok(mut entry) => {
                    // What a lost removal brings back may be older than an attribute's present type.
                    if let Err(cause) = database.insert(entry.clone()) {
                        tracing::warn!("{} is saved without its attributes: {cause}", entry.record.key);
                        entry.record.attributes = Attributes::new();
                        database.insert(entry)?;
                    }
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
