//! Adding the rows of an array.

use std::ops::{Range, RangeInclusive};

use rayon::prelude::*;
use roaring::RoaringTreemap;

use super::rows::tuple;
use super::table::Columns;
use super::{AttributeTable, KeyList, Rows};
use crate::database::{Database, Snapshot};
use crate::error::{Error, Result, invalid, require};
use crate::model::{Builtin, Catalogue, Descriptor, Entry, FeatureSpec, Key, Node, Schema, Tally, proceed};
use crate::store::Journal;

/// An array to add with [`Database::import`], and what its rows are.
#[derive(Debug)]
#[must_use]
pub struct Import<'a> {
    rows: Rows<'a>,
    keys: Option<KeyList>,
    attributes: Option<AttributeTable>,
    feature: String,
    range: Option<RangeInclusive<f64>>,
}

impl<'a> Import<'a> {
    /// Rows of the feature `colour`, under the lowest numbers that are not keys yet.
    pub fn new(rows: Rows<'a>) -> Import<'a> {
        Import { rows, keys: None, attributes: None, feature: Builtin::Colour.name().to_owned(), range: None }
    }

    /// A key for each row.
    pub fn keys(self, keys: KeyList) -> Import<'a> {
        Import { keys: Some(keys), ..self }
    }

    /// Attributes for each row.
    pub fn attributes(self, attributes: AttributeTable) -> Import<'a> {
        Import { attributes: Some(attributes.fitted(self.rows.len())), ..self }
    }

    fn key_list(&self) -> Option<&KeyList> {
        self.keys.as_ref().or(self.attributes.as_ref().and_then(AttributeTable::keys))
    }

    /// The feature that the rows are of.
    pub fn feature(self, name: impl Into<String>) -> Import<'a> {
        Import { feature: name.into(), ..self }
    }

    /// The range of the feature's floats. It must be the schema's, if the database exists.
    pub fn range(self, range: RangeInclusive<f64>) -> Import<'a> {
        Import { range: Some(range), ..self }
    }

    /// The schema of a new database for these rows: their one feature, on as many levels as they fill.
    ///
    /// # Errors
    /// Whatever [`Database::import`] would refuse them for, so that no database need be created in vain.
    pub fn schema(&self) -> Result<Schema> {
        // Rows that `colour` cannot hold make a feature of the caller's own under the name given.
        let colour = (self.feature == Builtin::COLOR).then(|| self.schema_of(Builtin::Colour.name()).ok());
        colour.flatten().map_or_else(|| self.schema_of(&self.feature), Ok)
    }

    fn schema_of(&self, feature: &str) -> Result<Schema> {
        let builtin = Builtin::named(feature).map(Builtin::spec);
        let (nodes, dims) = match (&self.rows.shape[1..], &builtin) {
            (&[nodes, _], Some(spec)) => (nodes, spec.dims()),
            // Rows of one node are more likely the nodes of a lone descriptor.
            (&[width], Some(spec)) if width > spec.dims() => (width / spec.dims(), spec.dims()),
            (_, Some(spec)) => (spec.nodes().take_while(|node| node.level() < 3).count(), spec.dims()),
            (&[nodes, dims], None) => (nodes, dims),
            (shape, None) => (1, shape.first().copied().unwrap_or(1)),
        };
        let fills = |last: &u8| (0..=*last).map(Node::count_at).sum::<usize>() == nodes;
        let last = (0..Node::MAX_LEVELS).find(fills).ok_or_else(|| {
            let shape = tuple(&self.rows.shape);
            invalid!("the array has the shape {shape}, not (n, nodes, {dims}) with 1, 5, 21, 85 or 341 nodes")
        })?;
        let mut spec = FeatureSpec::new(feature, dims).with_levels(0..=last);
        if let Some(range) = self.range.clone() {
            spec = spec.with_range(range);
        }
        let schema = Schema::new((last + 1).max(2), [spec])?;
        self.check(&schema)?;
        if let Some(table) = &self.attributes {
            let mut catalogue = Catalogue::default();
            table
                .typed(&catalogue)?
                .kinds()
                .try_for_each(|(name, kind)| catalogue.admit(name, kind, || Ok(true)))?;
        }
        Ok(schema)
    }

    fn check<'s>(&self, schema: &'s Schema) -> Result<&'s FeatureSpec> {
        let spec = schema.feature(&self.feature)?;
        if let Some(range) = &self.range {
            let (low, high) = (range.start(), range.end());
            require!(
                self.range == spec.range(),
                Schema: "the database's feature is {spec}; its range is not {low}..{high}, and `alter` adds another feature"
            );
        }
        self.rows.check_shape(spec)?;
        self.attributes.as_ref().map_or(Ok(()), |table| table.check(self.rows.len(), self.keys.as_ref()))?;
        self.key_list().map_or(Ok(()), |keys| keys.check(self.rows.len()))?;
        self.rows.check_values(spec)?;
        Ok(spec)
    }

    /// How many rows, from the first, are stored under these numbers.
    fn count_stored(
        &self,
        snapshot: &Snapshot,
        spec: &FeatureSpec,
        numbers: &RoaringTreemap,
    ) -> Result<usize> {
        let mut numbers = numbers.iter();
        for rows in self.rows.stretches(0..self.rows.len()) {
            let window = self.rows.window(rows.clone())?;
            for (row, number) in rows.zip(&mut numbers) {
                let stored = snapshot.get(number.to_string())?;
                if stored
                    .is_none_or(|entry| entry.descriptor.get(spec.name()) != Some(&window.bytes(row, spec)))
                {
                    return Ok(row);
                }
            }
        }
        Ok(self.rows.len())
    }
}

/// Whether a commit is sure to have none of these entries' keys.
fn has_none<'a>(snapshot: &Snapshot, entries: impl Iterator<Item = &'a Entry>) -> bool {
    let mut keys: Vec<_> = entries.map(|entry| entry.record.key.as_bytes()).collect();
    keys.par_sort_unstable();
    snapshot.source().view.find_all(&keys).is_ok_and(|rows| rows.iter().all(Option::is_none))
}

impl Database {
    /// Adds an array's rows. Under a key that exists, the row replaces that one feature and the
    /// attributes that it has. A new record lacks the other features. It commits, in batches if there are many rows, so memory stays bounded.
    ///
    /// Repeating an import that failed, was stopped or was killed completes it, also without keys.
    ///
    /// ```
    /// use quipdb::Options;
    /// use quipdb::npy::{Import, Rows, ndarray};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let array = ndarray::Array3::from_elem((2, 21, 9), 128.0_f32);
    /// let import = Import::new(Rows::new(array.view())?).keys(["a", "b"].into_iter().collect());
    /// let db = Options::new().schema(import.schema()?).open(folder.path().join("db"))?;
    /// assert_eq!(db.import(&import)?.added, 2);
    /// assert_eq!(db.snapshot().export("colour")?.1, array.mapv(|value| value as u8));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`], before any change, if the shape, a value, a key or an attribute is wrong.
    /// [`Error::Io`] if the array's file is written to meanwhile, and those of [`Database::commit`].
    pub fn import(&self, import: &Import) -> Result<Tally> {
        self.import_until(import, || false)
    }

    /// As [`Database::import`], but gives up between two batches once `stop` returns true.
    ///
    /// # Errors
    /// As [`Database::import`], and [`Error::Interrupted`]. The first rows may have been committed then.
    pub fn import_until(&self, import: &Import, stop: impl Fn() -> bool) -> Result<Tally> {
        let _span = tracing::info_span!("import", rows = import.rows.len()).entered();
        let spec = import.check(self.schema())?;
        let attributes = import
            .attributes
            .as_ref()
            .map(|table| table.typed(&self.snapshot().source().view.manifest.catalogue))
            .transpose()?;
        self.declare(attributes.iter().flat_map(Columns::kinds))?;
        let import = (import, attributes.as_ref());
        let _paused = self.pause_for(import.0.rows.len());
        self.commit()?;
        let mut tally = Tally::default();
        if import.0.key_list().is_some() {
            return self.add_rows(import, spec, (None, self.snapshot()), &mut tally, &stop).map(|()| tally);
        }
        loop {
            let (journal, numbered) = self.number_rows(import.0, spec)?;
            tally.unchanged = journal.resumed.saturating_sub(tally.added);
            match self.add_rows(import, spec, (Some(&journal), numbered), &mut tally, &stop) {
                // Another writer or thread has used one of the numbers, so the rows that are left get others.
                Err(Error::KeyTaken(_)) => self.commit()?,
                outcome => return outcome.map(|()| self.finish_journal(journal)).map(|()| tally),
            }
        }
    }

    /// Commits the rows in batches. `before` is a commit that has none of the journal's new numbers.
    fn add_rows(
        &self,
        (import, attributes): (&Import, Option<&Columns>),
        spec: &FeatureSpec,
        (journal, mut before): (Option<&Journal>, Snapshot),
        tally: &mut Tally,
        stop: impl Fn() -> bool,
    ) -> Result<()> {
        let (resumed, is_numbered) = (journal.map_or(0, |journal| journal.resumed), journal.is_some());
        let mut numbers = journal.iter().flat_map(|journal| &journal.numbers).skip(resumed);
        let (mut expected, mut may_be_taken, batch_len) = (before.commit(), !is_numbered, self.batch_len());
        for first in (resumed..import.rows.len()).step_by(batch_len) {
            proceed(&stop)?;
            // The keys differ from one another, so the import's own segments need not be searched.
            let now = self.snapshot();
            if now.commit() != expected {
                (before, may_be_taken) = (now.clone(), true);
            }
            let rows = first..import.rows.len().min(first + batch_len);
            let numbers: Vec<_> = numbers.by_ref().take(rows.len()).collect();
            let entries_of = |rows: Range<usize>| {
                let window = import.rows.window(rows.clone())?;
                let entry = |row: usize| {
                    let numbered = || Key::from(numbers[row - first].to_string());
                    let key = import.key_list().map_or_else(numbered, |keys| keys.get(row));
                    let mut entry =
                        Entry::new(key, Descriptor::new().with(spec.name(), window.bytes(row, spec)));
                    attributes.iter().for_each(|columns| columns.fill(row, &mut entry.record));
                    entry
                };
                Ok(rows.map(entry).collect::<Vec<_>>())
            };
            let entries =
                import.rows.stretches(rows).into_par_iter().map(entries_of).collect::<Result<Vec<_>>>()?;
            let are_new = !may_be_taken || before.is_empty() || has_none(&before, entries.iter().flatten());
            let commit = now.commit();
            let batch =
                self.upsert(entries.into_iter().flatten(), are_new.then_some(now), move |new, old| {
                    require!(!is_numbered, KeyTaken: "the key {} has been taken", new.record.key);
                    let mut record = old.record.clone();
                    new.record
                        .attributes
                        .iter()
                        .for_each(|(name, value)| record.attributes.set(name, Some(value.clone())));
                    if record.width == 0 {
                        (record.width, record.height) = (new.record.width, new.record.height);
                    }
                    Ok(Entry { record, descriptor: new.descriptor.clone().or(&old.descriptor) })
                })?;
            self.commit()?;
            expected = commit + u64::from(batch.added + batch.updated > 0);
            *tally += batch;
        }
        Ok(())
    }

    /// The journal, and the commit that it was begun at.
    fn number_rows(&self, import: &Import, spec: &FeatureSpec) -> Result<(Journal, Snapshot)> {
        let rows = import.rows.len();
        self.begin_journal(|disk, latest| {
            // Batches are committed whole, so rows that agree beyond the last one do so by chance.
            let committed = |numbers: &RoaringTreemap| {
                let stored = import.count_stored(latest, spec, numbers)?;
                Ok(if stored == rows { rows } else { stored - stored % self.batch_len() })
            };
            let keys = RoaringTreemap::from_bitmaps([(0, latest.source().view.numbers()?)]);
            Journal::begin(disk, rows, keys, committed)
        })
    }
}
