//! The part of a run that decodes nothing: from a listing to the files that are left to read.

use std::collections::{BTreeMap, HashSet};

use super::diff::{Place, diff};
use super::missing::MissingFiles;
use super::moves::records_elsewhere;
use super::passed::not_pictures;
use super::reading::sniff;
use super::run::Run;
use super::walk::{Found, Listing, is_not_found};
use crate::describe::workers;
use crate::describe::{DEFAULT_MAX_MEGAPIXELS, Kind};
use crate::error::Result;
use crate::filter::Filter;
use crate::model::{Failure, FileStamp, Key, Phase};
use crate::paths::as_path;

/// How many files a worker looks into at a time.
const SNIFF_BATCH: usize = 64;

/// Where the records of moved files are looked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum MoveScope {
    /// In the listing's places.
    Listed,
    /// In the whole database, which takes one pass over its records.
    Everywhere,
}

impl Run<'_> {
    /// Does all that needs no decoding. Returns the files that do, and the places with unseen records.
    pub fn prepare(&mut self, mut listing: Listing, reach: MoveScope) -> Result<(Vec<Key>, Vec<Place>)> {
        // The diff reads a snapshot, which must have the caller's own earlier changes.
        self.flush()?;
        let snapshot = self.database.snapshot();
        let mut places = diff(&mut listing, &snapshot)?;
        let mut failures = self.standing_failures(snapshot.failures()?, &listing)?;
        let mut changed = Vec::new();
        for file in &listing.files {
            match (file.recorded, failures.remove(&file.key)) {
                (Some(recorded), _) if file.is_current && recorded.device == file.stamp.device => {
                    self.uncommitted.unchanged += 1;
                }
                (Some(recorded), _) if file.is_current => {
                    self.restamp(&file.key, FileStamp { digest: recorded.digest, ..file.stamp })?;
                    self.advance(Phase::Scanning.at(self.total.unchanged, None))?;
                }
                (_, Some(failure)) if !self.retries(&failure) && failure.is_of_this_release() => {
                    self.failed_before += 1;
                    self.prune_corrupt(&file.key)?;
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
        if let Some(problem) = not_pictures(&listing, &others).filter(|_| reach == MoveScope::Everywhere) {
            self.reporter.problem(problem)?;
        }
        let may_fill = snapshot.source().view.may_pass_over();
        if !may_fill {
            listing.files = Vec::new();
        }
        let far = changed.iter().filter(|_| reach == MoveScope::Everywhere);
        let sizes: HashSet<_> = far.map(|file| file.stamp.bytes).collect();
        let elsewhere = records_elsewhere(&snapshot, &listing, &sizes)?;
        let unknown = self.recognise(changed, &mut places, &elsewhere)?;
        let unknown: Vec<_> = unknown.into_iter().map(|file| file.key).collect();
        if may_fill && reach == MoveScope::Everywhere {
            self.fill(|key| listing.file(key).is_some() && unknown.binary_search(key).is_err())?;
        }
        Ok((unknown, places))
    }

    /// Completes those of the records that lack a feature or metadata, and that are `wanted`.
    fn fill(&mut self, wanted: impl Fn(&Key) -> bool) -> Result<()> {
        self.flush()?;
        let (options, mut keys) =
            (self.reporter.options, self.database.snapshot().incomplete(&Filter::all(), true)?);
        keys.retain(wanted);
        self.uncommitted.filled += self.database.fill(&keys, &options.callbacks, options.thread_count())?;
        Ok(())
    }

    /// Forgets the failures of files that have changed or gone, and returns those that still hold.
    fn standing_failures(
        &self,
        all: Vec<(Key, Failure)>,
        listing: &Listing,
    ) -> Result<BTreeMap<Key, Failure>> {
        let (mut standing, mut missing_files) = (BTreeMap::new(), MissingFiles::default());
        for (key, failure) in all.into_iter().filter(|(key, _)| listing.covers(as_path(key))) {
            let lapsed = match listing.file(&key) {
                Some(file) => !failure.file.seems_unchanged(&file.stamp),
                None => {
                    missing_files.of(as_path(&key)).is_some_and(|it| it.is_on_present_drive(&failure.file))
                }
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
        let limit = options.max_megapixels.unwrap_or(DEFAULT_MAX_MEGAPIXELS);
        options.retry || failure.limit().is_some_and(|old| old < limit)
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
                    Err(cause) if is_not_found(cause.kind()) => {}
                    Err(cause) => self.reporter.skipped(&file.key, cause)?,
                }
                if file.recorded.is_some() {
                    self.prune_corrupt(&file.key)?;
                }
                wanted[position] = false;
            }
            self.reporter.pulse(Phase::Scanning.at(self.uncommitted.unchanged + files.len(), None))
        })?;
        others.sort_unstable();
        Ok((
            files.into_iter().zip(wanted).filter_map(|(file, wanted)| wanted.then_some(file)).collect(),
            others,
        ))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::{AddOptions, Database, Picture};

    #[test]
    fn what_another_release_failed_on_is_tried_again_once() {
        let (folder, options) = (tempfile::tempdir().unwrap(), AddOptions::new());
        let db = Database::open(folder.path().join("db")).unwrap();
        let sound = Picture::from_pixels(1, 1, vec![9]).unwrap().thumbnail(1).unwrap();
        for (name, bytes) in [("sound.jpg", &sound[..]), ("bad.jpg", b"junk")] {
            let path = folder.path().join(name);
            fs::write(&path, bytes).unwrap();
            let failure = Failure { file: FileStamp::at(&path).unwrap(), problem: "old".into() };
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
