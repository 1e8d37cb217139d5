//! The rows and records of one commit, across its segments.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use roaring::RoaringBitmap;

use super::{ColumnReader, Folder, Manifest, RowSet, Segment, SegmentEntry, Stored};
use crate::error::{Error, Result};
use crate::model::{Column, Failure, Key, Prefix, Schema};

/// An image's number, counted across the segments. It changes only at a re-clustering.
pub(crate) type Row = u32;

/// A live record and its row, or the damage that hides it.
type Found<'a> = Result<(Row, Stored<'a>)>;

type PrefixFilter = (Vec<Prefix>, Option<Arc<RowSet>>);

/// A segment and the number of its first row.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub first: Row,
    pub segment: Arc<Segment>,
}

impl Part {
    pub fn end(&self) -> Row {
        self.first + self.segment.rows()
    }
}

#[derive(Debug)]
pub(crate) struct View {
    pub manifest: Manifest,
    pub parts: Vec<Part>,
    pub removed: Arc<RowSet>,
    /// The last answer of [`View::rows_under`], since one query after another asks the same.
    last_filter: Mutex<Option<PrefixFilter>>,
}

impl View {
    /// The most rows, removed ones included, that a database holds.
    pub const MAX_ROWS: usize = 4_000_000_000;

    /// Maps a manifest's segments, sharing with `previous` those that it has mapped already.
    pub fn open(folder: &Folder, manifest: Manifest, previous: Option<&View>) -> Result<View> {
        let known = previous.map_or(&[][..], |view| &view.parts);
        let find = |entry: &SegmentEntry| known.iter().find(|part| part.segment.entry() == *entry);
        // Removals only add up, so the old set is a good start while all its sources are still here.
        let carried = previous.filter(|view| {
            let stays = |part: &Part| {
                !part.segment.has_removals() || manifest.segments.contains(&part.segment.entry())
            };
            view.manifest.numbering == manifest.numbering && view.parts.iter().all(stays)
        });
        let mut removed = carried.map(|view| view.removed.clone()).unwrap_or_default();
        let mut parts: Vec<Part> = Vec::with_capacity(manifest.segments.len());
        for entry in &manifest.segments {
            let (first, known) = (parts.last().map_or(0, Part::end), find(entry));
            let segment = match known {
                Some(part) => part.segment.clone(),
                None => Arc::new(open_named(folder, &manifest, entry)?),
            };
            if first as usize + entry.rows as usize > View::MAX_ROWS {
                return Err(Error::damaged(&folder.manifest(), "it has too many rows"));
            }
            if known.is_none() || carried.is_none() {
                add_removals(&mut removed, &segment, manifest.numbering, first + entry.rows)?;
            }
            parts.push(Part { first, segment });
        }
        Ok(View { manifest, parts, removed, last_filter: Mutex::default() })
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

    pub fn live_rows(&self) -> impl Iterator<Item = Row> {
        (0..self.rows()).filter(|&row| !self.removed.contains(row))
    }

    /// The position of the part that holds a row below [`View::rows`].
    #[inline]
    pub fn part_of(&self, row: Row) -> usize {
        if row < self.parts[0].end() { 0 } else { self.parts.partition_point(|part| part.end() <= row) }
    }

    /// The record of a live row.
    pub fn stored(&self, row: Row) -> Result<Stored<'_>> {
        let part = &self.parts[self.part_of(row)];
        part.segment.stored(row - part.first)
    }

    /// Starts loading the records of a few live rows, so that their cache misses overlap.
    pub fn prefetch_records(&self, rows: impl Iterator<Item = Row> + Clone) -> Result<()> {
        (0..3).cartesian_product(rows).try_for_each(|(step, row)| {
            let part = &self.parts[self.part_of(row)];
            part.segment.prefetch_record(row - part.first, step)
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

    fn if_live<'a>(&self, part: &Part, stored: Stored<'a>) -> Option<(Row, Stored<'a>)> {
        let row = part.first + stored.row;
        (!self.removed.contains(row)).then_some((row, stored))
    }

    pub fn find(&self, key: &[u8]) -> Result<Option<(Row, Stored<'_>)>> {
        for part in self.parts.iter().rev() {
            if let Some(stored) = part.segment.keyed(part.segment.seek(key)?, key)? {
                return Ok(self.if_live(part, stored));
            }
        }
        Ok(None)
    }

    /// The live rows that have any of these ascending keys.
    pub fn find_all<'k>(&self, keys: impl Iterator<Item = &'k [u8]>) -> Result<RoaringBitmap> {
        let keys: Vec<_> = keys.collect();
        let mut rows = RoaringBitmap::new();
        for part in &self.parts {
            let (mut rank, mut keys) = (0, keys.as_slice());
            // The two sorted lists leapfrog, so stretches that only one of them covers cost little.
            while let Some((&key, rest)) = keys.split_first() {
                rank = part.segment.seek_from(rank, key)?;
                if rank == part.segment.meta.records {
                    break;
                }
                let stored = part.segment.ranked(rank)?;
                if stored.key == key {
                    rows.extend(self.if_live(part, stored).map(|(row, _)| row));
                }
                let near = rest.first().is_none_or(|&next| next >= stored.key);
                keys = if near { rest } else { &rest[rest.partition_point(|&next| next < stored.key)..] };
            }
        }
        Ok(rows)
    }

    /// The live records with keys past `after`, under a prefix if one is given, in key order.
    pub fn records<'a>(
        &'a self,
        prefix: Option<&Prefix>,
        after: &[u8],
    ) -> impl Iterator<Item = Found<'a>> + use<'a> {
        self.records_of(&self.parts, prefix, after)
    }

    pub(super) fn records_of<'a>(
        &'a self,
        parts: &'a [Part],
        prefix: Option<&Prefix>,
        after: &[u8],
    ) -> impl Iterator<Item = Found<'a>> + use<'a> {
        let lists = parts.iter().map(|part| self.part_records(part, prefix, after)).collect_vec();
        lists.into_iter().kmerge_by(|a: &Found, b: &Found| match (a, b) {
            (Ok((_, a)), Ok((_, b))) => a.key < b.key,
            _ => a.is_err(),
        })
    }

    fn part_records<'a>(
        &'a self,
        part: &'a Part,
        prefix: Option<&Prefix>,
        after: &[u8],
    ) -> impl Iterator<Item = Found<'a>> + use<'a> {
        let (ranks, error) = match part.segment.ranks(prefix, after) {
            Ok(ranks) => (ranks, None),
            Err(error) => ([0..0, 0..0], Some(Err(error))),
        };
        let records = ranks.into_iter().flatten().map(|rank| part.segment.ranked(rank));
        error.into_iter().chain(records.filter_map_ok(|stored| self.if_live(part, stored)))
    }

    /// The live rows under any of these prefixes; `None` stands for all, as with no prefixes.
    pub(super) fn rows_under(&self, prefixes: &[Prefix]) -> Result<Option<Arc<RowSet>>> {
        if prefixes.is_empty() {
            return Ok(None);
        }
        if let Some((_, rows)) = self.last_filter.lock().as_ref().filter(|(last, _)| last == prefixes) {
            return Ok(rows.clone());
        }
        let mut rows = RowSet::default();
        for (prefix, part) in prefixes.iter().cartesian_product(&self.parts) {
            part.segment.rows_under(prefix, |row| {
                if !self.removed.contains(part.first + row) {
                    rows.insert(part.first + row);
                }
            })?;
        }
        let rows = (rows.len() < self.len()).then(|| Arc::new(rows));
        *self.last_filter.lock() = Some((prefixes.to_vec(), rows.clone()));
        Ok(rows)
    }

    /// The files that could not be decoded.
    pub fn failures(&self) -> Result<BTreeMap<Key, Failure>> {
        Ok(failure_changes(&self.parts)?
            .into_iter()
            .filter_map(|(key, failure)| Some((key, failure?)))
            .collect())
    }

    /// Checks what no single segment can: that each live row has a key, and a key of its own.
    pub fn verify(&self) -> Result<()> {
        self.live_rows().try_for_each(|row| self.stored(row).map(drop))?;
        let mut previous = None;
        for found in self.records(None, &[]) {
            let (_, stored) = found?;
            if previous.replace(stored.key) == Some(stored.key) {
                return Err(stored
                    .segment
                    .damaged(format_args!("the key {} is live twice", Key::from(stored.key))));
            }
        }
        Ok(())
    }
}

/// The net effect of these parts on the list of failed files.
pub(super) fn failure_changes(parts: &[Part]) -> Result<BTreeMap<Key, Option<Failure>>> {
    parts.iter().map(|part| part.segment.failures()).flatten_ok().collect()
}

/// Opens a segment that must be just what the manifest says.
pub(crate) fn open_named(folder: &Folder, manifest: &Manifest, entry: &SegmentEntry) -> Result<Segment> {
    let segment = Segment::open(folder, entry.file.number, Some(entry.file))?;
    if segment.meta.schema != manifest.schema || segment.rows() != entry.rows {
        return Err(segment.damaged("its schema or rows differ from the manifest's"));
    }
    Ok(segment)
}

fn add_removals(removed: &mut Arc<RowSet>, segment: &Segment, numbering: u64, end: Row) -> Result<()> {
    let removals = segment.removals(numbering)?;
    match removals.max() {
        Some(last) if last >= end => return Err(segment.damaged("it removes a row that does not exist")),
        Some(_) => {
            let removed = Arc::make_mut(removed);
            removals.iter().for_each(|row| _ = removed.insert(row));
        }
        None => {}
    }
    Ok(())
}
