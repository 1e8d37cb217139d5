//! The journal of an import without keys: the numbers that its rows get.
//!
//! Such rows cannot be told from a second helping of the same array, so only this shows that the
//! import was cut short. It stays until its writer closes, since whoever is killed before that has
//! not seen the import succeed, and will run it again.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use parking_lot::Mutex;
use roaring::RoaringTreemap;

use super::{Disk, codec};
use crate::error::{Error, Result};

/// A writer's account of the journals in its folder.
#[derive(Debug, Default)]
pub(crate) struct Journals(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    /// Those of the imports that are running, with their numbers.
    running: Vec<(PathBuf, RoaringTreemap)>,
    /// That of the last import to succeed.
    finished: Option<PathBuf>,
    /// The highest number in a journal's name. A name stands for its import, so none is used twice.
    last: u64,
}

/// The journal of a running import. No other import gets its numbers while it lives.
pub(crate) struct Journal<'a> {
    journals: &'a Journals,
    path: PathBuf,
    /// One for each row, in order.
    pub numbers: RoaringTreemap,
    /// How many rows, from the first, an earlier run has committed.
    pub resumed: usize,
}

impl Journals {
    /// Numbers `rows` rows, going on from an import that was cut short if these are its rows.
    ///
    /// `used` gives the numbers that are keys. `committed` counts the first rows that are stored under
    /// some numbers. Both run under a lock, so neither may hand work to a pool of threads.
    pub fn begin(
        &self,
        disk: &Disk,
        rows: usize,
        used: impl FnOnce() -> Result<RoaringTreemap>,
        committed: impl Fn(&RoaringTreemap) -> Result<usize>,
    ) -> Result<Journal<'_>> {
        let mut state = self.0.lock();
        state.finished.take().inspect(|path| disk.remove(path));
        let (mut used, mut found) = (used()?, (0, RoaringTreemap::new(), None));
        for (number, path) in disk.folder.journals()? {
            state.last = state.last.max(number);
            if state.running.iter().any(|(running, _)| *running == path) {
                continue;
            }
            match decode(&fs::read(&path).map_err(Error::at(&path))?) {
                Some(numbers) if numbers.min().is_some_and(|first| used.contains(first)) => {
                    let done = if numbers.len() == rows as u64 { committed(&numbers)? } else { 0 };
                    if done > found.0 {
                        found = (done, numbers.iter().take(done).collect(), Some(path));
                    }
                }
                // Its import committed nothing, or its rows have been removed.
                _ => disk.remove(&path),
            }
        }
        state.running.iter().for_each(|(_, numbers)| used |= numbers);
        let (resumed, mut numbers, earlier) = found;
        let free = (numbers.max().map_or(0, |last| last + 1)..).filter(|&number| !used.contains(number));
        numbers.append(free.take(rows - resumed)).expect("the numbers ascend");

        // Its name becomes durable with the first commit's, which is when it starts to matter.
        state.last += 1;
        let path = disk.folder.journal(state.last);
        let mut file = disk.create(&path)?;
        file.write_all(&encode(&numbers)).and_then(|()| file.sync()).map_err(Error::at(&path))?;
        if let Some(earlier) = earlier {
            disk.sync(disk.folder.path())?;
            disk.remove(&earlier);
        }
        state.running.push((path.clone(), numbers.clone()));
        Ok(Journal { journals: self, path, numbers, resumed })
    }

    /// Deletes the journal that outlived its import.
    pub fn close(&self, disk: &Disk) {
        self.0.lock().finished.take().inspect(|path| disk.remove(path));
    }
}

impl Journal<'_> {
    /// Notes that every row is committed.
    pub fn finish(self, disk: &Disk) {
        let earlier = self.journals.0.lock().finished.replace(self.path.clone());
        earlier.inspect(|path| disk.remove(path));
    }
}

impl Drop for Journal<'_> {
    fn drop(&mut self) {
        self.journals.0.lock().running.retain(|(path, _)| *path != self.path);
    }
}

fn encode(numbers: &RoaringTreemap) -> Vec<u8> {
    let mut bytes = Vec::new();
    numbers.serialize_into(&mut bytes).expect("writing to memory cannot fail");
    codec::seal(bytes)
}

fn decode(bytes: &[u8]) -> Option<RoaringTreemap> {
    RoaringTreemap::deserialize_from(codec::unseal(bytes).ok()?).ok()
}
