//! Making a segment's attribute columns from its records.

use std::collections::HashMap;

use itertools::Itertools;

use super::attribute_column::{ColumnMeta, from_order, to_order};
use super::row_set;
use crate::model::{AttributeType, Cell, Record};

#[derive(Default)]
pub(super) struct AttributeWriter {
    columns: Vec<Builder>,
    records: usize,
}

struct Builder {
    name: String,
    kind: AttributeType,
    /// Each value, in two halves to save memory, and its slot. A number is in a form that sorts as it
    /// does, and a text is its position in `texts`.
    cells: Vec<[u32; 3]>,
    texts: HashMap<Box<[u8]>, u64>,
    /// The slots that have a list of tags, which may be empty.
    lists: Vec<u32>,
}

impl AttributeWriter {
    /// Fails with the name of an attribute whose type differs from that in earlier records.
    pub fn add(&mut self, slot: u32, record: &Record) -> Result<(), String> {
        self.records += 1;
        for (name, cell) in record.cells() {
            let position = self.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name));
            let column = match position {
                Some(position) => &mut self.columns[position],
                None => {
                    let (cells, texts, lists) = Default::default();
                    self.columns.push_mut(Builder {
                        name: name.to_owned(),
                        kind: cell.kind(),
                        cells,
                        texts,
                        lists,
                    })
                }
            };
            column.add(slot, cell).ok_or_else(|| name.to_owned())?;
        }
        Ok(())
    }

    /// Each column's description and bytes, one at a time.
    pub fn finish(self, slots: u32) -> impl Iterator<Item = (ColumnMeta, Vec<u8>)> {
        self.columns.into_iter().map(move |column| column.finish(slots, self.records))
    }
}

fn pack(value: u64, slot: u32) -> [u32; 3] {
    [(value >> 32) as u32, value as u32, slot]
}

fn value_of([high, low, _]: [u32; 3]) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

impl Builder {
    fn add(&mut self, slot: u32, cell: Cell) -> Option<()> {
        let kind = self.kind.join(cell.kind())?;
        let widened = |cell: Cell| {
            to_order(cell.float().filter(|_| kind == AttributeType::Float).map_or(cell, Cell::Float))
        };
        if kind != self.kind {
            self.cells
                .iter_mut()
                .for_each(|own| *own = pack(widened(from_order(self.kind, value_of(*own))), own[2]));
            self.kind = kind;
        }
        match cell {
            Cell::Text(text) => self.add_text(slot, text),
            Cell::Tags(tags) => {
                self.lists.push(slot);
                tags.iter().for_each(|tag| self.add_text(slot, tag.as_bytes()));
            }
            _ => self.cells.push(pack(widened(cell), slot)),
        }
        Some(())
    }

    fn add_text(&mut self, slot: u32, text: &[u8]) {
        let (known, next) = (self.texts.get(text).copied(), self.texts.len() as u64);
        self.cells.push(pack(known.unwrap_or_else(|| *self.texts.entry(text.into()).or_insert(next)), slot));
    }

    fn finish(self, slots: u32, records: usize) -> (ColumnMeta, Vec<u8>) {
        let Builder { name, kind, mut cells, texts, lists } = self;
        let (texts, is_tags) =
            (texts.into_iter().sorted_unstable().collect_vec(), kind == AttributeType::Tags);
        if !texts.is_empty() {
            let mut ranks = vec![0; texts.len()];
            texts.iter().zip(0..).for_each(|((_, position), rank)| ranks[*position as usize] = rank);
            cells.iter_mut().for_each(|cell| *cell = pack(ranks[value_of(*cell) as usize], cell[2]));
        }
        cells.sort_unstable_by_key(|&cell| value_of(cell));
        let groups = || cells.chunk_by(|a, b| a[..2] == b[..2]);
        let mut meta = ColumnMeta { name, kind: kind as u8, values: groups().count() as u32, bits: 0 };
        let has_nulls = records > if is_tags { lists.len() } else { cells.len() };
        let highest = meta.null() - u32::from(!has_nulls);
        meta.bits = (u32::BITS - highest.leading_zeros()) as u8;

        let (plane_len, words) = (slots.next_multiple_of(64) as usize, slots.div_ceil(64) as usize);
        let mut bytes = Vec::new();
        for byte in &meta.spell(highest)[..meta.planes()] {
            bytes.resize(bytes.len() + plane_len, *byte);
        }
        let mut put = |slot: u32, code: u32| {
            bytes
                .chunks_exact_mut(plane_len)
                .zip(meta.spell(code))
                .for_each(|(plane, byte)| plane[slot as usize] = byte);
        };
        if is_tags {
            lists.iter().for_each(|&slot| put(slot, 0));
        } else if highest > 0 {
            groups().zip(0..).for_each(|(group, code)| group.iter().for_each(|cell| put(cell[2], code)));
        }
        if !matches!(kind, AttributeType::Text | AttributeType::Tags) {
            bytes.extend(groups().flat_map(|group| value_of(group[0]).to_le_bytes()));
            return (meta, bytes);
        }
        let mut items = texts.into_iter().map(|(text, _)| text.into_vec()).collect_vec();
        items.extend(groups().filter(|_| is_tags).map(|group| {
            if group.len() < 2 * words {
                return group
                    .iter()
                    .map(|cell| cell[2])
                    .sorted()
                    .dedup()
                    .flat_map(u32::to_le_bytes)
                    .collect_vec();
            }
            let mut bitmap = vec![0; words];
            group.iter().for_each(|cell| row_set::set(&mut bitmap, cell[2]));
            bitmap.into_iter().flat_map(u64::to_le_bytes).collect()
        }));
        let mut offset = (bytes.len() + 8 * (items.len() + 1)) as u64;
        for len in [0].into_iter().chain(items.iter().map(Vec::len)) {
            offset += len as u64;
            bytes.extend(offset.to_le_bytes());
        }
        items.iter().for_each(|item| bytes.extend(item));
        (meta, bytes)
    }
}
