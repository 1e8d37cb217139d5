//! Writing a segment.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;

use super::attribute_writer::AttributeWriter;
use super::encoding::{FailureChange, encode_fields};
use super::segment::{Meta, NO_RANK, Tag, number_of, padded_rows};
use super::{Disk, Manifest, PagedWriter, Row, SegmentEntry, codec, row_set};
use crate::error::{Result, invalid};
use crate::model::tile::{self, LANES};
use crate::model::{Column, Failure, Key, Node, Record};

/// Writes a segment's parts in their order: [`columns`](Self::columns), records, then the rest.
pub(super) struct SegmentWriter<'a> {
    file: PagedWriter<'a>,
    meta: Meta,
    /// The number, across the database, of its first row.
    first: Row,
    amended: Vec<Row>,
    offsets: Vec<u8>,
    record_bytes: u64,
    ranks: Vec<[u8; 4]>,
    numbers: RoaringBitmap,
    attributes: AttributeWriter,
    buffer: Vec<u8>,
}

impl Meta {
    /// For the segment of the next commit, which this counts in `manifest`.
    pub fn of_commit(manifest: &mut Manifest, rows: u32) -> Meta {
        manifest.commit += 1;
        Meta {
            schema: manifest.schema.clone(),
            numbering: manifest.numbering,
            clustered: false,
            commits: (manifest.commit, manifest.commit),
            rows,
            records: 0,
            sections: Vec::new(),
            attributes: Vec::new(),
        }
    }
}

impl<'a> SegmentWriter<'a> {
    /// Its own rows start at `first`, and it has records for the earlier rows `amended` too.
    pub fn create(
        disk: &'a Disk,
        number: u64,
        meta: Meta,
        first: Row,
        mut amended: Vec<Row>,
    ) -> Result<Self> {
        amended.sort_unstable();
        Ok(SegmentWriter {
            file: PagedWriter::create(disk, disk.folder.segment(number), number)?,
            ranks: vec![NO_RANK.to_le_bytes(); meta.rows as usize + amended.len()],
            meta: Meta { records: 0, sections: Vec::new(), attributes: Vec::new(), ..meta },
            first,
            amended,
            offsets: vec![0; 8],
            record_bytes: 0,
            numbers: RoaringBitmap::new(),
            attributes: AttributeWriter::default(),
            buffer: Vec::new(),
        })
    }

    /// Writes the columns of each feature that a row has. `lacks` tells of a feature and a row, and `source`
    /// gives, for a column, what fills in one row's vectors.
    pub fn columns<F>(
        &mut self,
        lacks: impl Fn(usize, u32) -> Result<bool>,
        mut source: impl FnMut(Column) -> F,
    ) -> Result<()>
    where
        F: FnMut(u32, &mut [u8]) -> Result<()>,
    {
        let (mut columns, all_rows) = (Column::all(&self.meta.schema), self.meta.rows);
        for feature in 0..self.meta.schema.features().len() {
            let mut lacking = vec![0; all_rows.div_ceil(64) as usize];
            for row in 0..all_rows {
                if lacks(feature, row)? {
                    row_set::set(&mut lacking, row);
                }
            }
            match row_set::count(&lacking) as u32 {
                count if count == all_rows => columns.retain(|column| column.feature != feature),
                0 => {}
                _ => {
                    self.file.section(&lacking.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<_>>())?;
                    self.meta.sections.push(Tag::Lacking(feature));
                }
            }
        }
        for column in columns {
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
            self.meta.sections.push(Tag::of(column));
        }
        Ok(())
    }

    /// Adds the next record in key order, for a row counted across the database.
    pub fn record(&mut self, row: Row, record: &Record) -> Result<()> {
        let key = record.key.as_bytes();
        let amendment = || self.meta.rows + self.amended.partition_point(|&other| other < row) as u32;
        let slot = row.checked_sub(self.first).unwrap_or_else(amendment);
        self.buffer.clear();
        for part in [&slot.to_le_bytes()[..], &(key.len() as u16).to_le_bytes(), key] {
            self.buffer.extend_from_slice(part);
        }
        encode_fields(&mut self.buffer, record);
        self.attributes.add(slot, record).map_err(|name| invalid!("the attribute {name} has two types"))?;
        self.file.write(&self.buffer)?;
        self.record_bytes += self.buffer.len() as u64;
        self.offsets.extend(self.record_bytes.to_le_bytes());
        self.ranks[slot as usize] = self.meta.records.to_le_bytes();
        self.meta.records += 1;
        if let Some(number) = number_of(key) {
            self.numbers.insert(number);
        }
        Ok(())
    }

    pub fn finish(
        mut self,
        removals: RoaringBitmap,
        failures: &BTreeMap<Key, Option<Failure>>,
    ) -> Result<SegmentEntry> {
        self.file.end_section()?;
        self.file.section(&self.offsets)?;
        self.file.section(self.ranks.as_flattened())?;
        self.meta.sections.extend([Tag::Records, Tag::Offsets, Tag::Ranks]);
        let failures: Vec<_> = failures
            .iter()
            .map(|(key, failure)| FailureChange::new(key.as_bytes(), failure.as_ref()))
            .collect();
        let optional = [
            (Tag::Removals, portable(removals)),
            (Tag::Failures, if failures.is_empty() { Vec::new() } else { codec::encode(&failures) }),
            (Tag::Amended, self.amended.iter().flat_map(|row| row.to_le_bytes()).collect()),
            (Tag::Numbers, portable(self.numbers)),
        ];
        for (tag, bytes) in optional.into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
            self.file.section(&bytes)?;
            self.meta.sections.push(tag);
        }
        for (position, (column, bytes)) in self.attributes.finish(self.ranks.len() as u32).enumerate() {
            self.file.section(&bytes)?;
            self.meta.sections.push(Tag::Attribute(position));
            self.meta.attributes.push(column);
        }
        let Meta { rows, numbering, .. } = self.meta;
        Ok(SegmentEntry { file: self.file.finish(&self.meta)?, rows, numbering })
    }
}

/// Nothing for an empty set.
fn portable(mut set: RoaringBitmap) -> Vec<u8> {
    let mut bytes = Vec::new();
    if !set.is_empty() {
        set.optimize();
        set.serialize_into(&mut bytes).expect("writing to memory cannot fail");
    }
    bytes
}
