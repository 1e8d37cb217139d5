//! A flat set of rows, or of a segment's slots, from which a search takes sixteen at a time at any position.

use std::ops::Range;

use super::Row;
use crate::kernel::{Cpu, vectorised};

#[derive(Clone, Debug, Default)]
pub(crate) struct RowSet {
    words: Vec<u64>,
    len: usize,
}

impl RowSet {
    pub fn of_words(words: Vec<u64>) -> RowSet {
        RowSet { len: count(&words), words }
    }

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

    /// A bit for each of the 64 rows from `first` on.
    #[inline]
    pub fn sixty_four(&self, first: Row) -> u64 {
        let position = first as usize / 64;
        ((u128::from(self.word(position + 1)) << 64 | u128::from(self.word(position))) >> (first % 64)) as u64
    }

    /// How many of these rows it has.
    pub fn count_in(&self, rows: Range<Row>) -> usize {
        let below = |end: Row| {
            count(&self.words[..self.words.len().min(end as usize / 64)])
                + (self.word(end as usize / 64) & !(u64::MAX << (end % 64))).count_ones() as usize
        };
        below(rows.end) - below(rows.start)
    }

    pub fn iter(&self) -> impl Iterator<Item = Row> {
        ones(&self.words)
    }

    /// Those of its rows that the other has, or with `is_in` false lacks.
    pub fn that(&self, is_in: bool, other: &RowSet) -> RowSet {
        let (mut words, flip) = (self.words.clone(), if is_in { 0 } else { u64::MAX });
        words.iter_mut().zip(&other.words).for_each(|(word, other)| *word &= other ^ flip);
        if is_in {
            words.truncate(other.words.len());
        }
        RowSet::of_words(words)
    }
}

pub(super) fn count(words: &[u64]) -> usize {
    vectorised(
        Cpu::best(),
        #[inline(always)]
        || words.iter().map(|word| word.count_ones() as usize).sum(),
    )
}

/// The positions of the bits that are set.
pub(super) fn ones(words: &[u64]) -> impl Iterator<Item = u32> {
    words.iter().zip((0..).step_by(64)).flat_map(|(&word, first)| {
        let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(move |rest| first + rest.trailing_zeros())
    })
}

pub(super) fn set(words: &mut [u64], position: u32) {
    words[position as usize / 64] |= 1 << (position % 64);
}

/// Words with their first `len` bits set.
pub(super) fn full(len: u32) -> Vec<u64> {
    let mut words = vec![u64::MAX; len.div_ceil(64) as usize];
    words.last_mut().into_iter().for_each(|last| *last >>= len.wrapping_neg() % 64);
    words
}

/// Sets, from the bit `first` on, those that are set among the first `len` of `source`.
pub(super) fn paste(words: &mut [u64], first: u32, source: &[u64], len: u32) {
    let (whole, shift) = (len as usize / 64, first % 64);
    let words = &mut words[first as usize / 64..];
    let rest = source.get(whole).map_or(0, |word| word & !(u64::MAX << (len % 64)));
    words.iter_mut().zip(&source[..whole]).for_each(|(word, source)| *word |= source << shift);
    words.iter_mut().skip(whole).take(1).for_each(|word| *word |= rest << shift);
    if shift > 0 {
        words
            .iter_mut()
            .skip(1)
            .zip(&source[..whole])
            .for_each(|(word, source)| *word |= source >> (64 - shift));
        words.iter_mut().skip(whole + 1).take(1).for_each(|word| *word |= rest >> (64 - shift));
    }
}
