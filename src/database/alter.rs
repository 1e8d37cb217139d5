//! Changing the schema in place, while readers and other writers go on.

use std::collections::BTreeSet;
use std::time::Instant;

use serde::Serialize;

use super::policy::Task;
use super::{Database, Draft, Snapshot};
use crate::error::{Result, require};
use crate::filter::{Clause, Filter};
use crate::model::{Alteration, FeatureSpec, Key, Record, Schema};
use crate::store::{Row, write_alteration};

/// How often it goes back for records that other writers brought before they knew of a successor.
const ROUNDS: usize = 4;

/// What [`Database::alter`] did to the records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Altered {
    /// Those that got features from their files.
    pub filled: usize,
    /// Those that lack a feature which quipdb computes, since they have no unchanged file.
    pub unfilled: usize,
    /// Those that lost vectors which cannot be computed again.
    pub discarded: usize,
}

impl Database {
    /// Changes the schema, and computes from the records' files what they now lack. It commits as it goes,
    /// and calling it again resumes. Until a feature is ready on its new levels, searches use the old ones.
    ///
    /// ```
    /// use quipdb::{Alteration, Database};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let db = Database::open(&folder)?;
    /// db.alter(&Alteration::new().add_feature("texture".parse()?).drop_feature("shape").levels(4))?;
    /// assert_eq!(db.schema().feature("texture")?.levels(), 0..=3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Before any change, [`Error::Schema`](crate::Error::Schema) if it would discard vectors that cannot be
    /// computed again and is not [forced](Alteration::force), and [`Error::Invalid`](crate::Error::Invalid)
    /// for a schema that cannot be. Later, [`Error::Interrupted`](crate::Error::Interrupted) and those of
    /// [`Database::compact`].
    pub fn alter(&self, alteration: &Alteration) -> Result<Altered> {
        let (_span, _paused) = (tracing::info_span!("alter").entered(), self.maintenance.pause());
        let proceed = || alteration.callbacks.proceed();
        self.commit()?;
        let before = self.shared.latest()?;
        let begin = |latest: &Snapshot| alteration.begin(latest.schema(), latest.commit() + 1);
        #[cfg_attr(not(feature = "pictures"), allow(unused_mut))]
        let mut altered =
            Altered { discarded: irreplaceable(&before, &begin(&before)?, &proceed)?, ..Altered::default() };
        refuse_to_discard(alteration, altered.discarded)?;
        self.declare(alteration.attributes.iter().map(|(name, kind)| (name.as_str(), *kind)))?;
        self.commit()?;
        self.change_schema(&proceed, |latest| begin(latest).map(Some))?;
        for round in 1..=ROUNDS {
            #[cfg(feature = "pictures")]
            {
                let keys = self.shared.latest()?.incomplete(&Filter::all(), false)?;
                altered.filled += self.fill(&keys, &alteration.callbacks, rayon::current_num_threads())?;
            }
            if alteration.force {
                self.cut_to_successors(&proceed)?;
            }
            let mut left = 0;
            self.change_schema(&proceed, |latest| {
                let orphans = successions(latest.schema()).map(|(old, new)| latest.count(orphaned(old, new)));
                left = orphans.sum::<Result<usize>>()?;
                let is_ready =
                    left == 0 || alteration.force && (round == ROUNDS || left <= altered.discarded);
                is_ready.then(|| latest.schema().succeeded()).transpose()
            })?;
            if successions(self.schema()).next().is_none() {
                break;
            }
            if round == ROUNDS {
                refuse_to_discard(alteration, left)?;
            }
        }
        let after = self.shared.latest()?;
        #[cfg(feature = "pictures")]
        {
            altered.unfilled = after.lacking_computed(&Filter::all())?.len();
        }
        if before.schema().features().iter().any(|spec| after.schema().position_of(spec).is_none()) {
            drop((before, after));
            self.maintenance.force(Task::Recluster(0), true, &proceed)?;
        }
        Ok(altered)
    }

    /// Commits the schema that `change` gives for the latest commit, if it gives another.
    fn change_schema(
        &self,
        proceed: &(dyn Fn() -> Result<()> + Sync),
        mut change: impl FnMut(&Snapshot) -> Result<Option<Schema>>,
    ) -> Result<()> {
        let mut changed =
            |latest: &Snapshot| Ok(change(latest)?.filter(|schema| !schema.is_same(latest.schema())));
        if changed(&self.shared.latest()?)?.is_none() {
            return Ok(());
        }
        // A job would publish lines for the schema that it began with.
        let _alone = self.maintenance.exclude(proceed)?;
        let mut turn = self.shared.queue();
        let latest = turn.take_alone(Instant::now())?;
        let Some(schema) = changed(&latest)? else { return Ok(()) };
        let manifest =
            self.shared.disk.or_poison(write_alteration(&self.shared.disk, &latest.view, schema))?;
        turn.publish_commit(manifest)
    }

    /// Gives each successor with fewer levels what is stored for those.
    fn cut_to_successors(&self, proceed: &dyn Fn() -> Result<()>) -> Result<()> {
        let snapshot = self.shared.latest()?;
        for (old, new) in successions(snapshot.schema()).filter(|(old, new)| new.byte_len() < old.byte_len())
        {
            let keys = snapshot.keys(&orphaned(old, new))?;
            for keys in keys.chunks(self.batch_len()) {
                proceed()?;
                let (keys, old, new) = (keys.to_vec(), old.clone(), new.clone());
                self.edit(move |draft: &mut Draft| {
                    let mut entries = Vec::new();
                    for key in &keys {
                        let Some(mut entry) = draft.get(key.as_bytes())? else { continue };
                        let kept =
                            entry.descriptor.bytes(&old).ok().map(|bytes| bytes[..new.byte_len()].to_vec());
                        if let Some(kept) = kept.filter(|_| entry.descriptor.get(new.name()).is_none()) {
                            entry.descriptor = entry.descriptor.with(new.name(), kept);
                            entries.push(entry.into());
                        }
                    }
                    draft.put_all(entries)
                })?;
                self.commit()?;
            }
        }
        Ok(())
    }
}

/// Each feature that has a successor, and that.
fn successions(schema: &Schema) -> impl Iterator<Item = (&FeatureSpec, &FeatureSpec)> {
    schema.features().iter().filter_map(|spec| Some((spec, schema.successor_of(spec)?)))
}

/// The records that would lose a feature if its successor took over now.
fn orphaned(old: &FeatureSpec, new: &FeatureSpec) -> Filter {
    Filter::lacking(new.name()).and(Clause::Having(old.name().to_owned()))
}

/// How many records have vectors that the planned schema drops or replaces, and no way to get them again.
fn irreplaceable(snapshot: &Snapshot, planned: &Schema, proceed: &dyn Fn() -> Result<()>) -> Result<usize> {
    let (view, mut lost) = (&snapshot.view, BTreeSet::<Row>::new());
    for spec in snapshot.schema().features().iter().filter(|spec| !spec.is_successor()) {
        let successor = planned.position_of(spec).map(|_| planned.successor_of(spec));
        let filter = match successor {
            Some(None) => continue,
            Some(Some(new)) if snapshot.schema().position_of(new).is_some() => orphaned(spec, new),
            _ => Clause::Having(spec.name().to_owned()).into(),
        };
        for row in view.eligible(&filter, &[], snapshot.cpu)?.rows() {
            proceed()?;
            if !can_compute(snapshot, spec, successor.is_some(), &view.stored(row)?.record()?) {
                lost.insert(row);
            }
        }
    }
    Ok(lost.len())
}

#[cfg(feature = "pictures")]
fn can_compute(snapshot: &Snapshot, spec: &FeatureSpec, on_other_levels: bool, record: &Record) -> bool {
    let is_built_in = crate::model::Builtin::named(spec.name()).is_some();
    (is_built_in || !on_other_levels && snapshot.describer.computes(spec.name()))
        && super::fill::has_its_file(record)
}

#[cfg(not(feature = "pictures"))]
fn can_compute(_: &Snapshot, _: &FeatureSpec, _: bool, _: &Record) -> bool {
    false
}

fn refuse_to_discard(alteration: &Alteration, records: usize) -> Result<()> {
    require!(
        records == 0 || alteration.force,
        Schema: "alter would discard vectors of {records} record{} that it cannot compute again, since they were \
         imported or their files are gone or changed; with `--force`, or `force` in a program, it goes ahead",
        if records == 1 { "" } else { "s" }
    );
    Ok(())
}

impl Snapshot {
    pub(super) fn keys(&self, filter: &Filter) -> Result<Vec<Key>> {
        self.list_where(filter, &[])?.map(|record| Ok(record?.key)).collect()
    }
}
