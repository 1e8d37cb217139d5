//! What a writer's threads share: the latest commit that they know of, and their uncommitted edits.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::{FairMutex, Mutex, RwLock};

use super::pending::Pending;
use super::turn::Publisher;
use super::{Options, Snapshot};
use crate::error::{Error, Result, require};
use crate::store::{Disk, Duty, Folder, Lineage, Manifest};

/// Locks are taken in the order of the fields.
#[derive(Debug)]
pub(super) struct Shared {
    /// Fair, so that threads whose changes are durable leave before the next commit starts.
    pub publisher: FairMutex<Publisher>,
    pub pending: Mutex<Pending>,
    /// Held while the next field is brought up to date.
    pub installing: Mutex<()>,
    /// With the *epoch*, which moves whenever a commit has come from anywhere but `pending`.
    pub current: RwLock<(Snapshot, u64)>,
    /// Whether a commit that times out discards its thread's edits.
    pub withdraws: bool,
    /// Dropped last, so that it can delete what the snapshots had mapped.
    pub disk: Disk,
}

impl Shared {
    /// It waits for a turn only to create the database or to migrate it.
    pub fn open(folder: Folder, options: &Options) -> Result<Shared> {
        let read = || {
            let manifest = match Manifest::read(&folder) {
                Err(Error::NoDatabase(_)) if options.create => return Ok(None),
                manifest => manifest?,
            };
            let wanted = options.schema.as_ref().unwrap_or(&manifest.schema);
            require!(
                *wanted == manifest.schema,
                Schema: "the database at {:?} has the schema {}, not {wanted}; `alter` changes a schema",
                folder.path(),
                manifest.schema
            );
            Ok(Some(manifest))
        };
        let is_ready = |manifest: &Option<Manifest>| manifest.as_ref().is_some_and(Manifest::is_current);
        // First without the lock files, which must not appear in a folder that is not ours.
        let was_ready = is_ready(&read()?);
        let disk = Disk::open(folder.clone(), options.fs.clone(), options.timeout)?;
        let held = (!was_ready).then(|| disk.lock(Duty::Commit, Instant::now(), &|| Ok(()))).transpose()?;
        let existing = read()?;
        let must_publish = !is_ready(&existing);
        let manifest = existing.unwrap_or_else(|| Manifest::new(options.schema.clone().unwrap_or_default()));
        let snapshot = Snapshot::latest(&Arc::new(folder), manifest, None)?;
        #[cfg(feature = "pictures")]
        let snapshot = options.features.iter().cloned().try_fold(snapshot, Snapshot::with_feature)?;
        #[cfg(feature = "copies")]
        let snapshot = Snapshot { loader: options.loader.clone(), ..snapshot };
        let shared = Shared {
            publisher: FairMutex::new(Publisher::holding(held)),
            pending: Mutex::new(Pending::new(snapshot.clone())),
            installing: Mutex::new(()),
            current: RwLock::new((snapshot.clone(), 0)),
            withdraws: options.withdraws,
            disk,
        };
        let mut turn = shared.queue();
        if must_publish {
            turn.publish(snapshot.view.manifest.clone())?;
        }
        drop(turn);
        shared.tidy()?;
        Ok(shared)
    }

    /// Readies the folder, and deletes what killed writers left, unless a live one may be using it.
    fn tidy(&self) -> Result<()> {
        let disk = &self.disk;
        [disk.folder.segments(), disk.folder.trees()].iter().try_for_each(|path| disk.create_dir(path))?;
        disk.confirm()?;
        if !disk.strays(&self.known().view.manifest)?.is_empty()
            && let Some(_maintaining) = disk.try_lock(Duty::Maintain)?
            && let Some(_turn) = disk.try_lock(Duty::Commit)?
        {
            disk.sweep(&self.latest()?.view.manifest)?;
        }
        Ok(())
    }

    /// The last commit that this writer has made or seen.
    pub fn known(&self) -> Snapshot {
        self.current.read().0.clone()
    }

    pub fn latest(&self) -> Result<Snapshot> {
        self.follow().map(|(latest, _)| latest)
    }

    /// The last commit of any writer, and the epoch. A writer that has lost its folder stays where it was.
    pub fn follow(&self) -> Result<(Snapshot, u64)> {
        let current = self.current.read().clone();
        if current.0.view.manifest.is_on_disk(&self.disk.folder) {
            return Ok(current);
        }
        let _alone = self.installing.lock();
        let (known, epoch) = self.current.read().clone();
        let latest = known.successor(Lineage::Same);
        if self.disk.lost_lock().is_some() {
            return Ok((known, epoch));
        }
        let latest = latest?.unwrap_or_else(|| known.clone());
        let current = (latest.clone(), epoch + u64::from(latest.commit() != known.commit()));
        *self.current.write() = current.clone();
        Ok(current)
    }
}
