//! sled as a job uses it. A fault in sled costs a later refill, and never the job: the checkpoint
//! then lists no sled files, and the next job fills a fresh folder from it.

use std::path::{Path, PathBuf};

use super::Job;
use super::sled_folder::{self, FileDigest};
use super::sled_thread::{self, Pairs, SledThread, Write};
use crate::error::{Error, Result};

/// Writes the sled folder of one job.
pub(super) struct SledWriter<'a> {
    job: Job<'a>,
    folder: PathBuf,
    /// `None` once sled has been given up.
    sled: Option<SledThread<'a>>,
}

impl<'a> SledWriter<'a> {
    /// Opens the job's folder, which `prepare` may first fill with files.
    pub fn open(job: Job<'a>, prepare: impl FnOnce(&Path) -> Result<()>) -> Result<SledWriter<'a>> {
        job.disk.create_dir(&job.disk.folder.trees())?;
        let (folder, mut sled) = (job.disk.folder.tree(job.number), None);
        if sled_thread::can_run() {
            sled = forgive(prepare(&folder).and_then(|()| SledThread::open(&folder, job.proceed)))?;
        }
        Ok(SledWriter { job, folder, sled })
    }

    fn attempt<T>(&mut self, call: impl FnOnce(&mut SledThread) -> Result<T>) -> Result<Option<T>> {
        let Some(sled) = &mut self.sled else { return Ok(None) };
        let outcome = forgive(call(sled))?;
        if outcome.is_none() {
            self.sled = None;
        }
        Ok(outcome)
    }

    /// A keyspace's keys and values in key order, unless sled has been given up.
    pub fn read(&mut self, keyspace: &str) -> Result<Option<Pairs>> {
        self.attempt(|sled| sled.read(keyspace.to_owned()))
    }

    pub fn write(&mut self, keyspace: &str, writes: Vec<Write>) -> Result<()> {
        self.attempt(|sled| sled.write(keyspace, writes)).map(drop)
    }

    /// Makes the folder durable and lists its files, or else deletes it and lists none.
    pub fn finish(self) -> Result<Vec<FileDigest>> {
        let SledWriter { job, folder, sled } = self;
        let seal =
            |sled: SledThread| forgive(sled.close().and_then(|()| sled_folder::seal(job.disk, &folder)));
        let files = sled.map(seal).transpose()?.flatten();
        if files.is_none() && folder.exists() {
            job.disk.remove(&folder);
        }
        Ok(files.unwrap_or_default())
    }
}

fn forgive<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::Interrupted) => Err(Error::Interrupted),
        Err(cause) => {
            tracing::warn!("sled is left to be refilled later, which changes no search: {cause}");
            Ok(None)
        }
        Ok(value) => Ok(Some(value)),
    }
}
