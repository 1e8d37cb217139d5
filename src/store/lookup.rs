//! Finding the records of one commit by key.

use itertools::Itertools;
use roaring::RoaringBitmap;

use super::segment::number_of;
use super::{Part, Row, RowSet, Stored, View};
use crate::error::Result;
use crate::model::{Key, Prefix};

/// A live record and its row, or the damage that hides it.
type Found<'a> = Result<(Row, Stored<'a>)>;

impl View {
    /// The row whose record is in this slot, unless that has been removed or amended since.
    #[inline]
    fn live_row(&self, part: &Part, slot: u32) -> Result<Option<Row>> {
        let row = match slot < part.segment.rows() {
            true => part.first + slot,
            false if part.is_in_force => part.segment.amended_row(slot)?,
            false => return Ok(None),
        };
        let is_live = !self.removed.contains(row)
            && (!self.amended.contains(row) || std::ptr::eq(self.holder(row)?.0, &*part.segment));
        Ok(is_live.then_some(row))
    }

    #[inline]
    fn if_live<'a>(&'a self, part: &Part, stored: Stored<'a>) -> Result<Option<(Row, Stored<'a>)>> {
        let at_home =
            |row| if stored.slot < part.segment.rows() { stored } else { stored.at(self.home(row)) };
        Ok(self.live_row(part, stored.slot)?.map(|row| (row, at_home(row))))
    }

    pub fn find(&self, key: &[u8]) -> Result<Option<(Row, Stored<'_>)>> {
        for part in self.parts.iter().rev() {
            if let Some(stored) = part.segment.keyed(part.segment.seek(key)?, key)?
                && let Some(found) = self.if_live(part, stored)?
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The live row, if any, of each of these ascending keys.
    pub fn find_all(&self, keys: &[&[u8]]) -> Result<Vec<Option<Row>>> {
        let mut rows = vec![None; keys.len()];
        for part in &self.parts {
            let (mut rank, mut position) = (0, 0);
            // The two sorted lists leapfrog, so stretches that only one of them covers cost little.
            while let Some((&key, rest)) = keys[position..].split_first() {
                rank = part.segment.seek_from(rank, key)?;
                if rank == part.segment.meta.records {
                    break;
                }
                let stored = part.segment.ranked(rank)?;
                if stored.key == key {
                    rows[position] = rows[position].or(self.live_row(part, stored.slot)?);
                }
                let near = rest.first().is_none_or(|&next| next >= stored.key);
                position += 1 + if near { 0 } else { rest.partition_point(|&next| next < stored.key) };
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
        let live = |rank| self.if_live(part, part.segment.ranked(rank)?);
        error.into_iter().chain(ranks.into_iter().flatten().filter_map(move |rank| live(rank).transpose()))
    }

    /// The live records that these parts hold for earlier segments' rows.
    pub(super) fn amendments<'a>(&'a self, parts: &'a [Part]) -> Result<Vec<(Row, Stored<'a>)>> {
        let slots = parts.iter().flat_map(|part| part.segment.amendments().map(move |slot| (part, slot)));
        slots
            .filter_map(|(part, slot)| {
                part.segment.stored(slot).and_then(|stored| self.if_live(part, stored)).transpose()
            })
            .collect()
    }

    /// The live rows under any of these prefixes.
    pub(super) fn rows_under(&self, prefixes: &[Prefix]) -> Result<RowSet> {
        let mut rows = RowSet::default();
        for (prefix, part) in prefixes.iter().cartesian_product(&self.parts) {
            part.segment.slots_ranked(&part.segment.ranks(Some(prefix), &[])?, |slot| {
                if let Some(row) = self.live_row(part, slot)? {
                    rows.insert(row);
                }
                Ok(())
            })?;
        }
        Ok(rows)
    }

    /// The keys that are numbers. It reads only the records that have been removed or amended.
    pub fn numbers(&self) -> Result<RoaringBitmap> {
        let (mut all, mut changed) =
            (RoaringBitmap::new(), self.removed.iter().merge(self.amended.iter()).peekable());
        for part in &self.parts {
            let mut numbers = part.segment.numbers()?;
            let own = changed.peeking_take_while(|&row| row < part.end()).map(|row| row - part.first);
            for slot in own.chain(part.segment.amendments()) {
                if self.live_row(part, slot)?.is_none()
                    && let Some(number) = part.segment.slotted(slot)?.and_then(|stored| number_of(stored.key))
                {
                    numbers.remove(number);
                }
            }
            all |= numbers;
        }
        Ok(all)
    }

    /// Checks what no single segment can: that each live row has a key, and a key of its own.
    pub fn verify(&self) -> Result<()> {
        self.live_rows(0..self.rows()).try_for_each(|row| self.stored(row).map(drop))?;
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
