//! The best matches so far, and the threshold that they set.

use std::convert::Infallible;

use itertools::Itertools;

use crate::error::{Error, Result};
use crate::store::{Row, View};

/// Which matches are wanted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    pub nearest: usize,
    pub within: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Hit {
    pub row: Row,
    pub distance: f64,
    /// The position of the placement.
    pub placement: usize,
}

/// What orders rows that are equally far.
pub(crate) trait TieBreak: Copy {
    type Key: Copy + Ord;
    type Error;

    fn key(self, row: Row) -> Result<Self::Key, Self::Error>;
}

impl<'a> TieBreak for &'a View {
    type Key = &'a [u8];
    type Error = Error;

    fn key(self, row: Row) -> Result<&'a [u8]> {
        Ok(self.stored(row)?.key)
    }
}

/// For a shortlist, whose ties are not worth reading keys for.
#[derive(Clone, Copy)]
pub(crate) struct ByNumber;

impl TieBreak for ByNumber {
    type Key = Row;
    type Error = Infallible;

    fn key(self, row: Row) -> Result<Row, Infallible> {
        Ok(row)
    }
}

pub(crate) struct TopK<T: TieBreak> {
    ties: T,
    pub nearest: usize,
    threshold: f64,
    /// When rows tie at the threshold, the last key that is still in.
    last_key: Option<T::Key>,
    /// May hold a row more than once until the next [`TopK::tighten`].
    hits: Vec<Hit>,
    tighten_at: usize,
}

impl<T: TieBreak> TopK<T> {
    pub fn new(ties: T, Limit { nearest, within }: Limit) -> TopK<T> {
        TopK {
            ties,
            nearest,
            threshold: within,
            last_key: None,
            hits: Vec::new(),
            tighten_at: nearest.min(1 << 20),
        }
    }

    /// No row further than this can be a match.
    pub fn threshold(&self) -> f64 {
        self.threshold
    }

    /// Whether a row at least this far away is sure to lose, which ties decide by key.
    pub fn beats(&self, distance: f64, row: Row) -> Result<bool, T::Error> {
        match self.last_key {
            Some(last) if distance == self.threshold => Ok(self.ties.key(row)? > last),
            _ => Ok(distance > self.threshold),
        }
    }

    pub fn offer(&mut self, hit: Hit) -> Result<(), T::Error> {
        if !self.beats(hit.distance, hit.row)? {
            self.hits.push(hit);
            if self.hits.len() >= self.tighten_at {
                self.tighten()?;
            }
        }
        Ok(())
    }

    /// Keeps each row's best placement and the nearest rows.
    fn tighten(&mut self) -> Result<(), T::Error> {
        // Distances are never negative, so their bits sort as they do.
        self.hits.sort_unstable_by_key(|hit| (hit.row, hit.distance.to_bits(), hit.placement));
        self.hits.dedup_by_key(|hit| hit.row);
        let len = self.hits.len();
        if len < self.nearest {
            self.tighten_at = self.nearest.min(2 * len).max(len + len / 8 + 1);
            return Ok(());
        }
        let (_, last, rest) =
            self.hits.select_nth_unstable_by_key(self.nearest - 1, |hit| hit.distance.to_bits());
        let distance = last.distance;
        if rest.iter().any(|hit| hit.distance == distance) {
            self.sort()?;
            self.last_key = Some(self.ties.key(self.hits[self.nearest - 1].row)?);
        } else if distance < self.threshold {
            self.last_key = None;
        }
        self.hits.truncate(self.nearest);
        self.threshold = distance;
        self.tighten_at = self.nearest + self.nearest / 8 + 1;
        Ok(())
    }

    /// By distance, then key.
    fn sort(&mut self) -> Result<(), T::Error> {
        self.hits.sort_unstable_by_key(|hit| hit.distance.to_bits());
        for tied in self.hits.chunk_by_mut(|a, b| a.distance == b.distance).filter(|tied| tied.len() > 1) {
            let keyed = tied
                .iter()
                .map(|hit| Ok((self.ties.key(hit.row)?, *hit)))
                .collect::<Result<Vec<_>, T::Error>>()?;
            let sorted = keyed.into_iter().sorted_unstable_by_key(|(key, _)| *key);
            tied.iter_mut().zip(sorted).for_each(|(place, (_, hit))| *place = hit);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Hit>, T::Error> {
        self.tighten()?;
        self.sort()?;
        Ok(self.hits)
    }
}
