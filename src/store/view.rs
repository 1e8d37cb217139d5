//! The rows of one commit, across its segments.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::eligible::Selections;
use super::{ColumnReader, Folder, Manifest, RowSet, Segment, SegmentEntry, Stored};
use crate::error::{Error, Result};
use crate::model::{Column, Descriptor, Failure, Key, Schema};

/// An image's number, counted across the segments. It changes only at a re-clustering.
pub(crate) type Row = u32;

/// A segment and the number of its first row.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub first: Row,
    pub segment: Arc<Segment>,
    /// Whether its removals and amendments apply. Otherwise a re-clustering has restated them.
    pub(super) is_in_force: bool,
}

impl Part {
    pub fn end(&self) -> Row {
        self.first + self.segment.rows()
    }
}

/// What is known of the commits between an earlier view and a new one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lineage {
    /// The new one follows from it.
    Same,
    /// Another database may have taken its place.
    Unknown,
}

#[derive(Debug)]
pub(crate) struct View {
    pub manifest: Manifest,
    pub parts: Vec<Part>,
    pub removed: Arc<RowSet>,
    /// Among these are all the rows whose record lies in a later segment.
    pub(super) amended: Arc<RowSet>,
    pub(super) selections: Selections,
}

impl View {
    /// The most rows, removed ones included, that a database holds.
    pub const MAX_ROWS: usize = 4_000_000_000;

    /// Maps a manifest's segments, sharing those of `previous`, which has the same schema.
    pub fn open(folder: &Folder, manifest: Manifest, previous: Option<(&View, Lineage)>) -> Result<View> {
        let known = previous.map_or(&[][..], |(view, _)| &view.parts);
        // Within a numbering the sets only grow, so the old ones are a good start if their sources still count.
        let carried = previous.filter(|(view, lineage)| {
            let stays = |part: &Part| {
                !part.segment.changes_rows()
                    || manifest.segments.iter().any(|entry| entry.file == part.segment.entry().file)
            };
            view.manifest.numbering == manifest.numbering
                && (*lineage == Lineage::Same || view.parts.iter().all(stays))
        });
        let (removed, amended) =
            carried.map(|(view, _)| (view.removed.clone(), view.amended.clone())).unwrap_or_default();
        let mut view =
            View { manifest, parts: Vec::new(), removed, amended, selections: Selections::default() };
        let mut numbering = 0;
        for entry in view.manifest.segments.clone() {
            let known = known.iter().find(|part| part.segment.entry().file == entry.file);
            let segment = match known {
                Some(part) => part.segment.clone(),
                None => Arc::new(open_named(folder, &view.manifest, &entry)?),
            };
            if view.rows() as usize + segment.rows() as usize > View::MAX_ROWS {
                return Err(Error::damaged(&folder.manifest(), "it has too many rows"));
            }
            numbering = entry.numbering.max(numbering);
            let part = Part { first: view.rows(), is_in_force: segment.meta.numbering >= numbering, segment };
            if part.is_in_force && (known.is_none() || carried.is_none()) {
                view.note_changes(&part)?;
            }
            view.parts.push(part);
        }
        let fits = |rows: &Range<Row>| {
            rows.end <= view.rows() && view.first_of(view.part_from(rows.start)) == rows.start
        };
        if !view.manifest.runs.iter().all(|run| fits(&run.rows)) {
            return Err(Error::damaged(&folder.manifest(), "its runs do not fit its segments"));
        }
        Ok(view)
    }

    fn note_changes(&mut self, part: &Part) -> Result<()> {
        let segment = &part.segment;
        let amended: Vec<_> = segment.amendments().map(|slot| segment.amended_row(slot)).try_collect()?;
        let removed = segment.removals()?;
        if removed.max() >= Some(part.end()) || amended.iter().any(|&row| row >= part.first) {
            return Err(segment.damaged("it changes a row that does not exist"));
        }
        add(&mut self.removed, removed.iter());
        add(&mut self.amended, amended.into_iter());
        Ok(())
    }

    pub fn schema(&self) -> &Schema {
        &self.manifest.schema
    }

    /// How many rows there are, removed ones included.
    pub fn rows(&self) -> Row {
        self.parts.last().map_or(0, Part::end)
    }

    /// How many images there are.
    pub fn len(&self) -> usize {
        self.rows() as usize - self.removed.len()
    }

    pub fn live_rows(&self, among: Range<Row>) -> impl Iterator<Item = Row> {
        among.filter(|&row| !self.removed.contains(row))
    }

    /// The position of the part that holds a row below [`View::rows`].
    #[inline]
    pub fn part_of(&self, row: Row) -> usize {
        if row < self.parts[0].end() { 0 } else { self.parts.partition_point(|part| part.end() <= row) }
    }

    /// The position of the first part that starts at this row or later.
    pub fn part_from(&self, row: Row) -> usize {
        self.parts.partition_point(|part| part.first < row)
    }

    /// The first row of the part at a position, which may be the one past the last.
    pub fn first_of(&self, position: usize) -> Row {
        self.parts.get(position).map_or(self.rows(), |part| part.first)
    }

    /// The rows after the last run.
    pub fn tail(&self) -> Range<Row> {
        self.manifest.runs.last().map_or(0, |run| run.rows.end)..self.rows()
    }

    /// Whether any of these rows, removed or not, has a feature.
    pub fn holds(&self, feature: usize, rows: Range<Row>) -> bool {
        self.parts
            .iter()
            .any(|part| part.first < rows.end && rows.start < part.end() && part.segment.holds(feature))
    }

    /// The segment that holds a row's descriptor, and its own number for it.
    pub(super) fn home(&self, row: Row) -> (&Segment, u32) {
        let part = &self.parts[self.part_of(row)];
        (&part.segment, row - part.first)
    }

    /// The segment and slot that hold a row's record.
    #[inline]
    pub(super) fn holder(&self, row: Row) -> Result<(&Segment, u32)> {
        if self.amended.contains(row) {
            for part in self.parts.iter().rev().filter(|part| part.is_in_force) {
                if let Some(slot) = part.segment.amendment_of(row)? {
                    return Ok((&part.segment, slot));
                }
            }
        }
        Ok(self.home(row))
    }

    /// The record of a live row.
    pub fn stored(&self, row: Row) -> Result<Stored<'_>> {
        let (segment, slot) = self.holder(row)?;
        Ok(segment.stored(slot)?.at(self.home(row)))
    }

    pub fn descriptor(&self, row: Row) -> Result<Descriptor> {
        let (segment, row) = self.home(row);
        segment.descriptor(row)
    }

    /// Starts loading the records of a few live rows, so that their cache misses overlap.
    pub fn prefetch_records(&self, rows: impl Iterator<Item = Row> + Clone) -> Result<()> {
        (0..3).cartesian_product(rows).try_for_each(|(step, row)| {
            let (segment, slot) = self.holder(row)?;
            segment.prefetch_record(slot, step)
        })
    }

    /// What finds a row in one column, as a segment's reader and a row of that segment.
    pub fn column<'a>(&'a self, column: Column) -> impl Fn(Row) -> (ColumnReader<'a>, u32) + Sync + use<'a> {
        let readers: Vec<_> = self.parts.iter().map(|part| part.segment.column(column)).collect();
        move |row| {
            let position = self.part_of(row);
            (readers[position], row - self.parts[position].first)
        }
    }

    /// A page may have gone bad since it was checked, perhaps months ago, and copying it unchecked would
    /// give the damage a good checksum.
    pub fn recheck(&self, positions: Range<usize>) {
        self.parts[positions].iter().for_each(|part| part.segment.file().forget_checks());
    }

    /// The files that could not be decoded.
    pub fn failures(&self) -> Result<BTreeMap<Key, Failure>> {
        Ok(failure_changes(&self.parts)?
            .into_iter()
            .filter_map(|(key, failure)| Some((key, failure?)))
            .collect())
    }
}

/// A set that gains nothing stays shared.
fn add(set: &mut Arc<RowSet>, rows: impl ExactSizeIterator<Item = Row>) {
    if rows.len() > 0 {
        let set = Arc::make_mut(set);
        rows.for_each(|row| _ = set.insert(row));
    }
}

/// The net effect of these parts on the list of failed files.
pub(super) fn failure_changes(parts: &[Part]) -> Result<BTreeMap<Key, Option<Failure>>> {
    parts.iter().map(|part| part.segment.failures()).flatten_ok().collect()
}

/// Opens a segment that must be just what the manifest says.
pub(crate) fn open_named(folder: &Folder, manifest: &Manifest, entry: &SegmentEntry) -> Result<Segment> {
    let segment = Segment::open(folder, entry.file.number, Some((entry.file, &manifest.schema)))?;
    if segment.rows() != entry.rows {
        return Err(segment.damaged("its rows differ from the manifest's"));
    }
    Ok(segment)
}
