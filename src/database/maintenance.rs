//! When maintenance is due, and the thread that runs it.

use std::collections::HashMap;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::jobs::Work;
use super::merge::mergeable;
use super::shared::Shared;
use super::{Options, Snapshot};
use crate::error::{Error, Result};
use crate::{model, tree};

/// The share of rows on no line at which they are inserted.
const INSERT_SHARE: f64 = 0.02;
/// Rows added since a re-clustering lie outside their lines' order and cost a search several times more.
const GROWTH_SHARE: f64 = 0.06;
const REMOVED_SHARE: f64 = 0.15;
const WIDENING: f32 = 1.25;
/// How long the background leaves a failed task alone. The wait doubles with each failure in a
/// row, since every attempt on a nearly full disk takes the space that commits need.
const FIRST_RETRY: Duration = Duration::from_secs(60);
const LONGEST_RETRY: Duration = Duration::from_secs(4 * 3600);
/// How often a caller that waits for its turn looks whether it should stop.
const POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// For each task whose last run failed, when that was and how long to wait.
    failed: HashMap<Task, (Instant, Duration)>,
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

    /// What is due, the most useful first. The later ones matter only while an earlier one fails.
    fn due(&self) -> impl Iterator<Item = Task> + use<> {
        let Snapshot { view, checkpoint, .. } = self.shared.snapshot();
        let (rows, removed) = (f64::from(view.rows()), view.removed.len() as f64);
        let over = |count: f64, share: f64| count >= self.least_rows.max(share * rows);
        let (audit, recluster, insert) = match checkpoint.filter(|checkpoint| checkpoint.is_sound()) {
            None => (false, view.manifest.tree.is_some() || over(rows, 0.0), false),
            Some(checkpoint) => {
                let (now, clustered) = (checkpoint.now(), checkpoint.clustered());
                let (grown, waiting) = (rows - f64::from(clustered.rows), rows - f64::from(now.rows));
                let outdated = (over(grown, GROWTH_SHARE) && grown >= 2.0 * self.least_rows)
                    || over(removed, REMOVED_SHARE)
                    || now.width > WIDENING * clustered.width + 1.0;
                let insert = over(waiting, INSERT_SHARE) || self.sled_damaged.load(Ordering::Relaxed);
                (!self.audited.load(Ordering::Relaxed), outdated, insert)
            }
        };
        let merge = mergeable(&view, 0, u64::MAX).is_some();
        [(Task::Audit, audit), (Task::Recluster, recluster), (Task::Insert, insert), (Task::Merge, merge)]
            .into_iter()
            .filter_map(|(task, due)| due.then_some(task))
    }

    /// Runs the task that `choose` picks once no other is running. Returns whether there was one.
    pub fn run(
        &self,
        choose: impl FnOnce() -> Option<Task>,
        parallel: bool,
        proceed: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<bool> {
        let _turn = loop {
            match self.turn.try_lock_for(POLL) {
                Some(turn) => break turn,
                None => proceed()?,
            }
        };
        let Some(task) = choose() else { return Ok(false) };
        let work = || Work::start(&self.shared, parallel, proceed);
        let outcome = match task {
            Task::Audit => self.audit(),
            Task::Merge => work().and_then(Work::merge),
            Task::Insert => work().and_then(Work::insert),
            Task::Recluster => work().and_then(Work::recluster),
        };
        // In a folder that has been replaced, whatever went wrong is no sign of damage.
        let outcome = outcome.map_err(|cause| self.shared.disk.lost_lock().unwrap_or(cause));
        self.note(task, &outcome);
        // The job had its own input mapped until now.
        self.shared.disk.retry_removals();
        outcome.map(|()| true)
    }

    fn note(&self, task: Task, outcome: &Result<()>) {
        let failed = &mut self.background.lock().failed;
        match outcome {
            Ok(()) => {
                failed.remove(&task);
                if matches!(task, Task::Insert | Task::Recluster) {
                    self.sled_damaged.store(false, Ordering::Relaxed);
                }
                self.audited.fetch_or(matches!(task, Task::Audit | Task::Recluster), Ordering::Relaxed);
            }
            Err(Error::Interrupted) => {}
            Err(_) => {
                let wait = failed.get(&task).map_or(FIRST_RETRY, |(_, wait)| LONGEST_RETRY.min(*wait * 2));
                failed.insert(task, (Instant::now(), wait));
            }
        }
    }

    fn audit(&self) -> Result<()> {
        let Snapshot { folder, checkpoint: Some(checkpoint), .. } = self.shared.snapshot() else {
            return Ok(());
        };
        self.sled_damaged.store(tree::check_files(&folder, &checkpoint).is_err(), Ordering::Relaxed);
        checkpoint.file().check_all().or_else(|error| checkpoint.mark_corrupt(error))
    }

    /// Runs whatever is due, and returns the first failure once the other tasks are done. It takes
    /// over from the background, whose one thread would keep the caller waiting longer.
    pub fn settle(self: &Arc<Self>, proceed: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
        let (_paused, mut failed, mut outcome) = (self.pause(), Vec::new(), Ok(()));
        loop {
            let mut task = None;
            let choose = || {
                task = self.due().find(|task| !failed.contains(task));
                task
            };
            match self.run(choose, true, proceed) {
                Ok(true) => {}
                Ok(false) => return outcome,
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(cause) => {
                    failed.extend(task);
                    outcome = outcome.and(Err(cause));
                }
            }
        }
    }

    /// Starts the background thread if anything is due.
    pub fn wake(self: &Arc<Self>) {
        let mut background = self.background.lock();
        if !background.running && self.wanted(&background).is_some() {
            // The last thread is on its way out, and holds the writer's lock until it has gone.
            drop(background.thread.take().map(JoinHandle::join));
            let maintenance = self.clone();
            let thread = std::thread::Builder::new().name("quipdb-maintenance".to_owned());
            background.thread = thread
                .spawn(move || maintenance.work())
                .inspect_err(|cause| tracing::warn!("no maintenance thread: {cause}"))
                .ok();
            background.running = background.thread.is_some();
        }
    }

    /// What the background should do next.
    fn wanted(&self, background: &Background) -> Option<Task> {
        let rested = |task: &Task| background.failed.get(task).is_none_or(|(at, wait)| at.elapsed() > *wait);
        let free = self.enabled && background.pauses == 0 && self.shared.disk.check().is_ok();
        free.then(|| self.due().find(rested))?
    }

    fn work(self: Arc<Self>) {
        let proceed = || model::proceed(|| self.stopping.load(Ordering::Relaxed));
        loop {
            let mut task = None;
            let choose = || {
                task = self.wanted(&self.background.lock());
                task
            };
            // A job changes nothing until it publishes, so one that panics has merely failed.
            let caught = panic::catch_unwind(AssertUnwindSafe(|| self.run(choose, false, &proceed)));
            let outcome = caught.unwrap_or_else(|_| {
                let failure =
                    Err(Error::at(self.shared.disk.folder.path())(io::Error::other("the job panicked")));
                task.inspect(|&task| self.note(task, &failure));
                failure.map(|()| true)
            });
            if let Some(cause) = outcome.err().filter(|cause| !matches!(cause, Error::Interrupted)) {
                tracing::warn!("maintenance failed, so searches may be slower for now: {cause}");
            }
            let mut background = self.background.lock();
            if self.wanted(&background).is_none() {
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
