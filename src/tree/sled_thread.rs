//! The thread that owns sled. sled can hang or panic on a full disk, so callers only send it work
//! and wait for a limited time, and nothing ever joins the thread.

use std::fs::{self, File};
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
/// Where in a new folder sled works until it is closed.
const SCRATCH: &str = "new";

/// A line's position in its keyspace, which is its key, and its value.
pub(super) type Write = (usize, Vec<u8>);
type Values = Vec<Vec<u8>>;

/// Whether sled can be used in this process. It starts its pool of threads once, so a child that is
/// forked after that has the pool without the threads, and would wait on it for ever.
pub(crate) fn can_run() -> bool {
    static FIRST_USER: AtomicU32 = AtomicU32::new(0);
    let own = std::process::id();
    FIRST_USER
        .compare_exchange(0, own, Ordering::Relaxed, Ordering::Relaxed)
        .err()
        .is_none_or(|first| first == own)
}

enum Request {
    Get(String, Vec<usize>),
    Read(String),
    Write(String, Vec<Write>),
    Close,
}

pub(super) struct SledThread<'a> {
    path: PathBuf,
    requests: Sender<Request>,
    answers: Receiver<sled::Result<Values>>,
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

    /// The values of those of these lines that it has.
    pub fn get(&mut self, keyspace: String, positions: Vec<usize>) -> Result<Values> {
        self.send(Request::Get(keyspace, positions))?;
        self.answer()
    }

    /// A keyspace's values, in key order.
    pub fn read(&mut self, keyspace: String) -> Result<Values> {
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

    fn answer(&mut self) -> Result<Values> {
        let deadline = Instant::now() + PATIENCE;
        let cause = loop {
            if !self.awaited {
                return Ok(Vec::new());
            }
            (self.proceed)()?;
            match self.answers.recv_timeout(POLL) {
                Ok(Ok(values)) => {
                    self.awaited = false;
                    return Ok(values);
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

fn serve(folder: &Path, requests: &Receiver<Request>, answers: &Sender<sled::Result<Values>>) {
    let answer = |result: sled::Result<Values>| drop(answers.send(result));
    // sled writes each line about three times over as its pages split, and syncs each time unless it is
    // temporary. So a new folder is, and its files are moved out before sled would delete them.
    let is_new = !folder.join("db").exists();
    let config = sled::Config::new().path(if is_new { folder.join(SCRATCH) } else { folder.to_owned() });
    let config = config.temporary(is_new).cache_capacity(CACHE_BYTES).segment_size(LOG_SEGMENT_BYTES);
    let opened = config.flush_every_ms(None).open();
    let Ok(db) = opened.map_err(|cause| answer(Err(cause))) else { return };
    answer(Ok(Vec::new()));
    for request in requests {
        let result = match request {
            Request::Get(keyspace, positions) => get(&db, &keyspace, &positions),
            Request::Read(keyspace) => read(&db, &keyspace),
            Request::Write(keyspace, writes) => write(&db, &keyspace, writes).map(|()| Vec::new()),
            Request::Close => {
                // Said before the drop, which is where sled hangs on a full disk.
                if let Err(cause) =
                    db.flush().and_then(|_| if is_new { Ok(move_out(folder)?) } else { Ok(()) })
                {
                    return answer(Err(cause));
                }
                drop(db);
                return answer(released(folder).map(|()| Vec::new()));
            }
        };
        answer(result);
    }
}

fn move_out(folder: &Path) -> io::Result<()> {
    let entries = fs::read_dir(folder.join(SCRATCH))?.collect::<io::Result<Vec<_>>>()?;
    entries.iter().try_for_each(|entry| fs::rename(entry.path(), folder.join(entry.file_name())))
}

fn key(position: usize) -> [u8; 4] {
    (position as u32).to_be_bytes()
}

fn get(db: &sled::Db, keyspace: &str, positions: &[usize]) -> sled::Result<Values> {
    let tree = db.open_tree(keyspace)?;
    positions
        .iter()
        .filter_map(|&position| tree.get(key(position)).transpose())
        .map(|value| Ok(value?.to_vec()))
        .collect()
}

fn read(db: &sled::Db, keyspace: &str) -> sled::Result<Values> {
    db.open_tree(keyspace)?.iter().values().map(|value| Ok(value?.to_vec())).collect()
}

fn write(db: &sled::Db, keyspace: &str, writes: Vec<Write>) -> sled::Result<()> {
    let tree = db.open_tree(keyspace)?;
    writes.into_iter().try_for_each(|(position, value)| tree.insert(key(position), value).map(drop))
}

/// sled's background threads go on writing for a moment after it is dropped; its lock outlasts them.
/// A shared lock waits for it just as well, and NFS grants no other on a file that is open to read.
fn released(folder: &Path) -> sled::Result<()> {
    File::open(folder.join("db"))?.lock_shared()?;
    // sled's own deletion of it may come a moment later.
    _ = fs::remove_dir(folder.join(SCRATCH));
    Ok(())
}
