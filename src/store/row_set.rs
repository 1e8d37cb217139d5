//! A flat set of rows, from which a search takes sixteen at a time at any position.

use std::ops::Range;

use super::Row;

#[derive(Clone, Debug, Default)]
pub(crate) struct RowSet {
    words: Vec<u64>,
    len: usize,
}

impl RowSet {
    pub fn len(&self) -> usize {
        self.len
    }

    fn word(&self, position: usize) -> u64 {
        self.words.get(position).copied().unwrap_or(0)
    }

    pub fn contains(&self, row: Row) -> bool {
        self.word(row as usize / 64) >> (row % 64) & 1 != 0
    }

    /// Returns whether the row is new to the set.
    pub fn insert(&mut self, row: Row) -> bool {
        let (position, new) = (row as usize / 64, !self.contains(row));
        self.words.resize(self.words.len().max(position + 1), 0);
        self.words[position] |= 1 << (row % 64);
        self.len += usize::from(new);
        new
    }

    /// A bit for each of the sixteen rows from `first` on.
    #[inline]
    pub fn sixteen(&self, first: Row) -> u16 {
        let position = first as usize / 64;
        ((u128::from(self.word(position + 1)) << 64 | u128::from(self.word(position))) >> (first % 64)) as u16
    }

    /// How many of these rows it has.
    pub fn count_in(&self, rows: Range<Row>) -> usize {
        let below = |end: Row| {
            let whole = self.words.iter().take(end as usize / 64).map(|word| word.count_ones() as usize);
            whole.sum::<usize>()
                + (self.word(end as usize / 64) & !(u64::MAX << (end % 64))).count_ones() as usize
        };
        below(rows.end) - below(rows.start)
    }

    pub fn iter(&self) -> impl Iterator<Item = Row> {
        let words = self.words.iter().zip((0..).step_by(64)).filter(|(word, _)| **word != 0);
        words.flat_map(|(word, first)| {
            (0..64).filter(move |bit| word >> bit & 1 != 0).map(move |bit| first + bit)
        })
    }
}
