//! The steps of one `add` or `watch`, and the commits between them.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_128;

use super::absence::Absences;
use super::event::{Event, Problem, Reporter};
use super::moves::records_elsewhere;
use super::passed::not_pictures;
use super::paths::as_path;
use super::reading::{Outcome, Reading, sniff};
use super::survey::{Place, survey};
use super::walk::{Found, Listing, is_absence};
use super::{AddOptions, workers};
use crate::database::Database;
use crate::describe::{DEFAULT_MAX_MEGAPIXELS, Kind};
use crate::error::{Error, Result, require};
use crate::model::{Failure, FileStamp, Key, Tally};

/// The most work that a kill can cost.
const COMMIT_EVERY: Duration = Duration::from_secs(2);

/// How many files a worker looks into at a time.
const SNIFF_BATCH: usize = 64;

/// What a failure has in place of its file's digest. Another release may read the file, so tries again.
fn release_mark() -> [u8; 16] {
    xxh3_128(concat!("quipdb ", env!("CARGO_PKG_VERSION")).as_bytes()).to_le_bytes()
}

/// Where the records of moved files are looked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// In the listing's places.
    Listed,
    /// In the whole database, which takes one pass over its records.
    Everywhere,
}

pub(super) struct Run<'a> {
    pub database: &'a Database,
    pub reporter: Reporter<'a>,
    pub uncommitted: Tally,
    /// Under `watch`, the files that failed while they may still have been being written.
    pub unfinished: Option<Vec<Key>>,
    pub total: Tally,
    committed_at: Instant,
    unsupported: BTreeMap<String, usize>,
    failed_before: usize,
    /// The files that failed under another release. Another failure of theirs is no news.
    second_chances: HashSet<Key>,
}

impl<'a> Run<'a> {
    pub fn new(database: &'a Database, options: &'a AddOptions) -> Run<'a> {
        Run {
            database,
            reporter: Reporter::new(options),
            uncommitted: Tally::default(),
            unfinished: None,
            total: Tally::default(),
            committed_at: Instant::now(),
            unsupported: BTreeMap::new(),
            failed_before: 0,
            second_chances: HashSet::new(),
        }
    }

    pub fn prunes(&self) -> bool {
        self.reporter.options.prune || self.unfinished.is_some()
    }

    /// Does all that needs no decoding. Returns the files that do, and the places with unseen records.
    pub fn prepare(&mut self, mut listing: Listing, reach: Reach) -> Result<(Vec<Key>, Vec<Place>)> {
        // The survey reads a snapshot, which must have the caller's own earlier changes.
        self.database.commit()?;
        let snapshot = self.database.snapshot();
        let mut places = survey(&mut listing, &snapshot)?;
        let mut failures = self.standing_failures(snapshot.failures()?, &listing)?;
        let mut changed = Vec::new();
        for file in &listing.files {
            match (file.recorded, failures.remove(&file.key)) {
                (Some(recorded), _) if file.is_current && recorded.device == file.stamp.device => {
                    self.uncommitted.unchanged += 1;
                }
                (Some(recorded), _) if file.is_current => {
                    self.restamp(&file.key, FileStamp { digest: recorded.digest, ..file.stamp })?;
                    self.advance(Event::Scanning { files: self.total.unchanged })?;
                }
                (_, Some(failure)) if !self.retries(&failure) && failure.file.digest == release_mark() => {
                    self.failed_before += 1;
                    self.prune_spoilt(&file.key)?;
                }
                (_, failure) => {
                    if let Some(failure) = failure {
                        self.second_chances.extend((!self.retries(&failure)).then(|| file.key.clone()));
                        self.set_failure(file.key.clone(), None)?;
                    }
                    changed.push(file.clone());
                }
            }
        }
        let (changed, others) = self.pictures_among(changed)?;
        if let Some(problem) = not_pictures(&listing, &others).filter(|_| reach == Reach::Everywhere) {
            self.reporter.problem(problem)?;
        }
        listing.files = Vec::new();
        let far = changed.iter().filter(|_| reach == Reach::Everywhere);
        let sizes: HashSet<_> = far.map(|file| file.stamp.bytes).collect();
        let elsewhere = records_elsewhere(&snapshot, &listing, &sizes)?;
        let unknown = self.recognise(changed, &mut places, &elsewhere)?;
        if !unknown.is_empty() {
            self.check_features()?;
        }
        Ok((unknown.into_iter().map(|file| file.key).collect(), places))
    }

    fn check_features(&self) -> Result<()> {
        for name in self.database.schema().features().iter().map(|spec| spec.name()) {
            require!(
                self.database.describer().computes(name),
                "the database's feature {name} is external, so files cannot be added; import descriptors"
            );
        }
        Ok(())
    }

    /// Forgets the failures of files that have changed or gone, and returns those that still hold.
    fn standing_failures(
        &self,
        all: Vec<(Key, Failure)>,
        listing: &Listing,
    ) -> Result<BTreeMap<Key, Failure>> {
        let (mut standing, mut absences) = (BTreeMap::new(), Absences::default());
        for (key, failure) in all.into_iter().filter(|(key, _)| listing.covers(as_path(key))) {
            let lapsed = match listing.file(&key) {
                Some(file) => !failure.file.seems_unchanged(&file.stamp),
                None => absences.of(as_path(&key)).is_some_and(|it| it.is_on_present_drive(&failure.file)),
            };
            if lapsed {
                self.set_failure(key, None)?;
            } else {
                standing.insert(key, failure);
            }
        }
        Ok(standing)
    }

    fn retries(&self, failure: &Failure) -> bool {
        let options = self.reporter.options;
        let refused_at = failure.problem.strip_suffix(" megapixels").and_then(|rest| rest.rsplit(' ').next());
        let limit = options.max_megapixels.unwrap_or(DEFAULT_MAX_MEGAPIXELS);
        options.retry || refused_at.and_then(|old| old.parse().ok()).is_some_and(|old: u32| old < limit)
    }

    fn set_failure(&self, key: Key, failure: Option<Failure>) -> Result<()> {
        self.database.edit(|draft| {
            draft.set_failure(key, failure);
            Ok(())
        })
    }

    /// The files that are worth decoding, and the keys of those that are no pictures, each in key order.
    fn pictures_among(&mut self, files: Vec<Found>) -> Result<(Vec<Found>, Vec<Key>)> {
        let (mut wanted, mut others) = (vec![true; files.len()], Vec::new());
        let batches: Vec<_> = files.chunks(SNIFF_BATCH).collect();
        let kinds = |batch: &&[Found]| batch.iter().map(sniff).collect::<Vec<_>>();
        workers::each(&batches, self.reporter.options.thread_count(), kinds, |result| {
            let (batch, kinds) = result.unwrap_or_default();
            for (position, kind) in (batch * SNIFF_BATCH..).zip(kinds) {
                let file = &files[position];
                match kind {
                    Ok(Kind::Unsupported(format)) => self.count_unsupported(format.to_owned()),
                    Ok(Kind::Readable) => continue,
                    // It is expected to be a picture, so decoding gets to say what is wrong.
                    _ if file.named => continue,
                    Ok(Kind::Other) => others.push(file.key.clone()),
                    Err(_) if file.recorded.is_some() => continue,
                    Err(cause) if is_absence(cause.kind()) => {}
                    Err(cause) => self.reporter.skipped(&file.key, cause)?,
                }
                if file.recorded.is_some() {
                    self.prune_spoilt(&file.key)?;
                }
                wanted[position] = false;
            }
            self.reporter.pulse(Event::Scanning { files: self.uncommitted.unchanged + files.len() })
        })?;
        others.sort_unstable();
        Ok((
            files.into_iter().zip(wanted).filter_map(|(file, wanted)| wanted.then_some(file)).collect(),
            others,
        ))
    }

    fn count_unsupported(&mut self, format: String) {
        *self.unsupported.entry(format).or_default() += 1;
    }

    /// Notes the new stamp of a file whose content is the same.
    pub fn restamp(&mut self, key: &Key, stamp: FileStamp) -> Result<()> {
        self.uncommitted.unchanged += 1;
        self.database.edit(|draft| {
            if let Some(mut entry) = draft.get(key.as_bytes())? {
                entry.record.file = Some(stamp);
                draft.put(entry);
            }
            Ok(())
        })
    }

    /// Decodes files on every thread, and stores what comes of each.
    pub fn read(&mut self, keys: &[Key]) -> Result<()> {
        let _span = tracing::debug_span!("read", files = keys.len()).entered();
        let (describer, options, mut done) = (self.database.describer(), self.reporter.options, 0);
        workers::each(
            keys,
            options.thread_count(),
            |key| describer.read_key(key.clone(), options),
            |result| {
                if let Some((_, reading)) = result {
                    self.store(reading)?;
                    done += 1;
                }
                self.advance(Event::Reading { done, total: keys.len() })
            },
        )
    }

    pub fn store(&mut self, reading: Reading) -> Result<()> {
        let key = reading.key();
        key.check()?;
        let cause = match reading.outcome {
            Outcome::Described { .. } => return self.put(reading),
            Outcome::Vanished => return Ok(()),
            Outcome::Unsupported(format) => {
                self.count_unsupported(format);
                return self.prune_spoilt(&key);
            }
            Outcome::Refused(cause) => cause,
            Outcome::Damaged(mut failure) => {
                if let Some(unfinished) = self.unfinished.as_mut().filter(|_| failure.file.is_young()) {
                    unfinished.push(key);
                    return Ok(());
                }
                self.prune_spoilt(&key)?;
                let cause = failure.problem.clone();
                failure.file.digest = release_mark();
                self.set_failure(key.clone(), Some(failure))?;
                if self.second_chances.remove(&key) {
                    self.failed_before += 1;
                    return Ok(());
                }
                cause
            }
        };
        self.uncommitted.failed += 1;
        self.reporter.problem(Problem::Unreadable { key, cause })
    }

    fn put(&mut self, reading: Reading) -> Result<()> {
        let mut entry = reading.into_entry()?;
        entry.check(self.database.schema())?;
        self.database.edit(|draft| {
            let old = draft.get(entry.record.key.as_bytes())?;
            entry.record.value = old.as_ref().and_then(|old| old.record.value.clone());
            if self.uncommitted.count(old.as_ref(), &entry) {
                draft.put(entry);
            }
            Ok(())
        })
    }

    /// Reports progress, and commits if it is time to.
    pub fn advance(&mut self, progress: Event) -> Result<()> {
        if self.committed_at.elapsed() >= COMMIT_EVERY {
            self.commit()?;
        }
        self.reporter.pulse(progress)
    }

    /// Commits, and tells of it if anything has changed.
    pub fn commit(&mut self) -> Result<()> {
        self.database.commit()?;
        self.committed_at = Instant::now();
        let changed = Tally { unchanged: 0, ..self.uncommitted } != Tally::default();
        if changed { self.announce() } else { Ok(()) }
    }

    /// Tells of the counts since the last time, which have been committed.
    pub fn announce(&mut self) -> Result<()> {
        let tally = mem::take(&mut self.uncommitted);
        self.total += tally;
        self.reporter.tell(Event::Committed(tally))
    }

    /// Tells, in a line each, of the files that were only counted.
    pub fn summarise(&mut self) -> Result<()> {
        if !self.unsupported.is_empty() {
            self.reporter.problem(Problem::Unsupported(mem::take(&mut self.unsupported)))?;
        }
        match mem::take(&mut self.failed_before) {
            0 => Ok(()),
            count => self.reporter.problem(Problem::FailedBefore(count)),
        }
    }

    /// Commits what has been done, however the work ended, and returns the counts of the whole run.
    pub fn finish(&mut self, outcome: Result<()>) -> Result<Tally> {
        match (outcome, self.database.commit()) {
            (Ok(()) | Err(Error::Interrupted), Err(cause)) | (Err(cause), Err(_)) => Err(cause),
            (outcome, Ok(())) => {
                // It is too late to stop, so the observer's answers no longer matter.
                if self.uncommitted != Tally::default() {
                    _ = self.announce();
                }
                _ = self.summarise();
                outcome.map(|()| self.total)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::Picture;

    #[test]
    fn what_another_release_failed_on_is_tried_again_once() {
        let (folder, options) = (tempfile::tempdir().unwrap(), AddOptions::new());
        let db = Database::open(folder.path().join("db")).unwrap();
        let sound = Picture::from_pixels(1, 1, vec![9]).unwrap().thumbnail(1).unwrap();
        for (name, bytes) in [("sound.jpg", &sound[..]), ("bad.jpg", b"junk")] {
            let path = folder.path().join(name);
            fs::write(&path, bytes).unwrap();
            let failure = Failure { file: FileStamp::of(&path.metadata().unwrap()), problem: "old".into() };
            Run::new(&db, &options).set_failure(Key::of_file(path).unwrap(), Some(failure)).unwrap();
        }
        let tally = db.add([&folder], &options).unwrap();
        assert_eq!((tally.added, tally.failed), (1, 0));
        let (failures, mut snapshot) = (db.snapshot().failures().unwrap(), db.snapshot());
        assert!(failures.len() == 1 && failures[0].1.problem != "old");
        db.add([&folder], &options).unwrap();
        assert!(!snapshot.refresh().unwrap());
    }
}
