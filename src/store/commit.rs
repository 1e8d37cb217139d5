//! The segment that one commit makes.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use roaring::RoaringBitmap;

use super::segment::Meta;
use super::segment_writer::SegmentWriter;
use super::{Disk, Manifest, Row, View};
use crate::error::{Result, require};
use crate::model::{Catalogue, Entry, Failure, Key, Schema};

/// What a commit changes. `None` removes the key.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub entries: BTreeMap<Key, Option<Put>>,
    pub failures: BTreeMap<Key, Option<Failure>>,
    /// The attributes that are new, or have a new type.
    pub catalogue: Catalogue,
}

#[derive(Debug)]
pub(crate) struct Put {
    pub entry: Arc<Entry>,
    /// The key that it had in the last commit, if that was another.
    pub former: Option<Key>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.failures.is_empty() && self.catalogue.0.is_empty()
    }
}

/// Writes the segment of the commit after `view`, and returns that commit's manifest.
/// An entry whose descriptor is stored already keeps its row.
pub(crate) fn write_changes(disk: &Disk, view: &View, changes: &Changes) -> Result<Manifest> {
    let keys = changes.entries.keys().map(Key::as_bytes).collect_vec();
    let old_rows = view.find_all(&keys)?;
    let mut removals: RoaringBitmap = old_rows.iter().flatten().collect();
    let (mut added, mut amended, mut records) = (Vec::new(), Vec::new(), Vec::with_capacity(keys.len()));
    for (position, put) in changes.entries.values().enumerate() {
        let Some(Put { entry, former }) = put else { continue };
        let source = former.as_ref().map_or(Some(position), |key| keys.binary_search(&key.as_bytes()).ok());
        // A damaged row is replaced like any other that differs.
        let is_same = |&row: &Row| view.descriptor(row).is_ok_and(|stored| stored == entry.descriptor);
        let row = match source.and_then(|source| old_rows[source]).filter(is_same) {
            Some(row) if removals.remove(row) => *amended.push_mut(row),
            _ => {
                let row = view.rows() as usize + added.len();
                require!(row < View::MAX_ROWS, "a database holds at most {} rows", View::MAX_ROWS);
                added.push(&entry.descriptor);
                row as Row
            }
        };
        records.push((row, &entry.record));
    }

    let mut manifest = view.manifest.clone();
    manifest.catalogue = manifest.catalogue.with(&changes.catalogue);
    let meta = Meta::of_commit(&mut manifest, added.len() as u32);
    let mut writer = SegmentWriter::create(disk, manifest.take_number(), meta, view.rows(), amended)?;
    let specs = view.schema().features();
    let lacks = |feature: usize, row: u32| Ok(added[row as usize].get(specs[feature].name()).is_none());
    writer.columns(lacks, |column| {
        let (spec, added) = (&specs[column.feature], &added);
        move |row: u32, out: &mut [u8]| {
            match added[row as usize].get(spec.name()) {
                Some(_) => column.fill(spec, added[row as usize].bytes(spec)?, out),
                None => out.fill(0),
            }
            Ok(())
        }
    })?;
    records.into_iter().try_for_each(|(row, record)| writer.record(row, record))?;
    manifest.segments.push(writer.finish(removals, &changes.failures)?);
    Ok(manifest)
}

/// As [`write_changes`], for a commit that changes only the schema. It has a segment like any other, so
/// that the schema can be found without the manifest.
pub(crate) fn write_alteration(disk: &Disk, view: &View, schema: Schema) -> Result<Manifest> {
    let mut manifest = Manifest { schema, ..view.manifest.clone() };
    let sources = manifest.schema.features().iter().map(|spec| view.schema().position_of(spec)).collect_vec();
    for run in &mut manifest.runs {
        let held = run.features.iter().flatten().count();
        run.features = sources.iter().map(|&source| run.features[source?]).collect();
        // sled knows keyspaces by their features' names, which may come to mean others.
        run.sled = run
            .sled
            .filter(|_| run.features.iter().flatten().count() == held && !renames(view, &manifest.schema));
    }
    let meta = Meta::of_commit(&mut manifest, 0);
    let writer = SegmentWriter::create(disk, manifest.take_number(), meta, view.rows(), Vec::new())?;
    manifest.segments.push(writer.finish(RoaringBitmap::new(), &BTreeMap::new())?);
    Ok(manifest)
}

fn renames(view: &View, schema: &Schema) -> bool {
    let old = view.schema();
    schema
        .features()
        .iter()
        .any(|spec| old.position_of(spec).is_some_and(|at| old.features()[at].name() != spec.name()))
}
