//! The best matches so far, and the threshold that they set.

use itertools::Itertools;

use crate::error::Result;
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

pub(super) struct Best<'a> {
    view: &'a View,
    nearest: usize,
    threshold: f64,
    /// When rows tie at the threshold, the last key that is still in.
    last_key: Option<&'a [u8]>,
    /// May hold a row more than once until the next [`Best::tighten`].
    hits: Vec<Hit>,
    tighten_at: usize,
}

impl<'a> Best<'a> {
    pub fn new(view: &'a View, limit: Limit) -> Best<'a> {
        let Limit { nearest, within } = limit;
        Best {
            view,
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

    /// Whether the threshold can fall as hits come in.
    pub fn can_tighten(&self) -> bool {
        self.nearest < self.view.len()
    }

    /// Whether a row at least this far away is sure to lose, which ties decide by key.
    pub fn beats(&self, distance: f64, row: Row) -> Result<bool> {
        match self.last_key {
            Some(last) if distance == self.threshold => Ok(self.view.stored(row)?.key > last),
            _ => Ok(distance > self.threshold),
        }
    }

    pub fn offer(&mut self, hit: Hit) -> Result<()> {
        if !self.beats(hit.distance, hit.row)? {
            self.hits.push(hit);
            if self.hits.len() >= self.tighten_at {
                self.tighten()?;
            }
        }
        Ok(())
    }

    /// Keeps each row's best placement and the nearest rows.
    fn tighten(&mut self) -> Result<()> {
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
            self.last_key = Some(self.view.stored(self.hits[self.nearest - 1].row)?.key);
        } else if distance < self.threshold {
            self.last_key = None;
        }
        self.hits.truncate(self.nearest);
        self.threshold = distance;
        self.tighten_at = self.nearest + self.nearest / 8 + 1;
        Ok(())
    }

    /// By distance, then key.
    fn sort(&mut self) -> Result<()> {
        self.hits.sort_unstable_by_key(|hit| hit.distance.to_bits());
        for tied in self.hits.chunk_by_mut(|a, b| a.distance == b.distance).filter(|tied| tied.len() > 1) {
            let keyed = tied
                .iter()
                .map(|hit| Ok((self.view.stored(hit.row)?.key, *hit)))
                .collect::<Result<Vec<_>>>()?;
            let sorted = keyed.into_iter().sorted_unstable_by_key(|(key, _)| *key);
            tied.iter_mut().zip(sorted).for_each(|(place, (_, hit))| *place = hit);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Hit>> {
        self.tighten()?;
        self.sort()?;
        Ok(self.hits)
    }
}
