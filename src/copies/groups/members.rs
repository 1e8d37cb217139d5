//! The pictures to be grouped, which of them have equal bytes, and the way to their pixels.
//!
//! Everything after this refers to a picture by its position in key order, which does not depend on the
//! order in which pictures were added. That is why groups are the same on every run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use rayon::prelude::*;

use super::keeper::{File, rank_equal_files};
use super::options::DuplicateOptions;
use crate::copies::candidates::Collection;
use crate::copies::clean::surroundings::Sidecars;
use crate::copies::distinct::Distinct;
use crate::copies::files::{self, Loader, Location};
use crate::copies::pixels::Thumbnail;
use crate::copies::relation::{Decoded, Summary};
use crate::copies::resave::{self, Descent, Samples};
use crate::describe::{Picture, lease_file};
use crate::error::{Error, Result, invalid, require};
use crate::model::{Event, Phase, Problem, Record};
use crate::store::Row;

/// The memory for thumbnails, since one may be compared with several.
const CACHE_BYTES: u64 = 256 << 20;

/// A picture's position in key order.
pub(super) type Id = u32;

#[derive(Clone)]
struct Bytes;

impl Weighter<Id, Option<Arc<Decoded>>> for Bytes {
    fn weight(&self, _: &Id, decoded: &Option<Arc<Decoded>>) -> u64 {
        decoded.as_ref().map_or(64, |decoded| (decoded.thumbnail.bytes() + size_of::<Summary>()) as u64)
    }
}

pub(super) struct Members<'a> {
    pub collection: &'a Collection<'a>,
    pub options: &'a DuplicateOptions,
    pub loader: &'a Loader,
    pub distinct: Distinct,
    pub sidecars: Sidecars,
    /// Each one's row, and how many pixels it has, or 0 if that is not known.
    rows: Vec<(Row, u32)>,
    /// Each set of files with equal bytes, best first, under that one. Only it is compared with anything.
    pub twins: HashMap<Id, Vec<Id>>,
    /// Whether a picture is still to be compared: it is no better one's twin, and has not been left out.
    standing: Vec<AtomicBool>,
    decoded: Cache<Id, Option<Arc<Decoded>>, Bytes>,
}

impl<'a> Members<'a> {
    pub fn new(
        collection: &'a Collection<'a>,
        loader: &'a Loader,
        distinct: Distinct,
        options: &'a DuplicateOptions,
    ) -> Result<Members<'a>> {
        let _span = tracing::debug_span!("members").entered();
        let (mut rows, mut digests) = (
            Vec::<(Row, u32)>::with_capacity(collection.eligible.len()),
            Vec::with_capacity(collection.eligible.len()),
        );
        for found in collection.eligible.records(&[])? {
            let (row, stored) = found?;
            let Record { width, height, file, .. } = stored.record()?;
            digests.extend(file.map(|file| (u128::from_le_bytes(file.digest), rows.len() as Id)));
            rows.push((row, width.saturating_mul(height)));
        }
        digests.par_sort_unstable();
        let sets = digests.chunk_by(|a, b| a.0 == b.0).filter(|set| set.len() > 1);
        let sets = sets.map(|set| set.iter().map(|member| member.1).collect_vec()).collect_vec();
        let mut members = Members {
            collection,
            options,
            loader,
            distinct,
            sidecars: Sidecars::default(),
            standing: rows.iter().map(|_| AtomicBool::new(true)).collect(),
            rows,
            twins: HashMap::new(),
            decoded: Cache::with_weighter(4096, CACHE_BYTES, Bytes),
        };
        let progress = options.begin(Phase::Checking, sets.iter().map(Vec::len).sum());
        let sets = sets.into_par_iter().map(|set| {
            let files = set.par_iter().map(|&id| progress.advance(1).and_then(|()| members.checked(id)));
            members.ranked(files.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
        });
        let sets = sets.collect::<Result<Vec<_>>>()?;
        members.twins = sets.into_iter().filter(|set| set.len() > 1).map(|set| (set[0], set)).collect();
        Ok(members)
    }

    /// A file that has been read just now, and is still what was indexed.
    fn checked(&self, id: Id) -> Result<Option<(File, Location)>> {
        let record = self.record(id)?;
        let checked = self.locate(&record).and_then(|location| {
            let _lease = lease_file(record.file.map_or(0, |file| file.bytes));
            self.loader.open(&record).map(|_| location)
        });
        Ok(self
            .or_leave_out(id, checked)?
            .map(|location| (File::new(id, record, None, self.options), location)))
    }

    /// Equal files, best first. Only that one stands.
    fn ranked(&self, files: Vec<(File, Location)>) -> Result<Vec<Id>> {
        let (mut entries, mut apart) = (HashSet::new(), Vec::new());
        for (file, location) in files {
            let is_apart = entries.insert(location.entry);
            let checked = if is_apart {
                Ok(())
            } else {
                Err(invalid!(Stale: "it is a second path to a file that has one name"))
            };
            apart.extend(self.or_leave_out(file.id, checked)?.map(|()| file));
        }
        rank_equal_files(&mut apart, &self.sidecars);
        apart.iter().skip(1).for_each(|file| self.standing[file.id as usize].store(false, Ordering::Relaxed));
        Ok(apart.into_iter().map(|file| file.id).collect())
    }

    pub fn locate(&self, record: &Record) -> Result<Location> {
        files::locate(record, |path| self.sidecars.is_listed(path))
    }

    /// A picture that fails is in no group, and the observer is told why, once.
    pub fn or_leave_out<T>(&self, id: Id, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(cause) if self.standing[id as usize].swap(false, Ordering::Relaxed) => {
                let stale = matches!(cause, Error::Stale(_));
                let problem =
                    Problem::Unchecked { key: self.record(id)?.key, cause: cause.without_path(), stale };
                self.options.callbacks.tell(Event::Problem(problem))?;
                Ok(None)
            }
            outcome => Ok(outcome.ok()),
        }
    }

    /// `None` if it has no pixels, or has been left out because they could not be read.
    pub fn decoded(&self, id: Id) -> Result<Option<Arc<Decoded>>> {
        self.decoded.get_or_insert_with(&id, || {
            let record = self.record(id)?;
            let _lease = lease_file(record.file.map_or(0, |file| file.bytes));
            let decode = |picture: Picture| Decoded::new(&picture, Thumbnail::SIDE).map(Arc::new);
            let decoded = self.loader.open(&record).and_then(|picture| picture.map(decode).transpose());
            Ok::<_, Error>(self.or_leave_out(id, decoded)?.flatten())
        })
    }

    /// Reads a picture again, at its full size. `None` if that leaves it out.
    pub fn samples(&self, id: Id, summary: &Summary) -> Result<Option<Samples>> {
        let record = self.record(id)?;
        let _lease = lease_file(record.file.map_or(0, |file| file.bytes));
        let samples = self.loader.open(&record).and_then(|picture| {
            let picture = picture.ok_or_else(|| invalid!(Stale: "its picture is gone"))?;
            require!(Some(picture.digest()) == summary.digest, Stale: "it changed during the run");
            Samples::new(&picture, summary.contents.coding)
        });
        self.or_leave_out(id, samples)
    }

    pub fn descent(&self, both: [(Id, &Summary); 2]) -> Result<Descent> {
        let [own, other] = both.map(|(id, summary)| self.samples(id, summary));
        Ok(own?.zip(other?).map_or(Descent::Neither, |(own, other)| resave::descent([&own, &other])))
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn stands(&self, id: Id) -> bool {
        self.standing[id as usize].load(Ordering::Relaxed)
    }

    pub fn row(&self, id: Id) -> Row {
        self.rows[id as usize].0
    }

    pub fn pixels(&self, id: Id) -> usize {
        self.rows[id as usize].1 as usize
    }

    pub fn record(&self, id: Id) -> Result<Record> {
        self.collection.record(self.row(id))
    }
}
