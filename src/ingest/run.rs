//! The state of one `add` or `watch`: what it stores, what it counts, and when it commits.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::time::{Duration, Instant};

use super::AddOptions;
use super::reading::{Outcome, Reading};
use super::reporter::Reporter;
use crate::database::{COMMIT_EVERY, Database, Draft};
use crate::describe::workers;
use crate::error::{Error, Result};
use crate::model::{Entry, Event, Failure, FileStamp, Key, Phase, Problem, Record, Tally};
use crate::paths::as_path;

/// How long a run that has been told to stop waits for a turn to commit what it has read.
const LAST_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Run<'a> {
    pub database: &'a Database,
    pub reporter: Reporter<'a>,
    pub uncommitted: Tally,
    /// Under `watch`, the files that failed while they may still have been being written.
    pub unfinished: Option<Vec<Key>>,
    pub total: Tally,
    committed_at: Instant,
    unsupported: BTreeMap<String, usize>,
    pub failed_before: usize,
    /// The files that failed under another release. Another failure of theirs is no news.
    pub second_chances: HashSet<Key>,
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

    pub fn set_failure(&self, key: Key, failure: Option<Failure>) -> Result<()> {
        self.database.edit(move |draft: &mut Draft| {
            draft.set_failure(key.clone(), failure.clone());
            Ok(())
        })
    }

    pub fn count_unsupported(&mut self, format: String) {
        *self.unsupported.entry(format).or_default() += 1;
    }

    /// When pruning, drops the record of a file that is no longer a readable picture. A value, attributes
    /// and external features cannot be made again, so a record that has any waits for the file to be mended.
    pub fn prune_corrupt(&mut self, key: &Key) -> Result<()> {
        let key = key.clone();
        let removed = self.prunes()
            && self.database.edit(move |draft: &mut Draft| {
                let old = draft.get(key.as_bytes())?;
                let is_corrupt = old.is_some_and(|old| {
                    let is_computed =
                        old.descriptor.features().all(|(name, _)| draft.base.describer().computes(name));
                    is_computed && !old.record.is_annotated() && !is_current(&old.record)
                });
                if is_corrupt {
                    draft.delete(key.clone());
                }
                Ok(is_corrupt)
            })?;
        self.uncommitted.removed += usize::from(removed);
        Ok(())
    }

    /// Notes the new stamp of a file whose content is the same.
    pub fn restamp(&mut self, key: &Key, stamp: FileStamp) -> Result<()> {
        self.uncommitted.unchanged += 1;
        let key = key.clone();
        self.database.edit(move |draft: &mut Draft| {
            let is_same = |entry: &Entry| entry.record.file.is_some_and(|file| file.digest == stamp.digest);
            if let Some(mut entry) = draft.get(key.as_bytes())?.filter(is_same) {
                entry.record.file = Some(stamp);
                draft.put(entry);
            }
            Ok(())
        })
    }

    /// Decodes files on every thread, and stores what comes of each.
    pub fn read(&mut self, keys: &[Key]) -> Result<()> {
        let _span = tracing::debug_span!("read", files = keys.len()).entered();
        let (database, options, mut done) = (self.database, self.reporter.options, 0);
        workers::each(
            keys,
            options.thread_count(),
            |key| database.describer().read_key(key.clone(), options),
            |result| {
                if let Some((_, reading)) = result {
                    self.store(reading)?;
                    done += 1;
                }
                self.advance(Phase::Reading.at(done, keys.len()))
            },
        )
    }

    pub fn store(&mut self, reading: Reading) -> Result<()> {
        let key = reading.key();
        key.check()?;
        let limit = if let Outcome::OverLimit(_, limit) = reading.outcome { Some(limit) } else { None };
        let cause = match reading.outcome {
            Outcome::Described { .. } => return self.put(reading),
            Outcome::Vanished => return Ok(()),
            Outcome::Unsupported(format) => {
                self.count_unsupported(format);
                return self.prune_corrupt(&key);
            }
            Outcome::Refused(cause) => cause,
            Outcome::Damaged(mut failure) | Outcome::OverLimit(mut failure, _) => {
                if let Some(unfinished) = self.unfinished.as_mut().filter(|_| failure.file.is_recent()) {
                    unfinished.push(key);
                    return Ok(());
                }
                self.prune_corrupt(&key)?;
                let cause = failure.problem.clone();
                failure.mark(limit);
                self.set_failure(key.clone(), Some(failure))?;
                if self.second_chances.remove(&key) {
                    self.failed_before += 1;
                    return Ok(());
                }
                cause
            }
        };
        self.uncommitted.failed += 1;
        self.reporter.problem(Problem::Unreadable { key, cause, over_limit: limit.is_some() })
    }

    fn put(&mut self, reading: Reading) -> Result<()> {
        let entry = reading.into_entry()?;
        self.uncommitted += self.database.edit(move |draft: &mut Draft| {
            // The schema may have been altered since the file was read.
            let entry = Entry {
                record: entry.record.clone(),
                descriptor: entry.descriptor.fitted(draft.base.schema()),
            };
            draft.upsert(&[entry.into()], false, |new, old| {
                // Another writer has read the file since.
                let is_outdated =
                    new.record.file != old.record.file && !is_current(&new.record) && is_current(&old.record);
                Ok(if is_outdated { old.clone() } else { new.clone().succeeding(old) })
            })
        })?;
        Ok(())
    }

    /// Reports progress, and commits if it is time to.
    pub fn advance(&mut self, progress: Event) -> Result<()> {
        if self.committed_at.elapsed() >= COMMIT_EVERY {
            self.commit()?;
        }
        self.reporter.pulse(progress)
    }

    /// Commits. A watch outlasts whoever keeps the turn, and a run that is told to stop waits only a moment.
    pub fn flush(&self) -> Result<()> {
        let start = Instant::now();
        let proceed =
            || if start.elapsed() < LAST_WAIT { Ok(()) } else { self.reporter.options.callbacks.proceed() };
        self.database.commit_unless(self.unfinished.is_some(), &proceed)
    }

    /// Commits, and tells of it if anything has changed.
    pub fn commit(&mut self) -> Result<()> {
        self.flush()?;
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
        if let Err(locked @ Error::Locked(_)) = outcome {
            return Err(locked);
        }
        match (outcome, self.flush()) {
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

/// Whether a record is of its file as that is now.
fn is_current(record: &Record) -> bool {
    record
        .file
        .zip(FileStamp::at(as_path(&record.key)).ok())
        .is_some_and(|(then, now)| then.is_unchanged(&now))
}
