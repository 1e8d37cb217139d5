//! Reading one attribute of all a segment's records.
//!
//! The records are the truth, and a column is derived from them. It lists the distinct values in order,
//! and gives each slot a *code*: its value's position. A comparison is then a range of codes, whatever the type.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Section, row_set};
use crate::error::Result;
use crate::kernel::{Cpu, find_codes};
use crate::model::{AttributeType, Cell};

const SIGN: u64 = 1 << 63;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ColumnMeta {
    pub name: String,
    /// A position in [`AttributeType::ALL`].
    pub kind: u8,
    pub values: u32,
    /// How many the highest code takes.
    pub bits: u8,
}

impl ColumnMeta {
    pub fn is_sound(&self) -> bool {
        usize::from(self.kind) < AttributeType::ALL.len() && self.bits <= 32 && self.values < u32::MAX
    }

    pub fn kind(&self) -> AttributeType {
        AttributeType::ALL[usize::from(self.kind)]
    }

    pub fn is_ordered_as_numbers(&self) -> bool {
        self.kind().is_number() || self.kind() == AttributeType::Time
    }

    /// The code of a record without the attribute. Any list of tags has the code 0.
    pub fn null(&self) -> u32 {
        if self.kind() == AttributeType::Tags { 1 } else { self.values }
    }

    pub fn planes(&self) -> usize {
        self.bits.div_ceil(8).into()
    }

    /// A code's byte in each plane. It is shifted up, so that the first plane tells as much as it can.
    pub fn spell(&self, code: u32) -> [u8; 4] {
        code.unbounded_shl(32 - u32::from(self.bits)).to_be_bytes()
    }
}

/// A number that sorts as the cell does. Text has none.
pub(super) fn to_order(cell: Cell) -> u64 {
    match cell {
        Cell::Integer(number) | Cell::Time(number) => number as u64 ^ SIGN,
        Cell::Float(number) if number < 0.0 => !number.to_bits(),
        Cell::Float(number) => number.to_bits() | SIGN,
        Cell::Boolean(truth) => truth.into(),
        Cell::Text(_) | Cell::Tags(_) => 0,
    }
}

pub(super) fn from_order(kind: AttributeType, order: u64) -> Cell<'static> {
    match kind {
        AttributeType::Float => Cell::Float(f64::from_bits(if order < SIGN { !order } else { order ^ SIGN })),
        AttributeType::Boolean => Cell::Boolean(order != 0),
        AttributeType::Time => Cell::Time((order ^ SIGN) as i64),
        _ => Cell::Integer((order ^ SIGN) as i64),
    }
}

#[derive(Clone, Copy)]
pub(super) struct AttributeColumn<'a> {
    pub meta: &'a ColumnMeta,
    pub section: Section<'a>,
    pub slots: u32,
}

impl<'a> AttributeColumn<'a> {
    fn plane_len(&self) -> usize {
        (self.slots as usize).next_multiple_of(64)
    }

    pub fn planes(&self) -> Result<Vec<&'a [u8]>> {
        (0..self.meta.planes())
            .map(|plane| self.section.read(plane * self.plane_len(), self.plane_len()))
            .collect()
    }

    /// The codes of the `N` slots from `first` on.
    #[inline]
    pub fn codes<const N: usize>(&self, planes: &[&[u8]], first: usize) -> [u32; N] {
        let (mut codes, null) = ([0; N], self.meta.null());
        for plane in planes {
            codes
                .iter_mut()
                .zip(&plane[first..first + N])
                .for_each(|(code, &byte)| *code = *code << 8 | u32::from(byte));
        }
        let shift = 8 * planes.len() - usize::from(self.meta.bits);
        codes.iter_mut().for_each(|code| *code = null.min(*code >> shift));
        codes
    }

    fn word(&self, position: usize) -> Result<u64> {
        self.section.item(self.meta.planes() * self.plane_len() / 8 + position).map(u64::from_le_bytes)
    }

    /// A text, or past the texts a tag's slots.
    fn item(&self, position: usize) -> Result<&'a [u8]> {
        let (start, end) = (self.word(position)? as usize, self.word(position + 1)? as usize);
        self.section.read(start, end.wrapping_sub(start))
    }

    /// What a code stands for. A list of tags comes empty.
    #[inline]
    pub fn value(&self, code: u32) -> Result<Option<Cell<'a>>> {
        Ok(match self.meta.kind() {
            _ if code >= self.meta.null() => None,
            AttributeType::Tags => Some(Cell::Tags(&[])),
            AttributeType::Text => Some(Cell::Text(self.item(code as usize)?)),
            kind => Some(from_order(kind, self.word(code as usize)?)),
        })
    }

    /// Adds to `found` those of `among` whose codes are in a range.
    pub fn find(&self, cpu: Cpu, codes: Range<u32>, among: &[u64], found: &mut [u64]) -> Result<()> {
        let (meta, planes) = (self.meta, self.meta.planes());
        let highest = u32::MAX.unbounded_shr(32 - u32::from(meta.bits));
        if codes.is_empty() || codes.start > highest {
            return Ok(());
        }
        let last = highest.min(codes.end - 1);
        if codes.start == 0 && last >= highest.min(meta.null()) {
            found.iter_mut().zip(among).for_each(|(found, among)| *found |= among);
            return Ok(());
        }
        let high = u32::from_be_bytes(meta.spell(last)) | u32::MAX.unbounded_shr(meta.bits.into());
        let ends = [&meta.spell(codes.start)[..planes], &high.to_be_bytes()[..planes]];
        find_codes(cpu, &self.planes()?, ends, among, found);
        Ok(())
    }

    /// Those of `among` whose lists have this tag.
    pub fn tagged(&self, tag: &str, among: &[u64]) -> Result<Vec<u64>> {
        let (values, mut found) = (self.meta.values, vec![0; among.len()]);
        let code =
            super::segment::partition(0..values, |code| Ok(self.item(code as usize)? < tag.as_bytes()))?;
        if code == values || self.item(code as usize)? != tag.as_bytes() {
            return Ok(found);
        }
        let slots = self.item(values as usize + code as usize)?;
        if slots.len() == 8 * found.len() {
            found
                .iter_mut()
                .zip(slots.as_chunks().0)
                .for_each(|(word, bytes)| *word = u64::from_le_bytes(*bytes));
        } else {
            let listed = slots.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes));
            listed.filter(|&slot| slot < self.slots).for_each(|slot| row_set::set(&mut found, slot));
        }
        found.iter_mut().zip(among).for_each(|(found, among)| *found &= among);
        Ok(found)
    }
}
