//! Runs the library's calls without the GIL.
//!
//! A long call gets threads of its own, while the caller's thread looks for Ctrl-C and reports
//! progress. Rayon's global pool is never used, because a forked process inherits it without its
//! threads, and would wait on it for ever.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{mem, thread};

use parking_lot::Mutex;
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use quipdb::report::Event;
use quipdb::{Result, Tally};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::convert::to_python;
use crate::errors::raise;
use crate::logging;

const TICK: Duration = Duration::from_millis(50);
const MOST_THREADS: usize = 1024;

/// Runs a short call on this thread.
pub fn brief<T: Send>(py: Python, call: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let outcome = py.detach(call);
    logging::deliver(py)?;
    outcome.map_err(raise)
}

/// What a job has to tell since the caller's thread last looked.
#[derive(Default)]
struct News {
    progress: Option<(String, usize, Option<usize>)>,
    problems: Vec<String>,
    commits: Vec<Tally>,
}

/// What a job and the caller's thread share.
#[derive(Default)]
pub struct Link {
    stopped: AtomicBool,
    news: Mutex<News>,
}

impl Link {
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }

    /// An observer for the job's options.
    pub fn observer(self: &Arc<Link>) -> impl Fn(Event) + use<> {
        let link = self.clone();
        move |event| {
            let mut news = link.news.lock();
            match event {
                Event::Progress { phase, done, total } => {
                    news.progress = Some((phase.to_string(), done, total))
                }
                Event::Problem(problem) => news.problems.push(problem.to_string()),
                Event::Committed(tally) => news.commits.push(tally),
                _ => {}
            }
        }
    }

    /// What tells the job to stop.
    pub fn stop(self: &Arc<Link>) -> impl Fn() -> bool + use<> {
        let link = self.clone();
        move || link.is_stopped()
    }

    /// Runs Python's signal handlers, and gives the observer the news. It answers whether to stop.
    fn attend(&self, py: Python, observer: Option<&Bound<PyAny>>) -> PyResult<()> {
        py.check_signals()?;
        logging::deliver(py)?;
        let News { progress, problems, commits } = mem::take(&mut *self.news.lock());
        if let Some(observer) = observer
            && observer.call1((progress, problems, to_python(py, &commits)?))?.is_truthy()?
        {
            self.stopped.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Attends until the job drops the other end of `running`.
    fn follow(
        &self,
        py: Python,
        observer: Option<&Bound<PyAny>>,
        running: mpsc::Receiver<()>,
    ) -> PyResult<()> {
        let running = Mutex::new(running);
        loop {
            let waited = py.detach(|| running.lock().recv_timeout(TICK));
            self.attend(py, observer).inspect_err(|_| self.stopped.store(true, Ordering::Relaxed))?;
            if waited != Err(mpsc::RecvTimeoutError::Timeout) {
                return Ok(());
            }
        }
    }
}

/// With 0 threads, one for each core.
fn pool(threads: usize) -> PyResult<ThreadPool> {
    if threads > MOST_THREADS {
        return Err(PyValueError::new_err(format!("threads is at most {MOST_THREADS}, not {threads}")));
    }
    let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "quipdb".into());
    builder.build().map_err(|cause| PyOSError::new_err(format!("cannot start threads: {cause}")))
}

/// Runs a long call. If a signal handler or the observer raises, it asks the job to stop, waits
/// until it has, and raises that.
pub fn long<T: Send>(
    py: Python,
    threads: usize,
    observer: Option<&Bound<PyAny>>,
    job: impl FnOnce(&Arc<Link>) -> Result<T> + Send,
) -> PyResult<T> {
    let (pool, link, (alive, running)) = (pool(threads)?, Arc::new(Link::default()), mpsc::channel());
    thread::scope(|scope| {
        let worker = thread::Builder::new().spawn_scoped(scope, || {
            let _alive = alive;
            pool.install(|| job(&link))
        })?;
        let followed = link.follow(py, observer, running);
        let outcome = py.detach(|| worker.join()).unwrap_or_else(|panic| resume_unwind(panic));
        // What went wrong before the stop is still worth telling.
        followed.inspect_err(|_| _ = link.attend(py, observer))?;
        outcome.map_err(raise)
    })
}

/// Runs a long call that changes nothing and cannot be stopped. On Ctrl-C it is left to end unheard.
pub fn abandonable<T: Send + 'static>(
    py: Python,
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let (pool, (alive, running)) = (pool(0)?, mpsc::channel());
    let worker = thread::Builder::new().spawn(move || {
        let _alive = alive;
        pool.install(job)
    })?;
    Link::default().follow(py, None, running)?;
    brief(py, || worker.join().unwrap_or_else(|panic| resume_unwind(panic)))
}
