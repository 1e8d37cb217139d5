//! Recognises, by their content and without decoding, files that were only touched or moved.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::path::{Component, Path, PathBuf};

use super::diff::{Place, Unseen};
use super::missing::MissingFiles;
use super::reading::digest;
use super::run::Run;
use super::stranded::stranded;
use super::walk::{Found, Listing};
use crate::database::{Draft, Snapshot};
use crate::describe::workers;
use crate::error::Result;
use crate::model::Phase;
use crate::model::{FileStamp, Key, Prefix};
use crate::paths::Spellings;
use crate::paths::as_path;

/// A record whose file may be somewhere else now.
struct Source {
    key: Key,
    stamp: FileStamp,
    trace: Trace,
}

enum Trace {
    /// The file is missing. Any file under `reach` may be it, since what is left shows that its drive
    /// is there: the empty path if other recorded files are still in place, or else the place walked.
    Missing { device: u64, reach: Option<PathBuf> },
    /// Another known file has taken its path, as when a series is renumbered, or its name has
    /// changed only in case.
    Displaced,
}

impl Source {
    /// Whether a file with the same content is this one, and not a backup of a drive that is away.
    fn could_be(&self, file: &Found) -> bool {
        let Trace::Missing { device, reach } = &self.trace else { return true };
        let same_file =
            file.stamp.inode != 0 && (file.stamp.inode, file.stamp.device) == (self.stamp.inode, *device);
        let in_reach = reach.as_ref().is_some_and(|reach| as_path(&file.key).starts_with(reach));
        same_file || *device == self.stamp.device && in_reach
    }
}

/// Whether a recorded file under this folder is still in place. A swapped card has the same device
/// number and the same folders as the last one, so nothing less shows that the drive is the same.
fn has_unchanged_file(snapshot: &Snapshot, folder: &Path) -> Result<bool> {
    for record in snapshot.list(Some(&Prefix::path(folder)?)) {
        let record = record?;
        let now = FileStamp::at(as_path(&record.key)).ok();
        if record.file.zip(now).is_some_and(|(then, now)| then.seems_unchanged(&now)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The files' records that lie outside a listing's places, if their size is among `sizes`.
pub(super) fn records_elsewhere(
    snapshot: &Snapshot,
    listing: &Listing,
    sizes: &HashSet<u64>,
) -> Result<Vec<Unseen>> {
    let mut records = Vec::new();
    if sizes.is_empty() {
        return Ok(records);
    }
    // Where every path starts alike, imported keys need not be read.
    let paths = cfg!(unix).then(|| Prefix::bytes(Path::new(&Component::RootDir))).transpose()?;
    for record in snapshot.list(paths.as_ref()) {
        let record = record?;
        if let Some(stamp) = record.file.filter(|stamp| sizes.contains(&stamp.bytes))
            && !listing.covers(as_path(&record.key))
        {
            records.push(Unseen { key: record.key, stamp });
        }
    }
    Ok(records)
}

impl Run<'_> {
    /// Updates the records of the `changed` files whose content is known, and returns the others.
    /// The records that moved are taken out of `places`.
    pub fn recognise(
        &mut self,
        changed: Vec<Found>,
        places: &mut [Place],
        elsewhere: &[Unseen],
    ) -> Result<Vec<Found>> {
        let sizes: HashSet<_> = changed.iter().map(|file| file.stamp.bytes).collect();
        let unseen = places
            .iter()
            .flat_map(|place| place.unseen.iter().map(|record| (record, Some(as_path(&place.path)))));
        let (snapshot, mut missing_files, mut reaches) =
            (self.database.snapshot(), MissingFiles::default(), HashMap::new());
        let (mut sources, mut spellings) = (Vec::new(), Spellings::default());
        for (Unseen { key, stamp }, place) in unseen.chain(elsewhere.iter().map(|record| (record, None))) {
            if !sizes.contains(&stamp.bytes) {
                continue;
            }
            if spellings.respelt(as_path(key)).is_some() {
                sources.push(Source { key: key.clone(), stamp: *stamp, trace: Trace::Displaced });
                continue;
            }
            let Some(missing) = missing_files.of(as_path(key)) else { continue };
            let Some(around) = place.or(as_path(key).parent()) else { continue };
            let reach = match reaches.entry((around, place.is_some())) {
                Entry::Occupied(known) => known.into_mut(),
                // A place that is no folder was named by an event, so its drive was there just now.
                Entry::Vacant(new)
                    if (place.is_some() && !around.is_dir()) || has_unchanged_file(&snapshot, around)? =>
                {
                    new.insert(Some(PathBuf::new()))
                }
                Entry::Vacant(new) => new.insert(place.map(Path::to_owned)),
            };
            let trace = Trace::Missing { device: missing.device, reach: reach.clone() };
            sources.push(Source { key: key.clone(), stamp: *stamp, trace });
        }
        let known: Vec<_> = sources
            .iter()
            .map(|source| source.stamp)
            .chain(changed.iter().filter_map(|file| file.recorded))
            .collect();
        let known_sizes: HashSet<_> = known.iter().map(|stamp| stamp.bytes).collect();
        let (suspects, mut unknown): (Vec<_>, Vec<_>) =
            changed.into_iter().partition(|file| known_sizes.contains(&file.stamp.bytes));

        let digests: HashSet<_> = known.iter().map(|stamp| stamp.digest).collect();
        let (mut arrivals, others): (Vec<_>, Vec<_>) =
            self.digest(&suspects)?.into_iter().partition(|file| digests.contains(&file.stamp.digest));
        unknown.extend(others);
        arrivals.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        sources.extend(arrivals.iter().filter_map(|file| {
            Some(Source { key: file.key.clone(), stamp: file.recorded?, trace: Trace::Displaced })
        }));

        // Among equal files, each is best paired with its own inode, and failing that its own name.
        let mut pairs = Pairs { sources, arrivals, moves: Vec::new() };
        pairs.pair_by(|_, stamp| stamp.inode);
        pairs.pair_by(|key, _| as_path(key).file_name().map(ToOwned::to_owned));
        pairs.pair_by(|_, _| ());
        let left: HashSet<_> = pairs.moves.iter().map(|(from, _)| from.clone()).collect();
        places.iter_mut().for_each(|place| place.unseen.retain(|record| !left.contains(&record.key)));
        stranded(pairs.doubtful()).into_iter().try_for_each(|problem| self.reporter.problem(problem))?;
        unknown.extend(pairs.arrivals);
        unknown.extend(self.relocate(pairs.moves)?);
        self.respell(places, &mut spellings)?;
        unknown.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        Ok(unknown)
    }

    /// Leaves one record, under the listed name, of each file that is recorded in another case too.
    /// Two whose values or attributes differ both stay, since those cannot be made again.
    fn respell(&mut self, places: &mut [Place], spellings: &mut Spellings) -> Result<()> {
        for place in places {
            for record in std::mem::take(&mut place.unseen) {
                let listed = spellings.respelt(as_path(&record.key)).filter(|listed| listed.is_file());
                let Some(listed) = listed.map(Key::from) else {
                    place.unseen.push(record);
                    continue;
                };
                let merged = self.database.edit(move |draft: &mut Draft| {
                    let Some(mut entry) = draft.get(record.key.as_bytes())? else { return Ok(false) };
                    let known = draft.get(listed.as_bytes())?;
                    let merges = known.is_some();
                    if let Some(known) = known {
                        if known.record.clash(&entry.record).is_some() {
                            return Ok(false);
                        }
                        entry = known.succeeding(&entry);
                    }
                    entry.record.key = listed.clone();
                    draft.put_moved(vec![(record.key.clone(), entry)]);
                    Ok(merges)
                })?;
                self.uncommitted.removed += usize::from(merged);
            }
        }
        Ok(())
    }

    /// Restamps the files that still hold what their records describe, and returns the others with
    /// their digests. One that cannot be read gets none, and is reported when it is decoded.
    fn digest(&mut self, files: &[Found]) -> Result<Vec<Found>> {
        let (mut others, mut done) = (Vec::new(), 0);
        let threads = self.reporter.options.thread_count();
        workers::each(
            files,
            threads,
            |file| digest(as_path(&file.key)).ok(),
            |result| {
                if let Some((position, digest)) = result {
                    let mut file = files[position].clone();
                    file.stamp.digest = digest.unwrap_or_default();
                    match file.recorded {
                        Some(recorded)
                            if Some(recorded.digest) == digest
                                && recorded.device == file.stamp.device
                                && recorded.is_renumbered(&file.stamp) =>
                        {
                            // The next mount would undo a new stamp.
                            self.uncommitted.unchanged += 1;
                        }
                        Some(recorded) if Some(recorded.digest) == digest => {
                            self.restamp(&file.key, file.stamp)?
                        }
                        _ => others.push(file),
                    }
                    done += 1;
                }
                self.advance(Phase::Reading.at(done, files.len()))
            },
        )?;
        Ok(others)
    }

    /// Moves records, values and all. It returns the files whose source has been removed meanwhile.
    fn relocate(&mut self, mut moves: Vec<(Key, Found)>) -> Result<Vec<Found>> {
        // A move onto a path that another move leaves must be in the same commit as that one.
        let taken: HashSet<_> = moves.iter().map(|(_, to)| to.key.clone()).collect();
        let is_chained = |(from, to): &(Key, Found)| to.recorded.is_some() || taken.contains(from);
        moves.sort_by_key(|step| !is_chained(step));
        let mut orphans = Vec::new();
        for batch in moves.chunks(self.database.batch_len().max(moves.partition_point(is_chained))) {
            let steps = batch.to_vec();
            let left_over = self.database.edit(move |draft: &mut Draft| move_records(draft, &steps))?;
            self.uncommitted.moved += batch.len() - left_over.len();
            orphans.extend(left_over);
            self.commit()?;
        }
        Ok(orphans)
    }
}

/// Returns the files whose source is no longer the record of their content.
fn move_records(draft: &mut Draft, moves: &[(Key, Found)]) -> Result<Vec<Found>> {
    let (mut entries, mut orphans) = (Vec::new(), Vec::new());
    for (from, to) in moves {
        let entry = draft.get(from.as_bytes())?;
        match entry.filter(|entry| entry.record.file.is_some_and(|file| file.digest == to.stamp.digest)) {
            Some(entry) => entries.push((entry, to)),
            None => orphans.push(to.clone()),
        }
    }
    let left: HashSet<_> = entries.iter().map(|(entry, _)| entry.record.key.clone()).collect();
    let mut moved = Vec::with_capacity(entries.len());
    for (mut entry, to) in entries {
        if let Some(old) = draft.get(to.key.as_bytes())?.filter(|_| !left.contains(&to.key)) {
            entry = entry.succeeding(&old);
        }
        entry.record.file = Some(to.stamp);
        moved.push((std::mem::replace(&mut entry.record.key, to.key.clone()), entry));
    }
    draft.put_moved(moved);
    Ok(orphans)
}

/// The sources and arrivals that are still single, and the moves found so far.
struct Pairs {
    sources: Vec<Source>,
    arrivals: Vec<Found>,
    moves: Vec<(Key, Found)>,
}

impl Pairs {
    /// The old and new paths of the files that would be moves, if their old drive were known to be there.
    fn doubtful(&self) -> impl Iterator<Item = (&Path, &Path)> {
        let missing = self.sources.iter().filter(|source| matches!(source.trace, Trace::Missing { .. }));
        let mut old: HashMap<_, Vec<_>> = HashMap::new();
        for source in missing.rev() {
            let path = as_path(&source.key);
            old.entry((source.stamp.digest, path.file_name())).or_default().push(path);
        }
        self.arrivals.iter().filter_map(move |file| {
            let new = as_path(&file.key);
            Some((old.get_mut(&(file.stamp.digest, new.file_name()))?.pop()?, new))
        })
    }

    /// Pairs those with the same content and the same `mark`.
    fn pair_by<M: Hash + Eq>(&mut self, mark: impl Fn(&Key, &FileStamp) -> M) {
        let mut groups: HashMap<_, Vec<Source>> = HashMap::new();
        for source in self.sources.drain(..) {
            groups.entry((source.stamp.digest, mark(&source.key, &source.stamp))).or_default().push(source);
        }
        for file in std::mem::take(&mut self.arrivals) {
            let source =
                groups.get_mut(&(file.stamp.digest, mark(&file.key, &file.stamp))).and_then(|group| {
                    let position = group.iter().rposition(|source| source.could_be(&file))?;
                    Some(group.swap_remove(position))
                });
            match source {
                Some(source) => self.moves.push((source.key, file)),
                None => self.arrivals.push(file),
            }
        }
        self.sources = groups.into_values().flatten().collect();
        self.sources.sort_unstable_by(|a, b| a.key.cmp(&b.key));
    }
}
