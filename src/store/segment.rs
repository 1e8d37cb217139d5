//! Reading a segment: columns in row order, records in key order, and its commits' removals.
//!
//! A record belongs to a *slot*. The first slots are the segment's own rows. The others are
//! *amendments*: new records for rows of earlier segments, whose descriptors stay where they are.

use std::ops::Range;

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::attribute_column::{AttributeColumn, ColumnMeta};
use super::encoding::{self, FailureChange};
use super::{FileEntry, Folder, Paged, Row, Section, SegmentEntry, codec, format1, row_set};
use crate::error::{Error, Result};
use crate::kernel::prefetch;
use crate::model::tile::{self, LANES};
use crate::model::{Column, Content, Descriptor, Entry, Failure, Key, Node, Prefix, Record, Schema, UNREAD};

/// The rank of a slot whose record was dropped after its removal or amendment.
pub(super) const NO_RANK: u32 = u32::MAX;

/// What a section holds. Those from `Removals` on are left out if they would be empty, and a feature's
/// columns if no row has it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Tag {
    /// A feature's position and a level.
    Vectors(usize, u8),
    Summaries(usize, u8),
    Records,
    Offsets,
    Ranks,
    Removals,
    Failures,
    /// The row of each amendment, ascending.
    Amended,
    /// The keys that are numbers.
    Numbers,
    /// The rows that lack a feature which others have.
    Lacking(usize),
    /// A position among the attributes.
    Attribute(usize),
}

impl Tag {
    pub fn of(column: Column) -> Tag {
        match column.content {
            Content::Vector => Tag::Vectors(column.feature, column.level),
            Content::Summary => Tag::Summaries(column.feature, column.level),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Meta {
    #[serde(with = "encoding::schema")]
    pub schema: Schema,
    /// The numbering that its removals and amendments are in.
    pub numbering: u64,
    /// Whether it holds the output of the re-clustering that began that numbering.
    pub clustered: bool,
    /// The first and last commit that it holds, by which segments are ordered if the manifest is lost.
    pub commits: (u64, u64),
    pub rows: u32,
    pub records: u32,
    pub sections: Vec<Tag>,
    pub attributes: Vec<ColumnMeta>,
}

/// The number that a key spells plainly, if an import could have given it out.
pub(super) fn number_of(key: &[u8]) -> Option<u32> {
    matches!(key, [b'0'] | [b'1'..=b'9', ..]).then(|| str::from_utf8(key).ok()?.parse().ok())?
}

/// A record as it lies in a segment.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a> {
    pub segment: &'a Segment,
    pub(super) slot: u32,
    pub key: &'a [u8],
    fields: &'a [u8],
    /// The segment and its row that hold the descriptor. A view fills this in for an amendment.
    home: (&'a Segment, u32),
}

impl<'a> Stored<'a> {
    pub(super) fn at(self, home: (&'a Segment, u32)) -> Stored<'a> {
        Stored { home, ..self }
    }

    pub fn record(&self) -> Result<Record> {
        let decode = if self.segment.is_format_1 { format1::decode_record } else { encoding::decode_record };
        decode(self.key, self.fields).map_err(|cause| self.segment.damaged(cause))
    }

    pub fn entry(&self) -> Result<Entry> {
        Ok(Entry { record: self.record()?, descriptor: self.descriptor()? })
    }

    pub fn descriptor(&self) -> Result<Descriptor> {
        self.home.0.descriptor(self.home.1)
    }
}

/// One column of one segment. A row that lacks the feature reads as zeros.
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
        if self.section.len() == 0 {
            out.fill(0);
            return Ok(());
        }
        let (position, size) = (row as usize * self.nodes + node.index(), LANES * self.dims);
        tile::get(self.section.read(position / LANES * size, size)?, position % LANES, out);
        Ok(())
    }

    /// Copies out the vectors of all the row's nodes.
    pub fn row(&self, row: u32, out: &mut [u8]) -> Result<()> {
        if self.section.len() == 0 {
            out.fill(0);
            return Ok(());
        }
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
    is_format_1: bool,
    pub(super) meta: Meta,
    /// The database's schema, by which callers name features. Its own may be an earlier one.
    pub(super) schema: Schema,
    /// Each with the position of its section, which the next fields give for theirs.
    pub(super) columns: Vec<(Column, usize)>,
    /// For each feature.
    lacking: Vec<Lacking>,
    records: usize,
    offsets: usize,
    ranks: usize,
    amended: Option<usize>,
}

/// Which of a segment's rows lack a feature.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Lacking {
    None,
    /// Those in this section.
    Some(usize),
    All,
}

impl Segment {
    /// `named` is what a manifest says of it, and that manifest's schema.
    pub(super) fn open(folder: &Folder, number: u64, named: Option<(FileEntry, &Schema)>) -> Result<Segment> {
        let file = Paged::open(folder.segment(number), named.map(|(entry, _)| entry))?;
        let is_format_1 = file.is_format_1();
        let meta: Meta = if is_format_1 { format1::segment_meta(&file)? } else { file.fields()? };
        let schema = named.map_or(&meta.schema, |(_, schema)| schema).clone();
        let position = |tag: Tag| meta.sections.iter().take(file.section_count()).position(|own| *own == tag);
        let needed = |tag: Tag| position(tag).ok_or_else(|| file.damaged("it lacks a section"));
        let own_position = |spec: &crate::model::FeatureSpec| {
            meta.schema
                .position_of(spec)
                .filter(|&own| position(Tag::Vectors(own, *spec.levels().start())).is_some())
        };
        let features: Vec<_> = schema.features().iter().map(own_position).collect();
        let columns = Column::all(&schema).into_iter().filter_map(|column| {
            let own = Column { feature: features[column.feature]?, ..column };
            Some(needed(Tag::of(own)).map(|section| (column, section)))
        });
        let lacking = |own: &Option<usize>| {
            own.map_or(Lacking::All, |own| position(Tag::Lacking(own)).map_or(Lacking::None, Lacking::Some))
        };
        (0..meta.attributes.len()).try_for_each(|attribute| needed(Tag::Attribute(attribute)).map(drop))?;
        let segment = Segment {
            columns: columns.collect::<Result<_>>()?,
            lacking: features.iter().map(lacking).collect(),
            records: needed(Tag::Records)?,
            offsets: needed(Tag::Offsets)?,
            ranks: needed(Tag::Ranks)?,
            amended: position(Tag::Amended),
            file,
            number,
            is_format_1,
            schema,
            meta,
        };
        let (rows, records) = (segment.meta.rows as usize, segment.meta.records as usize);
        let fits = |&(column, _): &(Column, usize)| {
            let reader = segment.column(column);
            reader.section.len() == rows.next_multiple_of(padded_rows(column)) * reader.nodes * reader.dims
        };
        let len = |position| segment.file.section(position).len();
        let slots = rows + segment.amended.map_or(0, len) / 4;
        let sound = segment.file.section_count() == segment.meta.sections.len()
            && segment.columns.iter().all(fits)
            && segment
                .lacking
                .iter()
                .all(|own| !matches!(*own, Lacking::Some(at) if len(at) != 8 * rows.div_ceil(64)))
            && segment.meta.attributes.iter().all(ColumnMeta::is_sound)
            && (records..=NO_RANK as usize).contains(&slots)
            && len(segment.offsets) == 8 * (records + 1)
            && len(segment.ranks) == 4 * slots;
        if sound { Ok(segment) } else { Err(segment.damaged("its sections do not fit its rows")) }
    }

    pub fn file(&self) -> &Paged {
        &self.file
    }

    pub fn entry(&self) -> SegmentEntry {
        SegmentEntry {
            file: self.file.entry(self.number),
            rows: self.meta.rows,
            numbering: self.meta.numbering,
        }
    }

    pub fn first_commit(&self) -> u64 {
        self.meta.commits.0
    }

    /// The slots that are amendments.
    pub(super) fn amendments(&self) -> Range<u32> {
        self.meta.rows..(self.file.section(self.ranks).len() / 4) as u32
    }

    /// The row, counted across the database, of one of [`Segment::amendments`].
    pub(super) fn amended_row(&self, slot: u32) -> Result<Row> {
        let section = self.file.section(self.amended.unwrap_or_default());
        section.item((slot - self.meta.rows) as usize).map(Row::from_le_bytes)
    }

    /// [`Segment::amended_row`] for all.
    pub(super) fn amended_rows(&self) -> Result<&[[u8; 4]]> {
        Ok(self.optional(Tag::Amended)?.as_chunks().0)
    }

    /// The slot that amends a row, if any does.
    pub(super) fn amendment_of(&self, row: Row) -> Result<Option<u32>> {
        let slots = self.amendments();
        let slot = partition(slots.clone(), |slot| Ok(self.amended_row(slot)? < row))?;
        Ok((slots.contains(&slot) && self.amended_row(slot)? == row).then_some(slot))
    }

    pub fn rows(&self) -> u32 {
        self.meta.rows
    }

    pub fn damaged(&self, problem: impl std::fmt::Display) -> Error {
        self.file.damaged(problem)
    }

    /// `column` is one of the schema's.
    pub fn column(&self, column: Column) -> ColumnReader<'_> {
        let section = match self.columns.binary_search_by_key(&column, |(other, _)| *other) {
            Ok(position) => self.file.section(self.columns[position].1),
            Err(_) => self.file.empty_section(),
        };
        let dims = self.schema.features()[column.feature].dims();
        ColumnReader { section, dims, nodes: Node::count_at(column.level) }
    }

    /// Whether any row has a feature.
    pub fn holds(&self, feature: usize) -> bool {
        self.lacking[feature] != Lacking::All
    }

    pub(super) fn may_lack(&self, feature: usize) -> bool {
        self.lacking[feature] != Lacking::None && self.meta.rows > 0
    }

    pub(super) fn lacks(&self, feature: usize, row: u32) -> Result<bool> {
        Ok(match self.lacking[feature] {
            Lacking::Some(at) => self.file.section(at).item::<1>(row as usize / 8)?[0] >> (row % 8) & 1 != 0,
            lacking => lacking == Lacking::All,
        })
    }

    /// A bit for each row that [`lacks`](Self::lacks) a feature.
    pub(super) fn lacking(&self, feature: usize) -> Result<Vec<u64>> {
        Ok(match self.lacking[feature] {
            Lacking::None => vec![0; self.meta.rows.div_ceil(64) as usize],
            Lacking::Some(at) => self
                .file
                .section(at)
                .read_all()?
                .as_chunks()
                .0
                .iter()
                .map(|word| u64::from_le_bytes(*word))
                .collect(),
            Lacking::All => row_set::full(self.meta.rows),
        })
    }

    /// Without them, only the records tell.
    pub(super) fn has_attribute_columns(&self) -> bool {
        !self.is_format_1
    }

    pub(super) fn may_be_unread(&self) -> bool {
        self.is_format_1 || self.attribute(UNREAD).is_some()
    }

    /// An attribute's column, unless no record has it.
    pub(super) fn attribute(&self, name: &str) -> Option<AttributeColumn<'_>> {
        let attribute = self.meta.attributes.iter().position(|own| own.name.eq_ignore_ascii_case(name))?;
        let section =
            self.file.section(self.meta.sections.iter().position(|own| *own == Tag::Attribute(attribute))?);
        Some(AttributeColumn {
            meta: &self.meta.attributes[attribute],
            section,
            slots: self.amendments().end,
        })
    }

    /// A section that is read whole, or nothing if it was left out.
    fn optional(&self, tag: Tag) -> Result<&[u8]> {
        let position = self.meta.sections.iter().position(|own| *own == tag);
        position.map_or(Ok(&[]), |position| self.file.section(position).read_all())
    }

    fn bitmap(&self, tag: Tag) -> Result<RoaringBitmap> {
        match self.optional(tag)? {
            [] => Ok(RoaringBitmap::new()),
            bytes => RoaringBitmap::deserialize_from(bytes).map_err(|cause| self.damaged(cause)),
        }
    }

    pub fn descriptor(&self, row: u32) -> Result<Descriptor> {
        let mut descriptor = Descriptor::new();
        for (feature, spec) in self.schema.features().iter().enumerate() {
            if self.lacks(feature, row)? {
                continue;
            }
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
        let bytes =
            self.file.section(self.records).between(&self.file.section(self.offsets), rank as usize)?;
        let stored = bytes.split_first_chunk().and_then(|(slot, rest)| {
            let (slot, (key_len, rest)) = (u32::from_le_bytes(*slot), rest.split_first_chunk()?);
            let (key, fields) = rest.split_at_checked(u16::from_le_bytes(*key_len).into())?;
            Some(Stored { segment: self, slot, key, fields, home: (self, slot) })
        });
        stored
            .filter(|stored| stored.slot < self.meta.rows || self.amendments().contains(&stored.slot))
            .ok_or_else(|| self.damaged("a record is malformed"))
    }

    pub(super) fn rank(&self, slot: u32) -> Result<u32> {
        self.file.section(self.ranks).item(slot as usize).map(u32::from_le_bytes)
    }

    /// The record of a slot, unless it has been dropped.
    pub(super) fn slotted(&self, slot: u32) -> Result<Option<Stored<'_>>> {
        let rank = self.rank(slot)?;
        match (rank != NO_RANK).then(|| self.ranked(rank)).transpose()? {
            Some(stored) if stored.slot != slot => Err(self.damaged("a record is in another's place")),
            stored => Ok(stored),
        }
    }

    /// The record of a slot that must have one.
    pub(super) fn stored(&self, slot: u32) -> Result<Stored<'_>> {
        self.slotted(slot)?.ok_or_else(|| self.damaged(format_args!("row {slot} has no record")))
    }

    /// Starts loading one of the three things that lead to a slot's record, given the earlier ones.
    pub(super) fn prefetch_record(&self, slot: u32, step: usize) -> Result<()> {
        let (ranks, offsets) = (self.file.section(self.ranks), self.file.section(self.offsets));
        let rank = || ranks.item(slot as usize).map(|rank| u32::from_le_bytes(rank) as usize);
        match step {
            0 => ranks.prefetch(4 * slot as usize, 4),
            1 => offsets.prefetch(8 * rank()?, 8),
            _ => prefetch(self.file.section(self.records).between(&offsets, rank()?)?, 0, 1),
        }
        Ok(())
    }

    /// The first rank in `ranks` whose key is not `before`; those that are come first.
    fn partition(&self, ranks: Range<u32>, before: impl Fn(&[u8]) -> bool) -> Result<u32> {
        partition(ranks, |rank| Ok(before(self.ranked(rank)?.key)))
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
        let first = self.seek(start)?.max(least);
        Ok([own, first..self.partition(first..all, |key| key.starts_with(start))?])
    }

    /// Hands over the slots whose records have these ranks.
    pub(super) fn slots_ranked(
        &self,
        ranges: &[Range<u32>],
        mut each: impl FnMut(u32) -> Result<()>,
    ) -> Result<()> {
        for ranks in ranges {
            // Reading a record costs as much as testing some dozens of slots' ranks.
            if ranks.len() > self.meta.records as usize / 32 {
                let all = self.file.section(self.ranks).read_all()?.as_chunks().0.iter().zip(0..);
                all.filter(|(rank, _)| ranks.contains(&u32::from_le_bytes(**rank)))
                    .try_for_each(|(_, slot)| each(slot))?;
            } else {
                ranks.clone().try_for_each(|rank| each(self.ranked(rank)?.slot))?;
            }
        }
        Ok(())
    }

    /// Whether it may remove or amend any row.
    pub(super) fn changes_rows(&self) -> bool {
        self.amended.is_some() || self.meta.sections.contains(&Tag::Removals)
    }

    /// The rows, counted across the database, that its commits removed.
    pub(super) fn removals(&self) -> Result<RoaringBitmap> {
        self.bitmap(Tag::Removals)
    }

    /// Those of its records' keys that are numbers.
    pub(super) fn numbers(&self) -> Result<RoaringBitmap> {
        if self.is_format_1 { self.find_numbers() } else { self.bitmap(Tag::Numbers) }
    }

    pub(super) fn find_numbers(&self) -> Result<RoaringBitmap> {
        let ranks = self.seek(b"0")?..self.seek(&[b'9' + 1])?;
        ranks.filter_map(|rank| self.ranked(rank).map(|stored| number_of(stored.key)).transpose()).collect()
    }

    pub(super) fn failures(&self) -> Result<impl Iterator<Item = (Key, Option<Failure>)>> {
        let changes: Vec<FailureChange> = match self.optional(Tag::Failures)? {
            [] => Vec::new(),
            bytes => codec::decode(bytes).map_err(|cause| self.damaged(cause))?,
        };
        Ok(changes.into_iter().map(|change| (change.0.as_slice().into(), change.failure())))
    }
}

/// The first position that is not `before`; those that are come first.
pub(super) fn partition(mut positions: Range<u32>, before: impl Fn(u32) -> Result<bool>) -> Result<u32> {
    while !positions.is_empty() {
        let middle = positions.start.midpoint(positions.end);
        if before(middle)? { positions.start = middle + 1 } else { positions.end = middle }
    }
    Ok(positions.start)
}

/// The multiple to which a column's rows are padded: searches read the top two levels by whole blocks.
pub(super) fn padded_rows(column: Column) -> usize {
    if column.level < 2 { LANES } else { 1 }
}
