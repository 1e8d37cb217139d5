//! When maintenance is due, and the thread that runs it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::jobs::{Work, mergeable};
use super::shared::Shared;
use super::{Options, Snapshot};
use crate::error::{Error, Result};
use crate::tree;

/// The share of rows on no line at which they are inserted.
const INSERT_SHARE: f64 = 0.02;
/// Rows added since a re-clustering lie outside their lines' order and cost a search several times more.
const GROWTH_SHARE: f64 = 0.06;
const REMOVED_SHARE: f64 = 0.15;
const WIDENING: f32 = 1.25;
/// How long the background leaves a failed job alone, as on a full disk.
const RETRY_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Task {
    /// Check the lines that an earlier writer left, since readers that find damage cannot say so.
    Audit,
    Merge,
    Insert,
    Recluster,
}

#[derive(Debug, Default)]
struct Background {
    thread: Option<JoinHandle<()>>,
    running: bool,
    pauses: usize,
    failed_at: Option<Instant>,
}

#[derive(Debug)]
pub(super) struct Maintenance {
    shared: Arc<Shared>,
    enabled: bool,
    least_rows: f64,
    audited: AtomicBool,
    sled_damaged: AtomicBool,
    /// Set while the running job should give up.
    stopping: AtomicBool,
    /// Held by the one job that runs.
    turn: Mutex<()>,
    background: Mutex<Background>,
}

impl Maintenance {
    pub fn new(shared: Arc<Shared>, options: &Options) -> Arc<Maintenance> {
        Arc::new(Maintenance {
            audited: AtomicBool::new(shared.snapshot().checkpoint.is_none()),
            shared,
            enabled: options.background,
            least_rows: options.least_rows.into(),
            sled_damaged: AtomicBool::new(false),
            stopping: AtomicBool::new(false),
            turn: Mutex::new(()),
            background: Mutex::default(),
        })
    }

    fn due(&self, Snapshot { view, checkpoint, .. }: &Snapshot) -> Option<Task> {
        let (rows, removed) = (f64::from(view.rows()), view.removed.len() as f64);
        let over = |count: f64, share: f64| count >= self.least_rows.max(share * rows);
        let task = match checkpoint.as_ref().filter(|checkpoint| checkpoint.is_sound()) {
            None => (view.manifest.tree.is_some() || over(rows, 0.0)).then_some(Task::Recluster),
            Some(_) if !self.audited.load(Ordering::Relaxed) => Some(Task::Audit),
            Some(checkpoint) => {
                let (now, clustered) = (checkpoint.now(), checkpoint.clustered());
                let grown = rows - f64::from(clustered.rows);
                let widened = now.width > WIDENING * clustered.width + 1.0;
                if (over(grown, GROWTH_SHARE) && grown >= 2.0 * self.least_rows)
                    || over(removed, REMOVED_SHARE)
                    || widened
                {
                    Some(Task::Recluster)
                } else {
                    let waiting = rows - f64::from(now.rows);
                    (over(waiting, INSERT_SHARE) || self.sled_damaged.load(Ordering::Relaxed))
                        .then_some(Task::Insert)
                }
            }
        };
        task.or_else(|| mergeable(view, 0, u64::MAX).map(|_| Task::Merge))
    }

    /// Runs the task that `choose` picks once no other is running. Returns whether there was one.
    pub fn run(
        &self,
        choose: impl FnOnce() -> Option<Task>,
        parallel: bool,
        proceed: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<bool> {
        let _turn = self.turn.lock();
        let Some(task) = choose() else { return Ok(false) };
        let work = || Work::start(&self.shared, parallel, proceed);
        match task {
            Task::Audit => self.audit()?,
            Task::Merge => work()?.merge()?,
            Task::Insert => work()?.insert()?,
            Task::Recluster => work()?.recluster()?,
        }
        if matches!(task, Task::Insert | Task::Recluster) {
            self.sled_damaged.store(false, Ordering::Relaxed);
        }
        self.audited.fetch_or(matches!(task, Task::Audit | Task::Recluster), Ordering::Relaxed);
        Ok(true)
    }

    fn audit(&self) -> Result<()> {
        let Snapshot { folder, checkpoint: Some(checkpoint), .. } = self.shared.snapshot() else {
            return Ok(());
        };
        self.sled_damaged.store(tree::check_files(&folder, &checkpoint).is_err(), Ordering::Relaxed);
        checkpoint.file().check_all().or_else(|error| checkpoint.blame(error))
    }

    /// Runs on this thread whatever is due.
    pub fn settle(&self) -> Result<()> {
        while self.run(|| self.due(&self.shared.snapshot()), true, &|| Ok(()))? {}
        Ok(())
    }

    /// Starts the background thread if anything is due.
    pub fn wake(self: &Arc<Self>) {
        let mut background = self.background.lock();
        if !background.running && self.wanted(&background) {
            let maintenance = self.clone();
            let thread = std::thread::Builder::new().name("quipdb-maintenance".to_owned());
            background.thread = thread
                .spawn(move || maintenance.work())
                .inspect_err(|cause| tracing::warn!("no maintenance thread: {cause}"))
                .ok();
            background.running = background.thread.is_some();
        }
    }

    fn wanted(&self, background: &Background) -> bool {
        self.enabled
            && background.pauses == 0
            && background.failed_at.is_none_or(|at| at.elapsed() > RETRY_AFTER)
            && self.due(&self.shared.snapshot()).is_some()
    }

    fn work(self: Arc<Self>) {
        let proceed = || if self.stopping.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) };
        loop {
            let outcome = self.run(|| self.due(&self.shared.snapshot()), false, &proceed);
            let mut background = self.background.lock();
            if let Some(cause) = outcome.err().filter(|cause| !matches!(cause, Error::Interrupted)) {
                tracing::warn!("maintenance failed, so searches may be slower for now: {cause}");
                background.failed_at = Some(Instant::now());
            }
            if !self.wanted(&background) {
                background.running = false;
                return;
            }
        }
    }

    /// Stops the background's job, and starts none until the guard is dropped.
    pub fn pause(self: &Arc<Self>) -> Paused {
        let mut background = self.background.lock();
        background.pauses += 1;
        self.stopping.store(true, Ordering::Relaxed);
        Paused(self.clone())
    }

    /// Ends the background thread for good, and waits for it to let go of the database.
    pub fn stop(&self) {
        let thread = {
            let mut background = self.background.lock();
            background.pauses += 1;
            self.stopping.store(true, Ordering::Relaxed);
            background.thread.take()
        };
        if let Some(Err(_)) = thread.map(JoinHandle::join) {
            tracing::error!("the maintenance thread panicked");
        }
    }
}

/// Keeps background maintenance off, as during a bulk load that would outdate its work at once.
pub(crate) struct Paused(Arc<Maintenance>);

impl Drop for Paused {
    fn drop(&mut self) {
        let mut background = self.0.background.lock();
        background.pauses -= 1;
        self.0.stopping.store(background.pauses > 0, Ordering::Relaxed);
        drop(background);
        self.0.wake();
    }
}
