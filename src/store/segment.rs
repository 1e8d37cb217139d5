//! Reading a segment: columns in row order, records in key order, and its commits' removals.

use std::ops::Range;

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::{FileEntry, Folder, Paged, Section, SegmentEntry, codec};
use crate::error::{Error, Result};
use crate::kernel::prefetch;
use crate::model::tile::{self, LANES};
use crate::model::{
    Column, Content, Descriptor, Entry, Failure, FileStamp, Key, Node, Prefix, Record, Schema,
};

/// The rank of a row whose record was dropped after its removal.
pub(super) const NO_RANK: u32 = u32::MAX;

/// The sections that follow the columns, in order.
#[derive(Clone, Copy)]
enum Tail {
    Records,
    Offsets,
    Ranks,
    Removals,
    Failures,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Meta {
    pub schema: Schema,
    /// The numbering that its removals are in. Under a later one they no longer apply.
    pub numbering: u64,
    /// The first and last commit that it holds, by which segments are ordered if the manifest is lost.
    pub commits: (u64, u64),
    pub rows: u32,
    pub records: u32,
}

/// A record's fields after its key.
#[derive(Serialize, Deserialize)]
pub(super) struct Details<'a> {
    pub width: u32,
    pub height: u32,
    #[serde(borrow, with = "serde_bytes")]
    pub value: Option<&'a [u8]>,
    pub file: Option<FileStamp>,
}

/// A change to the list of failed files: `None` takes the key off it.
pub(super) type FailureChange = (serde_bytes::ByteBuf, Option<Failure>);

/// A record as it lies in a segment.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a> {
    pub segment: &'a Segment,
    /// Counted from the segment's start.
    pub row: u32,
    pub key: &'a [u8],
    pub(super) details: &'a [u8],
}

impl Stored<'_> {
    pub fn record(&self) -> Result<Record> {
        let Details { width, height, value, file } =
            codec::decode(self.details).map_err(|cause| self.segment.damaged(cause))?;
        Ok(Record { key: self.key.into(), width, height, value: value.map(Vec::from), file })
    }

    pub fn entry(&self) -> Result<Entry> {
        Ok(Entry { record: self.record()?, descriptor: self.descriptor()? })
    }

    pub fn descriptor(&self) -> Result<Descriptor> {
        self.segment.descriptor(self.row)
    }
}

/// One column of one segment.
#[derive(Clone, Copy)]
pub(crate) struct ColumnReader<'a> {
    pub section: Section<'a>,
    dims: usize,
    nodes: usize,
}

impl ColumnReader<'_> {
    /// Copies out one node's vector.
    #[inline]
    pub fn vector(&self, row: u32, node: Node, out: &mut [u8]) -> Result<()> {
        let (position, size) = (row as usize * self.nodes + node.index(), LANES * self.dims);
        tile::get(self.section.read(position / LANES * size, size)?, position % LANES, out);
        Ok(())
    }

    /// Copies out the vectors of all the row's nodes.
    pub fn row(&self, row: u32, out: &mut [u8]) -> Result<()> {
        let (first, size) = (row as usize * self.nodes, LANES * self.dims);
        let tiles = self.section.read(first / LANES * size, self.nodes.div_ceil(LANES) * size)?;
        for (position, vector) in (first % LANES..).zip(out.chunks_exact_mut(self.dims)) {
            tile::get(&tiles[position / LANES * size..], position % LANES, vector);
        }
        Ok(())
    }
}

#[derive(Debug)]
pub(crate) struct Segment {
    file: Paged,
    number: u64,
    pub(super) meta: Meta,
    columns: Vec<Column>,
}

impl Segment {
    pub(super) fn open(folder: &Folder, number: u64, expected: Option<FileEntry>) -> Result<Segment> {
        let (file, meta): (_, Meta) = Paged::open(folder.segment(number), expected)?;
        let segment = Segment { columns: Column::all(&meta.schema), file, number, meta };
        let (rows, records) = (segment.meta.rows as usize, segment.meta.records as usize);
        let fits = |&column: &Column| {
            let reader = segment.column(column);
            reader.section.len() == rows.next_multiple_of(padded_rows(column)) * reader.nodes * reader.dims
        };
        let sound = segment.file.section_count() == segment.columns.len() + Tail::Failures as usize + 1
            && segment.columns.iter().all(fits)
            && records <= rows
            && segment.tail(Tail::Offsets).len() == 8 * (records + 1)
            && segment.tail(Tail::Ranks).len() == 4 * rows;
        if sound { Ok(segment) } else { Err(segment.damaged("its sections do not fit its rows")) }
    }

    pub fn file(&self) -> &Paged {
        &self.file
    }

    pub fn entry(&self) -> SegmentEntry {
        SegmentEntry { file: self.file.entry(self.number), rows: self.meta.rows }
    }

    pub fn rows(&self) -> u32 {
        self.meta.rows
    }

    pub fn damaged(&self, problem: impl std::fmt::Display) -> Error {
        self.file.damaged(problem)
    }

    /// `column` is one of the schema's.
    pub fn column(&self, column: Column) -> ColumnReader<'_> {
        let section = self.file.section(self.columns.partition_point(|other| *other < column));
        let dims = self.meta.schema.features()[column.feature].dims();
        ColumnReader { section, dims, nodes: Node::count_at(column.level) }
    }

    fn tail(&self, section: Tail) -> Section<'_> {
        self.file.section(self.columns.len() + section as usize)
    }

    pub fn descriptor(&self, row: u32) -> Result<Descriptor> {
        let mut descriptor = Descriptor::new();
        for (feature, spec) in self.meta.schema.features().iter().enumerate() {
            let mut bytes = vec![0; spec.byte_len()];
            for level in spec.levels() {
                let out = &mut bytes[spec.level_start(level)..spec.level_start(level + 1)];
                self.column(Column::new(feature, level, Content::Vector)).row(row, out)?;
            }
            descriptor = descriptor.with(spec.name(), bytes);
        }
        Ok(descriptor)
    }

    /// The record at a position in key order.
    #[inline]
    pub(super) fn ranked(&self, rank: u32) -> Result<Stored<'_>> {
        let bytes = self.tail(Tail::Records).between(&self.tail(Tail::Offsets), rank as usize)?;
        let stored = bytes.split_first_chunk().and_then(|(row, rest)| {
            let (key_len, rest) = rest.split_first_chunk()?;
            let (key, details) = rest.split_at_checked(u16::from_le_bytes(*key_len).into())?;
            Some(Stored { segment: self, row: u32::from_le_bytes(*row), key, details })
        });
        stored
            .filter(|stored| stored.row < self.meta.rows)
            .ok_or_else(|| self.damaged("a record is malformed"))
    }

    /// The record of a row that has not been removed.
    pub fn stored(&self, row: u32) -> Result<Stored<'_>> {
        let rank = u32::from_le_bytes(self.tail(Tail::Ranks).item(row as usize)?);
        let stored = (rank != NO_RANK).then(|| self.ranked(rank)).transpose()?;
        stored
            .filter(|stored| stored.row == row)
            .ok_or_else(|| self.damaged(format_args!("row {row} has no record")))
    }

    /// Starts loading one of the three things that lead to a row's record, given the earlier ones.
    pub(super) fn prefetch_record(&self, row: u32, step: usize) -> Result<()> {
        let (ranks, offsets) = (self.tail(Tail::Ranks), self.tail(Tail::Offsets));
        let rank = || ranks.item(row as usize).map(|rank| u32::from_le_bytes(rank) as usize);
        match step {
            0 => ranks.prefetch(4 * row as usize, 4),
            1 => offsets.prefetch(8 * rank()?, 8),
            _ => prefetch(self.tail(Tail::Records).between(&offsets, rank()?)?, 0, 1),
        }
        Ok(())
    }

    /// The first rank in `ranks` whose key is not `before`; those that are come first.
    fn partition(&self, mut ranks: Range<u32>, before: impl Fn(&[u8]) -> bool) -> Result<u32> {
        while !ranks.is_empty() {
            let middle = ranks.start.midpoint(ranks.end);
            if before(self.ranked(middle)?.key) { ranks.start = middle + 1 } else { ranks.end = middle }
        }
        Ok(ranks.start)
    }

    /// The rank of the first key that is at least `key`.
    pub(super) fn seek(&self, key: &[u8]) -> Result<u32> {
        self.partition(0..self.meta.records, |other| other < key)
    }

    /// As [`Segment::seek`], in time that grows only with the distance from `start`.
    pub(super) fn seek_from(&self, mut start: u32, key: &[u8]) -> Result<u32> {
        let mut stride = 1;
        while stride <= self.meta.records - start && self.ranked(start + stride - 1)?.key < key {
            start += stride;
            stride = stride.saturating_mul(2);
        }
        self.partition(start..self.meta.records.min(start.saturating_add(stride - 1)), |other| other < key)
    }

    /// The record at `rank`, if it has this key.
    pub(super) fn keyed(&self, rank: u32, key: &[u8]) -> Result<Option<Stored<'_>>> {
        Ok((rank < self.meta.records)
            .then(|| self.ranked(rank))
            .transpose()?
            .filter(|stored| stored.key == key))
    }

    /// The ranks of the keys past `after` and under a prefix, if given, as two ascending ranges.
    pub(super) fn ranks(&self, prefix: Option<&Prefix>, after: &[u8]) -> Result<[Range<u32>; 2]> {
        let all = self.meta.records;
        let least = if after.is_empty() { 0 } else { self.partition(0..all, |key| key <= after)? };
        let Some((exact, start)) = prefix.map(Prefix::parts) else { return Ok([0..0, least..all]) };
        let mut own = 0..0;
        if let Some(key) = exact.filter(|&key| key > after) {
            let rank = self.seek(key)?;
            own = rank..rank + u32::from(self.keyed(rank, key)?.is_some());
        }
        if start.is_empty() {
            return Ok([own, 0..0]);
        }
        let first = self.seek(start)?.max(least);
        Ok([own, first..self.partition(first..all, |key| key.starts_with(start))?])
    }

    /// Hands over the rows whose keys are under a prefix.
    pub(super) fn rows_under(&self, prefix: &Prefix, mut each: impl FnMut(u32)) -> Result<()> {
        for ranks in self.ranks(Some(prefix), &[])? {
            // Reading a record costs as much as testing some dozens of rows' ranks.
            if ranks.len() > self.meta.rows as usize / 32 {
                let all = self.tail(Tail::Ranks).read_all()?.as_chunks().0.iter().zip(0..);
                all.filter(|(rank, _)| ranks.contains(&u32::from_le_bytes(**rank)))
                    .for_each(|(_, row)| each(row));
            } else {
                ranks.into_iter().try_for_each(|rank| self.ranked(rank).map(|stored| each(stored.row)))?;
            }
        }
        Ok(())
    }

    pub(super) fn has_removals(&self) -> bool {
        self.tail(Tail::Removals).len() > 0
    }

    /// The rows, counted across the database, that its commits removed, if they are in this numbering.
    pub(super) fn removals(&self, numbering: u64) -> Result<RoaringBitmap> {
        if numbering != self.meta.numbering || !self.has_removals() {
            return Ok(RoaringBitmap::new());
        }
        RoaringBitmap::deserialize_from(self.tail(Tail::Removals).read_all()?)
            .map_err(|cause| self.damaged(cause))
    }

    pub(super) fn failures(&self) -> Result<impl Iterator<Item = (Key, Option<Failure>)>> {
        let changes: Vec<FailureChange> =
            codec::decode(self.tail(Tail::Failures).read_all()?).map_err(|cause| self.damaged(cause))?;
        Ok(changes.into_iter().map(|(key, failure)| (key.into_vec().into(), failure)))
    }

    /// Checks every byte, the order of the keys, and that the summaries follow from the vectors.
    pub fn verify(&self) -> Result<()> {
        self.file.check_all()?;
        self.failures().map(drop)?;
        let mut previous: &[u8] = &[];
        for rank in 0..self.meta.records {
            let stored = self.ranked(rank)?;
            if stored.key <= previous || self.stored(stored.row)?.record()?.key.as_bytes() != stored.key {
                return Err(self.damaged("its keys are out of order"));
            }
            previous = stored.key;
        }
        let (mut found, mut expected) = (Vec::new(), Vec::new());
        for row in 0..self.meta.rows {
            let descriptor = self.descriptor(row)?;
            for &column in self.columns.iter().filter(|column| column.content == Content::Summary) {
                let spec = &self.meta.schema.features()[column.feature];
                found.resize(Node::count_at(column.level) * spec.dims(), 0);
                expected.resize(found.len(), 0);
                self.column(column).row(row, &mut found)?;
                column.fill(spec, descriptor.bytes(spec)?, &mut expected);
                if found != expected {
                    return Err(
                        self.damaged(format_args!("the summary of row {row} does not fit its vectors"))
                    );
                }
            }
        }
        Ok(())
    }
}

/// The multiple to which a column's rows are padded: searches read the top two levels by whole blocks.
pub(super) fn padded_rows(column: Column) -> usize {
    if column.level < 2 { LANES } else { 1 }
}
