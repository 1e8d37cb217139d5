//! Carrying out a plan and undoing it: the order of the steps, and what they do to the records.
//!
//! Each batch is checked, logged, moved and committed, in that order. So a kill leaves at most one
//! batch in doubt, and the next run settles it from what it finds on the disk.

use std::collections::HashMap;
use std::fs::File;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use itertools::Itertools;
use rayon::prelude::*;

use super::{Database, Draft};
use crate::copies::clean::check::{Checker, Spare, ensure};
use crate::copies::clean::destination::{Destination, Restorer, send};
use crate::copies::clean::disk::is_absent;
use crate::copies::clean::indexed::check_destination;
use crate::copies::clean::journal::{Frame, Log, Move, Run, read_runs, write_runs};
use crate::copies::clean::plan::PlannedFile;
use crate::copies::clean::{CleanOptions, CleanOutcome, CleanPlan, CleanReport, CleanedFile, Verdict};
use crate::copies::distinct::{Distinct, Pair, pair};
use crate::error::Result;
use crate::model::{Entry, Key, Record};
use crate::model::{Phase, proceed};
use crate::store::Duty;
use crate::store::encode_fields;

/// The files that share one sync of the log and one commit.
const BATCH_FILES: usize = 256;

impl Database {
    /// Moves a plan's copies to the trash or under a folder, removes their records, and remembers the
    /// pairs that it says are not copies.
    ///
    /// Each copy and its keeper are read first, on every thread of the current rayon pool. A file that
    /// fails a check stays, and the report says why. Nothing is deleted or overwritten.
    ///
    /// It commits as it goes, other threads' changes too, and is safe to kill. The next call carries
    /// on a run that did not end, and [`Database::undo_clean`] reverses both parts. It waits for another
    /// that is running as for a turn.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid), before any change, if the folder is indexed. [`Error::Interrupted`](crate::Error::Interrupted),
    /// [`Error::Damaged`](crate::Error::Damaged), and [`Error::Io`](crate::Error::Io) if the database's folder cannot be written.
    pub fn clean(&self, plan: &CleanPlan, options: &CleanOptions) -> Result<CleanReport> {
        let _alone = self.shared.disk.lock(Duty::Clean, Instant::now(), &|| options.callbacks.proceed())?;
        let folder = options.to.as_ref().map(|to| check_destination(to, &self.snapshot().view, self.path()));
        let destination = Destination::new(folder.transpose()?);
        let mut distinct = Distinct::read(self.path())?;
        let mut log = if options.dry_run { None } else { Some(self.open_log()?) };

        let (pairs, refused) = new_pairs(plan, &distinct);
        distinct.extend(&pairs);
        if let Some(log) = log.as_mut().filter(|_| !pairs.is_empty()) {
            log.append(Frame::Pairs(pairs.clone()))?;
            distinct.write(self.path())?;
        }

        let groups = plan.groups.iter().enumerate();
        let copies = groups.flat_map(|(at, group)| group.copies.iter().map(move |copy| (at, copy)));
        let copies = copies.unique_by(|(_, copy)| &copy.key).collect_vec();
        let mut cleaning = Cleaning {
            database: self,
            plan,
            checker: Checker::new(plan, &distinct),
            destination,
            log,
            promised: HashMap::new(),
        };
        let (mut files, reached) = (Vec::new(), AtomicUsize::new(0));
        let advance = || {
            options.callbacks.tell(Phase::Cleaning.at(reached.fetch_add(1, Ordering::Relaxed), copies.len()))
        };
        for batch in copies.chunks(BATCH_FILES) {
            files.extend(cleaning.batch(batch, &advance)?);
        }
        cleaning.log.map_or(Ok(()), Log::finish)?;
        let files = files.into_iter().chain(refused).unique_by(|file| file.key.clone()).collect();
        Ok(CleanReport { files, not_copies: pairs.len() })
    }

    /// Reverses the last [`Database::clean`] that did anything: puts back its files and their records,
    /// takes back the values that keepers got, and forgets its pairs. It commits, and is safe to kill.
    ///
    /// A file whose place is taken stays where it is, and the next call tries it again. On macOS the
    /// trash cannot be read, so this restores the records of files that were put back by hand.
    ///
    /// # Errors
    /// [`Error::Damaged`](crate::Error::Damaged), and [`Error::Io`](crate::Error::Io) if the database's folder cannot be written.
    pub fn undo_clean(&self) -> Result<CleanReport> {
        self.undo_clean_until(|| false)
    }

    /// As [`Database::undo_clean`], but gives up between two commits once `stop` returns true.
    ///
    /// # Errors
    /// As [`Database::undo_clean`], and [`Error::Interrupted`](crate::Error::Interrupted).
    pub fn undo_clean_until(&self, stop: impl Fn() -> bool) -> Result<CleanReport> {
        let _alone = self.shared.disk.lock(Duty::Clean, Instant::now(), &|| proceed(&stop))?;
        self.open_log()?.finish()?;
        let mut runs = read_runs(self.path())?;
        let Some(Run { moves, pairs }) = runs.pop() else { return Ok(CleanReport::default()) };
        if !pairs.is_empty() {
            let mut distinct = Distinct::read(self.path())?;
            distinct.forget(&pairs);
            distinct.write(self.path())?;
        }
        let (restorer, mut files, mut left) = (Restorer::default(), Vec::new(), Run::default());
        for batch in moves.chunks(BATCH_FILES) {
            proceed(&stop)?;
            batch.iter().try_for_each(|step| step.entry().map(drop))?;
            for (step, verdict) in batch.iter().zip(restorer.put_back(batch)) {
                files.push(match verdict {
                    Ok(()) => {
                        let own = step.clone();
                        self.edit(move |draft: &mut Draft| restore_record(draft, &own))?;
                        CleanedFile::new(step.key(), CleanOutcome::Restored, step.checked.bytes)
                    }
                    Err(why) => {
                        left.moves.push(step.clone());
                        CleanedFile::stayed(step.key(), why)
                    }
                });
            }
            self.commit()?;
        }
        runs.extend((!left.moves.is_empty()).then_some(left));
        write_runs(self.path(), &runs)?;
        Ok(CleanReport { files, not_copies: pairs.len() })
    }

    /// Opens the log, and settles the batch that a kill left in doubt.
    fn open_log(&self) -> Result<Log> {
        self.shared.disk.check()?;
        let mut log = Log::open(self.path())?;
        if !log.pending.is_empty() {
            let moved = log.pending.iter().map(Move::recover).collect();
            self.conclude(&mut log, moved)?;
        }
        Ok(log)
    }

    /// Commits the records of the pending moves that were made, and says which those are in the end.
    fn conclude(&self, log: &mut Log, mut moved: Vec<bool>) -> Result<Vec<bool>> {
        let restorer = Restorer::default();
        for (step, moved) in log.pending.iter().zip(&mut moved).filter(|(_, moved)| **moved) {
            // A share that is mounted twice shows one file as two, until one of them is moved.
            let is_stranded = File::open(Key::from(step.keeper.as_slice()).to_path()).is_err();
            *moved = !(is_stranded && restorer.put_back(std::slice::from_ref(step)) == [Ok(())]);
        }
        let made = log.pending.iter().zip(&moved).filter(|(_, moved)| **moved).map(|(step, _)| step.clone());
        for step in made {
            self.edit(move |draft: &mut Draft| remove_record(draft, &step))?;
        }
        self.commit()?;
        log.append(Frame::Outcome(moved.clone()))?;
        Ok(moved)
    }
}

/// One call of [`Database::clean`].
struct Cleaning<'a> {
    database: &'a Database,
    plan: &'a CleanPlan,
    checker: Checker<'a>,
    destination: Destination,
    /// `None` in a dry run.
    log: Option<Log>,
    /// Each keeper's record as it will be, with what it inherits.
    promised: HashMap<Key, Record>,
}

impl Cleaning<'_> {
    /// Each copy comes with the position of its group.
    fn batch(
        &mut self,
        copies: &[(usize, &PlannedFile)],
        advance: &(impl Fn() -> Result<()> + Sync),
    ) -> Result<Vec<CleanedFile>> {
        let Cleaning { database, plan, checker, .. } = &*self;
        // Read here, as whoever holds the draft may be waiting for the pool's threads.
        let entries: Vec<_> =
            database.peek(|draft| copies.iter().map(|(_, copy)| draft.get(copy.key.as_bytes())).collect())?;
        let check = |(&(group, copy), entry): (&(usize, &PlannedFile), Option<Entry>)| {
            advance()?;
            Ok(match entry.filter(|entry| entry.record.file.is_some()) {
                Some(entry) => Some(checker.check(group, copy).map(|spare| (spare, entry))),
                None if copy.digest.is_some() && is_absent(&copy.key.to_path()) => None,
                None => {
                    Some(Err("the database has no such file; use the one that the plan was made from".into()))
                }
            })
        };
        let (plan, checked) = (*plan, copies.par_iter().zip(entries).map(check).collect::<Result<Vec<_>>>()?);

        let (mut files, mut moves, mut spares) = (Vec::new(), Vec::new(), Vec::new());
        for (&(group, copy), checked) in copies.iter().zip(checked) {
            let (key, keeper) = (copy.key.clone(), &plan.groups[group].keeper.key);
            let Some(checked) = checked else {
                files.push(CleanedFile::new(key, CleanOutcome::Gone, 0));
                continue;
            };
            let kept = self.database.peek(|draft| draft.get(keeper.as_bytes()))?.map(|entry| entry.record);
            match checked.and_then(|(spare, entry)| Ok((self.prepare(&spare, entry, keeper, kept)?, spare))) {
                Ok((step, spare)) => {
                    let file = CleanedFile::new(key, CleanOutcome::WouldMove, step.checked.bytes);
                    spares.push((files.len(), spare));
                    files.push(CleanedFile { to: step.to.clone().map(Key::from), ..file });
                    moves.push(step);
                }
                Err(why) => files.push(CleanedFile::stayed(key, why)),
            }
        }

        let Some(log) = self.log.as_mut().filter(|_| !moves.is_empty()) else { return Ok(files) };
        log.append(Frame::Intent(moves))?;
        let verdicts = send(&log.pending, |position| spares[position].1.confirm());
        let moved = self.database.conclude(log, verdicts.iter().map(Result::is_ok).collect())?;
        for (((position, _), verdict), moved) in spares.iter().zip(verdicts).zip(moved) {
            let file = &mut files[*position];
            match verdict.and(ensure(moved, || "it was put back, as its keeper went with it".into())) {
                Ok(()) => file.outcome = CleanOutcome::Moved,
                Err(why) => *file = CleanedFile::stayed(file.key.clone(), why),
            }
        }
        Ok(files)
    }

    /// The move of a spare file, unless its value or attributes would be lost or it has nowhere to go.
    fn prepare(&mut self, spare: &Spare, entry: Entry, keeper: &Key, kept: Option<Record>) -> Verdict<Move> {
        let Entry { record, descriptor } = entry;
        let target = self.destination.target(&record.key.to_path())?;
        let mut inherited = Record::default();
        if record.is_annotated() {
            let mut kept =
                kept.ok_or("it has a value or attributes, and its keeper has no record to take them")?;
            let promised = self.promised.entry(keeper.clone()).or_insert_with(|| kept.clone());
            promised
                .clash(&record)
                .map_or(Ok(()), |what| Err(format!("its {what} differs from its keeper's")))?;
            promised.inherit(&record);
            inherited = kept.inherit(&record);
        }
        let fields = |record: &Record| {
            let mut fields = Vec::new();
            encode_fields(&mut fields, record);
            fields
        };
        Ok(Move {
            key: record.key.as_bytes().to_vec(),
            to: target.map(|target| Key::from(target).as_bytes().to_vec()),
            checked: spare.stamp(),
            keeper: keeper.as_bytes().to_vec(),
            records: [&record, &inherited].map(fields),
            descriptor,
        })
    }
}

/// The plan's pairs that are not remembered yet, and the files whose pair cannot be.
fn new_pairs(plan: &CleanPlan, distinct: &Distinct) -> (Vec<Pair>, Vec<CleanedFile>) {
    let (mut pairs, mut refused) = (Vec::new(), Vec::new());
    for group in &plan.groups {
        for other in &group.not_copies {
            let cause = match group.keeper.digest.zip(other.digest) {
                Some((a, b)) if a != b => {
                    pairs.extend((!distinct.contains(a, b)).then_some(pair(a, b)));
                    continue;
                }
                Some(_) => "they have equal bytes",
                None => "the plan lacks a digest",
            };
            let why = format!("it cannot be remembered as not a copy of {}: {cause}", group.keeper.key);
            refused.push(CleanedFile::stayed(other.key.clone(), why));
        }
    }
    (pairs.into_iter().unique().collect(), refused)
}

/// Passes on the value and attributes, and removes the record. Doing so twice is harmless.
fn remove_record(draft: &mut Draft, step: &Move) -> Result<()> {
    let Some(Entry { record, .. }) = draft.get(&step.key)? else { return Ok(()) };
    if record.is_annotated() {
        // If something has been set since the check, the record stays to hold it.
        let keeper = draft.get(&step.keeper)?.filter(|keeper| keeper.record.clash(&record).is_none());
        let Some(mut keeper) = keeper else { return Ok(()) };
        if keeper.record.inherit(&record).is_annotated() {
            draft.put(keeper);
        }
    }
    draft.delete(step.key());
    Ok(())
}

/// The reverse of [`remove_record`]. What has been set since then stays.
fn restore_record(draft: &mut Draft, step: &Move) -> Result<()> {
    let (Entry { mut record, descriptor }, inherited) = step.entry()?;
    if let Some(mut now) = draft.get(&step.key)? {
        now.record.inherit(&record);
        (record.value, record.attributes) = (now.record.value, now.record.attributes);
    }
    let keeper =
        draft.get(&step.keeper)?.filter(|_| inherited.is_annotated() && inherited.clash(&record).is_none());
    draft.put_all([Entry { record, descriptor: descriptor.fitted(draft.base.schema()) }.into()])?;
    if let Some(mut keeper) = keeper {
        keeper.record.disinherit(&inherited);
        draft.put(keeper);
    }
    Ok(())
}
