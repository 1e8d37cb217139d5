//! The journal of an import without keys: the numbers that its rows get.
//!
//! Such rows cannot be told from a second helping of the same array, so only this shows that the
//! import was cut short. It stays until its writer closes, since whoever is killed before that has
//! not seen the import succeed, and will run it again. While it is marked, no other import gets its numbers.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use parking_lot::Mutex;
use roaring::RoaringTreemap;

use super::{Disk, Held, codec, locks};
use crate::error::{Error, Result};

/// The journal of a writer's last import to succeed.
#[derive(Debug, Default)]
pub(crate) struct Journals(Mutex<Option<Journal>>);

#[derive(Debug)]
pub(crate) struct Journal {
    path: PathBuf,
    _mark: Held,
    /// One for each row, in order.
    pub numbers: RoaringTreemap,
    /// How many rows, from the first, an earlier run has committed.
    pub resumed: usize,
}

impl Journal {
    /// Numbers `rows` rows, going on from an import that was cut short if these are its rows. The caller
    /// has the turn.
    ///
    /// `keys` are the numbers that are keys. `committed` counts the first rows that are stored under
    /// some numbers.
    pub fn begin(
        disk: &Disk,
        rows: usize,
        keys: RoaringTreemap,
        committed: impl Fn(&RoaringTreemap) -> Result<usize>,
    ) -> Result<Journal> {
        let (mut used, mut last, mut found) = (keys.clone(), 0, (0, RoaringTreemap::new(), None));
        for (number, path) in disk.folder.journals()? {
            last = number.max(last);
            let read = locks::is_marked(&path)
                .and_then(|is_marked| Ok((is_marked, decode(&fs::read(&path).map_err(Error::at(&path))?))));
            match read {
                // Its writer has closed.
                Err(_) if !path.exists() => {}
                Err(error) => return Err(error),
                Ok((true, numbers)) => used |= numbers.unwrap_or_default(),
                Ok((_, Some(numbers))) if numbers.min().is_some_and(|first| keys.contains(first)) => {
                    let done = if numbers.len() == rows as u64 { committed(&numbers)? } else { 0 };
                    if done > found.0 {
                        found = (done, numbers.iter().take(done).collect(), Some(path));
                    }
                }
                // Its import committed nothing, or its rows have been removed.
                Ok(_) => _ = disk.remove(&path),
            }
        }
        let (resumed, mut numbers, earlier) = found;
        let (start, mut free) = (numbers.max().map_or(0, |last| last + 1), RoaringTreemap::new());
        free.insert_range(start..start + used.len() + rows as u64);
        numbers.append((free - used).iter().take(rows - resumed)).expect("the numbers ascend");

        // Its name becomes durable with the first commit's, which is when it starts to matter.
        let path = disk.folder.journal(last + 1);
        let mut file = disk.create(&path)?;
        file.write_all(&encode(&numbers)).and_then(|()| file.sync()).map_err(Error::at(&path))?;
        if let Some(earlier) = earlier {
            disk.sync(disk.folder.path())?;
            disk.remove(&earlier);
        }
        Ok(Journal { _mark: locks::mark(&path)?, path, numbers, resumed })
    }
}

impl Journals {
    /// Deletes the journal that outlived its import, and keeps this one, whose rows are all committed.
    pub fn replace(&self, disk: &Disk, finished: Option<Journal>) {
        let earlier = std::mem::replace(&mut *self.0.lock(), finished);
        earlier.inspect(|journal| _ = disk.remove(&journal.path));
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
