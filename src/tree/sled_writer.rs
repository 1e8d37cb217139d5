//! sled as a job uses it. A fault in sled costs a later refill, and never the job.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use super::line::Line;
use super::sled_thread::{self, SledThread};
use super::{Job, Keyspace, sled_folder};
use crate::error::{Error, Result};
use crate::model::Schema;
use crate::store::SledEntry;

/// One run's sled folder, open in place.
pub(super) struct SledWriter<'a> {
    job: Job<'a>,
    schema: &'a Schema,
    number: u64,
    folder: PathBuf,
    /// `None` once sled has been given up.
    sled: Option<SledThread<'a>>,
}

impl<'a> SledWriter<'a> {
    /// The folder is new, or has passed [`sled_folder::check`].
    pub fn open(job: Job<'a>, schema: &'a Schema, number: u64) -> Result<SledWriter<'a>> {
        job.disk.create_dir(&job.disk.folder.trees())?;
        let (folder, mut sled) = (job.disk.folder.tree(number), None);
        if sled_thread::can_run() {
            sled = job.forgive(SledThread::open(&folder, job.proceed))?;
        }
        Ok(SledWriter { job, schema, number, folder, sled })
    }

    fn attempt<T>(&mut self, call: impl FnOnce(&mut SledThread) -> Result<T>) -> Result<Option<T>> {
        let Some(sled) = &mut self.sled else { return Ok(None) };
        let outcome = self.job.forgive(call(sled))?;
        if outcome.is_none() {
            self.sled = None;
        }
        Ok(outcome)
    }

    /// The lines at these positions, or with none given all the keyspace's. `None` if sled has been given up.
    pub fn read(&mut self, keyspace: Keyspace, positions: Option<Vec<usize>>) -> Result<Option<Vec<Line>>> {
        let (name, folder) = (keyspace.name(self.schema), self.folder.clone());
        self.attempt(|sled| {
            let wanted = positions.as_ref().map(Vec::len);
            let values = match positions {
                Some(positions) => sled.get(name, positions)?,
                None => sled.read(name)?,
            };
            if wanted.is_some_and(|wanted| wanted != values.len()) {
                return Err(Error::damaged(&folder, "a line is missing"));
            }
            let decode = |value: Vec<u8>| {
                Line::decode(keyspace, &value).map_err(|cause| Error::damaged(&folder, cause))
            };
            values.into_iter().map(decode).collect()
        })
    }

    pub fn write<'l>(
        &mut self,
        keyspace: Keyspace,
        lines: impl Iterator<Item = (usize, &'l Line)>,
    ) -> Result<()> {
        let name = keyspace.name(self.schema);
        self.attempt(|sled| {
            sled.write(&name, lines.map(|(position, line)| (position, line.encode())).collect())
        })
        .map(drop)
    }

    /// Gives sled up, for lines that came out of it wrong.
    pub fn reject(&mut self, problem: &str) -> Result<()> {
        let damage = Error::damaged(&self.folder, problem);
        self.attempt::<()>(|_| Err(damage)).map(drop)
    }

    /// Closes the folder and makes it durable, unless sled has been given up.
    pub fn finish(self) -> Result<Option<SledEntry>> {
        let SledWriter { job, number, folder, sled, .. } = self;
        let seal =
            |sled: SledThread| job.forgive(sled.close().and_then(|()| sled_folder::seal(job.disk, &folder)));
        let digest = sled.map(seal).transpose()?.flatten();
        Ok(digest.is_some().then_some(SledEntry { number, digest }))
    }
}

impl Job<'_> {
    fn forgive<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(Error::Interrupted) => Err(Error::Interrupted),
            Err(cause) => {
                tracing::warn!("sled is left to be refilled, which changes no search: {cause}");
                self.sled_failed.store(true, Ordering::Relaxed);
                Ok(None)
            }
            Ok(value) => Ok(Some(value)),
        }
    }
}
