//! The thread that owns sled. sled can hang or panic on a full disk, so callers only send it work
//! and wait for a limited time, and nothing ever joins the thread.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

const CACHE_BYTES: u64 = 32 << 20;
/// Above this size a value gets a file of its own; below it, a smaller folder wastes less.
const LOG_SEGMENT_BYTES: usize = 1 << 19;
/// One request is at most [`CHUNK`] writes or one keyspace's reads, which take a small part of this.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long work that is given up waits for sled to let go of the folder, which is deleted next.
const GRACE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(10);
const CHUNK: usize = 32_768;

/// A key and its value, or `None` to remove it.
pub(super) type Write = (Vec<u8>, Option<Vec<u8>>);
pub(super) type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

/// Whether sled can be used in this process. It starts its pool of threads once, so a child that is
/// forked after that has the pool without the threads, and would wait on it for ever.
pub(super) fn can_run() -> bool {
    static FIRST_USER: AtomicU32 = AtomicU32::new(0);
    let own = std::process::id();
    FIRST_USER
        .compare_exchange(0, own, Ordering::Relaxed, Ordering::Relaxed)
        .err()
        .is_none_or(|first| first == own)
}

enum Request {
    Read(String),
    Write(String, Vec<Write>),
    Close,
}

pub(super) struct SledThread<'a> {
    path: PathBuf,
    requests: Sender<Request>,
    answers: Receiver<sled::Result<Pairs>>,
    /// One write runs while the caller prepares the next.
    awaited: bool,
    proceed: &'a (dyn Fn() -> Result<()> + Sync),
}

impl<'a> SledThread<'a> {
    pub fn open(path: &Path, proceed: &'a (dyn Fn() -> Result<()> + Sync)) -> Result<SledThread<'a>> {
        let ((requests, inbox), (outbox, answers)) = (mpsc::channel(), mpsc::channel());
        let folder = path.to_owned();
        let thread = std::thread::Builder::new().name("quipdb-sled".to_owned());
        thread.spawn(move || serve(&folder, &inbox, &outbox)).map_err(Error::at(path))?;
        Ok(SledThread { path: path.to_owned(), requests, answers, awaited: true, proceed })
    }

    /// A keyspace's keys and values, in key order.
    pub fn read(&mut self, keyspace: String) -> Result<Pairs> {
        self.send(Request::Read(keyspace))?;
        self.answer()
    }

    /// A failure shows at the next call.
    pub fn write(&mut self, keyspace: &str, writes: Vec<Write>) -> Result<()> {
        let mut writes = writes.into_iter().peekable();
        while writes.peek().is_some() {
            self.send(Request::Write(keyspace.to_owned(), writes.by_ref().take(CHUNK).collect()))?;
        }
        Ok(())
    }

    /// Returns once sled has written everything and let go of its files.
    pub fn close(mut self) -> Result<()> {
        self.send(Request::Close)?;
        self.answer().map(drop)
    }

    fn send(&mut self, request: Request) -> Result<()> {
        self.answer()?;
        self.awaited = true;
        // If the thread has gone, the next answer says so.
        drop(self.requests.send(request));
        Ok(())
    }

    fn answer(&mut self) -> Result<Pairs> {
        let deadline = Instant::now() + PATIENCE;
        let cause = loop {
            if !self.awaited {
                return Ok(Vec::new());
            }
            (self.proceed)()?;
            match self.answers.recv_timeout(POLL) {
                Ok(Ok(pairs)) => {
                    self.awaited = false;
                    return Ok(pairs);
                }
                Ok(Err(cause)) => break io::Error::from(cause),
                Err(RecvTimeoutError::Disconnected) => break io::Error::other("sled panicked"),
                Err(RecvTimeoutError::Timeout) if Instant::now() > deadline => {
                    break io::Error::other("sled does not answer");
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        };
        Err(Error::at(&self.path)(cause))
    }
}

impl Drop for SledThread<'_> {
    fn drop(&mut self) {
        drop(self.requests.send(Request::Close));
        let deadline = Instant::now() + GRACE;
        while self.answers.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_ok() {}
    }
}

fn serve(folder: &Path, requests: &Receiver<Request>, answers: &Sender<sled::Result<Pairs>>) {
    let answer = |result: sled::Result<Pairs>| drop(answers.send(result));
    let config = sled::Config::new().path(folder).cache_capacity(CACHE_BYTES).segment_size(LOG_SEGMENT_BYTES);
    let opened = config.flush_every_ms(None).open();
    let Ok(db) = opened.map_err(|cause| answer(Err(cause))) else { return };
    answer(Ok(Vec::new()));
    for request in requests {
        let result = match request {
            Request::Read(keyspace) => read(&db, &keyspace),
            Request::Write(keyspace, writes) => write(&db, &keyspace, writes).map(|()| Vec::new()),
            Request::Close => {
                // Said before the drop, which is where sled hangs on a full disk.
                if let Err(cause) = db.flush() {
                    return answer(Err(cause));
                }
                drop(db);
                return answer(released(folder).map(|()| Vec::new()));
            }
        };
        answer(result);
    }
}

fn read(db: &sled::Db, keyspace: &str) -> sled::Result<Pairs> {
    db.open_tree(keyspace)?
        .iter()
        .map(|pair| pair.map(|(key, value)| (key.to_vec(), value.to_vec())))
        .collect()
}

fn write(db: &sled::Db, keyspace: &str, writes: Vec<Write>) -> sled::Result<()> {
    let tree = db.open_tree(keyspace)?;
    writes.into_iter().try_for_each(|(key, value)| match value {
        Some(value) => tree.insert(key, value).map(drop),
        None => tree.remove(key).map(drop),
    })
}

/// sled's background threads go on writing for a moment after it is dropped; its lock outlasts them.
/// A shared lock waits for it just as well, and NFS grants no other on a file that is open to read.
fn released(folder: &Path) -> sled::Result<()> {
    Ok(File::open(folder.join("db"))?.lock_shared()?)
}
