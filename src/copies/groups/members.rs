//! The pictures to be grouped, ranked best first, and what is known of their files.
//!
//! Everything after this refers to a picture by its rank, which does not depend on the order in which
//! pictures were added. That is why groups are the same on every run.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use rayon::prelude::*;

use super::options::{DuplicateEvent, DuplicateOptions, DuplicateStage, Reporter};
use crate::copies::collection::Collection;
use crate::copies::files::{self, Place};
use crate::error::{Error, Result, invalid};
use crate::model::Record;
use crate::store::Row;

/// A picture's position among all, best first.
pub(super) type Rank = u32;

pub(super) struct Members<'a> {
    pub collection: &'a Collection<'a>,
    rows: Vec<Row>,
    /// For the best of each set of files with equal bytes, the others. Only the best is compared with anything.
    pub twins: HashMap<Rank, Vec<Rank>>,
    /// Whether a picture is still to be compared: it is no other's twin, and has not been left out.
    standing: Vec<bool>,
    /// The files that have been found as they were indexed.
    places: HashMap<Rank, Place>,
}

impl<'a> Members<'a> {
    pub fn new(collection: &'a Collection<'a>, options: &DuplicateOptions) -> Result<Members<'a>> {
        let view = collection.source.view;
        let prefixes = if options.prefixes.is_empty() {
            vec![None]
        } else {
            options.prefixes.iter().map(Some).collect()
        };
        let lists = prefixes.into_iter().map(|prefix| view.records(prefix, &[]));
        let in_key_order = lists.kmerge_by(|a, b| {
            a.as_ref().ok().map(|found| found.1.key) < b.as_ref().ok().map(|found| found.1.key)
        });
        let mut ranked: Vec<(_, Row, _)> = Vec::with_capacity(collection.len());
        for found in in_key_order {
            let (row, stored) = found?;
            let Record { key, width, height, file, .. } = stored.record()?;
            if ranked.last().is_none_or(|last| last.1 != row) {
                let preference =
                    options.preferred.iter().take_while(|prefix| !prefix.covers(&key)).count() as u32;
                let merit = (
                    preference,
                    Reverse(u64::from(width) * u64::from(height)),
                    Reverse(file.map_or(0, |file| file.bytes)),
                );
                ranked.push((merit, row, file.map(|file| file.digest)));
            }
        }
        ranked.par_sort_by_key(|member| member.0);
        let digests =
            ranked.iter().zip(0..).filter_map(|(member, rank)| Some((u128::from_le_bytes(member.2?), rank)));
        let mut digests: Vec<(u128, Rank)> = digests.collect();
        digests.par_sort_unstable();
        let sets = digests.chunk_by(|a, b| a.0 == b.0).filter(|set| set.len() > 1);
        let sets = sets.map(|set| set.iter().map(|member| member.1).collect_vec()).collect_vec();
        let rows = ranked.iter().map(|member| member.1).collect_vec();
        let mut members = Members {
            collection,
            standing: vec![true; rows.len()],
            rows,
            twins: HashMap::new(),
            places: HashMap::new(),
        };
        members.check(&sets.concat(), &options.reporter)?;
        sets.into_iter().try_for_each(|set| members.pair_twins(set, &options.reporter))?;
        Ok(members)
    }

    fn pair_twins(&mut self, set: Vec<Rank>, reporter: &Reporter) -> Result<()> {
        let (mut twins, mut seen) = (Vec::new(), HashSet::new());
        for rank in set {
            let Some(&place) = self.places.get(&rank) else { continue };
            self.standing[rank as usize] = false;
            if seen.insert(place) || place.links > 1 {
                twins.push(rank);
            } else {
                // As with a folder that is mounted in two places: deleting either path deletes both.
                reporter.tell(DuplicateEvent::LeftOut {
                    key: &self.record(rank)?.key,
                    cause: &invalid!("it is a second path to a file that has one name"),
                })?;
            }
        }
        if let Some((&best, others)) = twins.split_first() {
            self.standing[best as usize] = true;
            self.twins.insert(best, others.to_vec());
        }
        Ok(())
    }

    /// Leaves out those of these pictures whose files are missing or have changed.
    pub fn check(&mut self, ranks: &[Rank], reporter: &Reporter) -> Result<()> {
        let progress = reporter.stage(DuplicateStage::Checking, ranks.len());
        let checked = ranks.par_iter().map(|&rank| {
            progress.advance(1)?;
            let record = self.record(rank)?;
            let unchecked = record.file.filter(|_| !self.places.contains_key(&rank));
            Ok::<_, Error>((rank, unchecked.map(|stamp| files::check(&record, &stamp))))
        });
        for (rank, outcome) in checked.collect::<Result<Vec<_>>>()? {
            match outcome {
                Some(Ok(place)) => _ = self.places.insert(rank, place),
                Some(Err(cause)) => {
                    self.standing[rank as usize] = false;
                    reporter.tell(DuplicateEvent::LeftOut { key: &self.record(rank)?.key, cause: &cause })?;
                }
                None => {}
            }
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn stands(&self, rank: Rank) -> bool {
        self.standing[rank as usize]
    }

    pub fn row(&self, rank: Rank) -> Row {
        self.rows[rank as usize]
    }

    pub fn record(&self, rank: Rank) -> Result<Record> {
        self.collection.record(self.row(rank))
    }

    /// Where a checked file is.
    pub fn place(&self, rank: Rank) -> Option<Place> {
        self.places.get(&rank).copied()
    }
}
