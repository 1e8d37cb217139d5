//! Writing a segment, and the segment that one commit makes.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;

use super::segment::{Details, FailureChange, Meta, NO_RANK, padded_rows};
use super::{Disk, Manifest, PagedWriter, SegmentEntry, codec};
use crate::error::Result;
use crate::model::tile::{self, LANES};
use crate::model::{Column, Entry, Failure, Key, Node, Record};

/// What a commit changes. `None` removes the key.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub entries: BTreeMap<Key, Option<Entry>>,
    pub failures: BTreeMap<Key, Option<Failure>>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.failures.is_empty()
    }
}

/// Writes a segment's parts in their order: [`columns`](Self::columns), records, then the rest.
pub(super) struct SegmentWriter<'a> {
    file: PagedWriter<'a>,
    meta: Meta,
    offsets: Vec<u8>,
    record_bytes: u64,
    ranks: Vec<[u8; 4]>,
}

impl<'a> SegmentWriter<'a> {
    /// The segment takes its schema and numbering from `manifest`.
    pub fn create(
        disk: &'a Disk,
        number: u64,
        manifest: &Manifest,
        commits: (u64, u64),
        rows: u32,
    ) -> Result<Self> {
        Ok(SegmentWriter {
            file: PagedWriter::create(disk, disk.folder.segment(number), number)?,
            meta: Meta {
                schema: manifest.schema.clone(),
                numbering: manifest.numbering,
                commits,
                rows,
                records: 0,
            },
            offsets: vec![0; 8],
            record_bytes: 0,
            ranks: vec![NO_RANK.to_le_bytes(); rows as usize],
        })
    }

    /// Writes every column. `source` gives, for each, what fills in one row's vectors.
    pub fn columns<F>(&mut self, mut source: impl FnMut(Column) -> F) -> Result<()>
    where
        F: FnMut(u32, &mut [u8]) -> Result<()>,
    {
        for column in Column::all(&self.meta.schema) {
            let mut fill = source(column);
            let (dims, nodes) =
                (self.meta.schema.features()[column.feature].dims(), Node::count_at(column.level));
            let group = padded_rows(column);
            let (mut rows, mut tiles) = (vec![0; group * nodes * dims], vec![0; group * nodes * dims]);
            for first in (0..self.meta.rows).step_by(group) {
                for (row, out) in (first..).zip(rows.chunks_exact_mut(nodes * dims)) {
                    if row < self.meta.rows { fill(row, out)? } else { out.fill(0) }
                }
                for (position, vector) in rows.chunks_exact(dims).enumerate() {
                    tile::put(&mut tiles[position / LANES * LANES * dims..], position % LANES, vector);
                }
                self.file.write(&tiles)?;
            }
            self.file.end_section()?;
        }
        Ok(())
    }

    /// Adds the next record in key order.
    pub fn record(&mut self, row: u32, key: &[u8], details: &[u8]) -> Result<()> {
        for part in [&row.to_le_bytes()[..], &(key.len() as u16).to_le_bytes(), key, details] {
            self.file.write(part)?;
            self.record_bytes += part.len() as u64;
        }
        self.offsets.extend(self.record_bytes.to_le_bytes());
        self.ranks[row as usize] = self.meta.records.to_le_bytes();
        self.meta.records += 1;
        Ok(())
    }

    pub fn finish(
        mut self,
        removals: &RoaringBitmap,
        failures: &BTreeMap<Key, Option<Failure>>,
    ) -> Result<SegmentEntry> {
        self.file.end_section()?;
        self.file.section(&self.offsets)?;
        self.file.section(self.ranks.as_flattened())?;
        let mut removed = Vec::new();
        if !removals.is_empty() {
            removals.serialize_into(&mut removed).expect("writing to memory cannot fail");
        }
        self.file.section(&removed)?;
        let failures: Vec<FailureChange> =
            failures.iter().map(|(key, failure)| (key.as_bytes().to_vec().into(), failure.clone())).collect();
        self.file.section(&codec::encode(&failures))?;
        Ok(SegmentEntry { rows: self.meta.rows, file: self.file.finish(&self.meta)? })
    }
}

/// Writes the segment of the next commit, and adds it to `manifest`.
pub(crate) fn write_changes(
    disk: &Disk,
    number: u64,
    manifest: &mut Manifest,
    changes: &Changes,
    removals: &RoaringBitmap,
) -> Result<()> {
    let entries: Vec<_> = changes.entries.values().flatten().collect();
    manifest.commit += 1;
    let commits = (manifest.commit, manifest.commit);
    let mut writer = SegmentWriter::create(disk, number, manifest, commits, entries.len() as u32)?;
    writer.columns(|column| {
        let (spec, entries) = (&manifest.schema.features()[column.feature], &entries);
        move |row: u32, out: &mut [u8]| {
            column.fill(spec, entries[row as usize].descriptor.bytes(spec)?, out);
            Ok(())
        }
    })?;
    let mut details = Vec::new();
    for (row, entry) in (0..).zip(&entries) {
        let Record { ref key, width, height, ref value, file } = entry.record;
        details.clear();
        codec::encode_into(&mut details, &Details { width, height, value: value.as_deref(), file });
        writer.record(row, key.as_bytes(), &details)?;
    }
    manifest.segments.push(writer.finish(removals, &changes.failures)?);
    Ok(())
}
