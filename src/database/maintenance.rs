//! Running the maintenance that is due: on the caller's thread, or on one of its own.

use std::collections::HashMap;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::Options;
use super::audit::{AUDIT_BYTES, audit};
use super::jobs::Work;
use super::policy::{self, Task};
use super::shared::Shared;
use crate::error::{Error, Result};
use crate::model;
use crate::store::Duty;
use crate::tree::{self, Job};

/// How long the background leaves a failed task alone. The wait doubles with each failure in a
/// row, since every attempt on a nearly full disk takes the space that commits need.
const FIRST_RETRY: Duration = Duration::from_secs(60);
const LONGEST_RETRY: Duration = Duration::from_secs(4 * 3600);
/// How often a caller that waits for its turn looks whether it should stop.
const POLL: Duration = Duration::from_millis(10);
/// How often the background looks whether another writer is still at work.
const TAKEOVER_POLL: Duration = Duration::from_millis(50);
const SETTLE_ROUNDS: usize = 4;

type Proceed<'a> = &'a (dyn Fn() -> Result<()> + Sync);

/// When something last failed, and how long to leave it alone.
#[derive(Clone, Copy, Debug)]
struct Rest(Instant, Duration);

impl Rest {
    fn after(last: Option<Rest>) -> Rest {
        Rest(Instant::now(), last.map_or(FIRST_RETRY, |Rest(_, wait)| LONGEST_RETRY.min(wait * 2)))
    }

    fn is_over(self) -> bool {
        self.0.elapsed() > self.1
    }
}

/// What this writer knows of sled.
#[derive(Debug, Default)]
struct SledHealth {
    /// The numbers of the folders that the audit found damaged.
    damaged: Vec<u64>,
    rest: Option<Rest>,
}

#[derive(Debug, Default)]
struct Background {
    thread: Option<JoinHandle<()>>,
    running: bool,
    pauses: usize,
    /// The tasks whose last attempt failed.
    failed: HashMap<Task, Rest>,
}

#[derive(Debug)]
pub(super) struct Maintenance {
    shared: Arc<Shared>,
    enabled: bool,
    least_rows: u32,
    audited: AtomicBool,
    sled: Mutex<SledHealth>,
    /// Set while the running job should give up.
    stopping: AtomicBool,
    /// Held by the one of this writer's threads that is at work.
    working: Mutex<()>,
    background: Mutex<Background>,
}

impl Maintenance {
    pub fn new(shared: Arc<Shared>, options: &Options) -> Arc<Maintenance> {
        Arc::new(Maintenance {
            audited: AtomicBool::new(shared.known().checkpoints.is_empty()),
            shared,
            enabled: options.background,
            least_rows: options.least_rows,
            sled: Mutex::default(),
            stopping: AtomicBool::new(false),
            working: Mutex::new(()),
            background: Mutex::default(),
        })
    }

    fn due(&self) -> Vec<Task> {
        let (snapshot, sled) = (self.shared.known(), self.sled.lock());
        let needs_refill = |run: usize| {
            let closed = snapshot.view.manifest.runs[run].closed_sled();
            closed.is_none_or(|(number, _)| sled.damaged.contains(&number))
                && sled.rest.is_none_or(Rest::is_over)
                && tree::can_run_sled()
        };
        let audit = (!self.audited.load(Ordering::Relaxed)).then_some(Task::Audit);
        audit.into_iter().chain(policy::due(&snapshot, self.least_rows, needs_refill)).collect()
    }

    fn wait_for_own_job(&self, proceed: Proceed) -> Result<MutexGuard<'_, ()>> {
        loop {
            match self.working.try_lock_for(POLL) {
                Some(working) => return Ok(working),
                None => proceed()?,
            }
        }
    }

    /// Runs a task, due or not, once no other writer is running one.
    pub fn force(&self, task: Task, parallel: bool, proceed: Proceed) -> Result<()> {
        let _alone = self.exclude(proceed)?;
        self.run(task, parallel, proceed)
    }

    /// Waits for the job that is running in any process, and keeps others from starting.
    pub fn exclude(&self, proceed: Proceed) -> Result<impl Sized + use<'_>> {
        let working = self.wait_for_own_job(proceed)?;
        Ok((self.shared.disk.lock(Duty::Maintain, Instant::now(), proceed)?, working))
    }

    /// Runs the task that `choose` picks, and gives it with its outcome. There is none while another
    /// writer is at work.
    fn run_next(
        &self,
        choose: impl Fn() -> Option<Task>,
        parallel: bool,
        proceed: Proceed,
    ) -> Result<Option<(Task, Result<()>)>> {
        let _working = self.wait_for_own_job(proceed)?;
        self.shared.latest()?;
        let _duty = match choose() {
            None => return Ok(None),
            Some(Task::Audit) => return Ok(Some((Task::Audit, self.run(Task::Audit, parallel, proceed)))),
            Some(_) => match self.shared.disk.try_lock(Duty::Maintain)? {
                None => return Ok(None),
                duty => duty,
            },
        };
        // Until now, another writer could change the runs.
        self.shared.latest()?;
        Ok(choose().map(|task| (task, self.run(task, parallel, proceed))))
    }

    fn run(&self, task: Task, parallel: bool, proceed: Proceed) -> Result<()> {
        let (disk, sled_failed) = (&self.shared.disk, AtomicBool::new(false));
        let work = || Work::start(&self.shared, Job { disk, parallel, proceed, sled_failed: &sled_failed });
        let attempt = || match task {
            // Someone is waiting for a job that uses every core.
            Task::Audit => self.audit(if parallel { AUDIT_BYTES } else { usize::MAX }, proceed),
            Task::Recluster(run) => work()?.recluster(run),
            Task::Insert => work()?.insert(),
            Task::Export(run) => work()?.export(run),
            Task::Refill(run) => work()?.refill(run),
            Task::Merge => work()?.merge(),
        };
        // A job changes nothing until it publishes, so one that panics has merely failed.
        let panicked = |_| Err(Error::at(disk.folder.path())(io::Error::other("the job panicked")));
        let outcome = panic::catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(panicked);
        // In a folder that has been replaced, whatever went wrong is no sign of damage.
        let outcome = outcome.map_err(|cause| disk.lost_lock().unwrap_or(cause));
        if sled_failed.into_inner() {
            let rest = &mut self.sled.lock().rest;
            *rest = Some(Rest::after(*rest));
        }
        // The job had its own input mapped until now.
        disk.retire(std::iter::empty());
        let failed = &mut self.background.lock().failed;
        match outcome {
            Ok(()) => _ = failed.remove(&task),
            Err(Error::Interrupted | Error::Locked(_)) => {}
            Err(_) => _ = failed.insert(task, Rest::after(failed.get(&task).copied())),
        }
        outcome
    }

    fn audit(&self, budget: usize, proceed: Proceed) -> Result<()> {
        let damaged = audit(&self.shared.known(), budget, proceed)?;
        self.sled.lock().damaged = damaged;
        self.audited.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Runs whatever is due, and returns the first failure once the other tasks are done. It takes
    /// over from the background, whose one thread would keep the caller waiting longer.
    pub fn settle(self: &Arc<Self>, proceed: Proceed) -> Result<()> {
        let (_paused, mut failed, mut outcome) = (self.pause(), Vec::new(), Ok(()));
        // Other writers could keep it busy for ever, so it makes only a few rounds for their commits.
        let own_commit = self.shared.latest()?.commit();
        let mut rounds = 0;
        loop {
            let is_wanted =
                |task: &Task| !(failed.contains(task) || rounds == SETTLE_ROUNDS && task.takes_the_tail());
            match self.run_next(|| self.due().into_iter().find(is_wanted), true, proceed)? {
                None => return outcome,
                Some((task, Ok(()))) => {
                    let is_overtaken = self.shared.known().commit() > own_commit;
                    rounds += usize::from(is_overtaken && task.takes_the_tail());
                }
                Some((_, Err(Error::Interrupted))) => return Err(Error::Interrupted),
                Some((task, Err(cause))) => {
                    failed.push(task);
                    outcome = outcome.and(Err(cause));
                }
            }
        }
    }

    /// Starts the background thread if anything is due.
    pub fn wake(self: &Arc<Self>) {
        let mut background = self.background.lock();
        if !background.running && self.wanted(&background).is_some() {
            drop(background.thread.take().map(JoinHandle::join));
            let maintenance = self.clone();
            let thread = thread::Builder::new().name("quipdb-maintenance".to_owned());
            background.thread = thread
                .spawn(move || maintenance.work())
                .inspect_err(|cause| tracing::warn!("no maintenance thread: {cause}"))
                .ok();
            background.running = background.thread.is_some();
        }
    }

    /// What the background should do next.
    fn wanted(&self, background: &Background) -> Option<Task> {
        let rested = |task: &Task| background.failed.get(task).is_none_or(|rest| rest.is_over());
        let free = self.enabled && background.pauses == 0 && self.shared.disk.check().is_ok();
        free.then(|| self.due().into_iter().find(rested))?
    }

    fn work(self: Arc<Self>) {
        let proceed = || model::proceed(|| self.stopping.load(Ordering::Relaxed));
        loop {
            let next = self.run_next(|| self.wanted(&self.background.lock()), false, &proceed);
            let is_stuck = next.as_ref().is_err_and(|cause| !matches!(cause, Error::Interrupted));
            match next.and_then(|ran| ran.map(|(_, outcome)| outcome).transpose()) {
                // If the writer that is at work leaves or dies, this one takes over.
                Ok(None) | Err(Error::Locked(_)) => thread::park_timeout(TAKEOVER_POLL),
                Ok(Some(())) | Err(Error::Interrupted) => {}
                Err(cause) => {
                    tracing::warn!("maintenance failed, so searches may be slower for now: {cause}")
                }
            }
            let mut background = self.background.lock();
            if is_stuck || self.wanted(&background).is_none() {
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
        if let Some(Err(_)) = thread.inspect(|thread| thread.thread().unpark()).map(JoinHandle::join) {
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
