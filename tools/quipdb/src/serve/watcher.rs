//! `--watch`: the thread that writes.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Result, ensure};
use quipdb::{AddOptions, Database, Error, Options, frontend};
use thread_priority::{ThreadPriority, set_current_thread_priority};

use super::activity::Activity;
use crate::context::Context;
use crate::folders::{observed, say_problems};
use crate::{messages, signals};

/// Of 99, which on Linux is `nice` 10. At the very lowest, any busy program would stall the ingest.
const PRIORITY: u8 = 22;
/// How long a watch that has failed rests. The wait doubles, since each attempt is a whole scan.
const FIRST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(100);

/// Returns once the database exists and is locked. How the watch ended goes to `end`.
pub fn start(
    context: &Context,
    folders: Vec<PathBuf>,
    options: AddOptions,
    activity: Arc<Activity>,
    end: Sender<Result<()>>,
) -> Result<()> {
    frontend::check_add(&options, &folders)?;
    for folder in &folders {
        ensure!(folder.is_dir(), "{folder:?} is not a folder");
    }
    let (path, context, (open, opened)) = (context.path()?.to_owned(), context.clone(), mpsc::channel());
    activity.begin_ingest();
    thread::spawn(move || {
        // Before opening, so that the threads that decode and cluster inherit it.
        give_way();
        let database = match context.options().open(path) {
            Ok(database) => database,
            Err(cause) => return drop(open.send(Err(cause))),
        };
        _ = open.send(Ok(()));
        let noted = activity.clone();
        let observer = move |event| {
            noted.note(&event);
            say_problems(event)
        };
        let outcome = observed(&context, options, observer, |options| {
            keep_watching((database, context.options()), &folders, options, &activity)
        });
        _ = end.send(outcome);
    });
    Ok(opened.recv()??)
}

/// Searching needs no writer, so it goes on through a fault that may pass, such as a full disk.
fn keep_watching(
    (database, reopening): (Database, Options),
    folders: &[PathBuf],
    options: &AddOptions,
    activity: &Activity,
) -> quipdb::Result<()> {
    let (path, mut opened) = (database.path().to_owned(), Ok(database));
    let (mut rest, mut said) = (FIRST_REST, None);
    loop {
        let start = Instant::now();
        let cause = match opened.and_then(|database| database.watch(folders, options)) {
            Err(
                cause @ (Error::Io { .. } | Error::MustReopen(_) | Error::Locked(_) | Error::NoDatabase(_)),
            ) => cause,
            outcome => return outcome.map(drop),
        };
        if start.elapsed() > LONGEST_REST {
            (rest, said) = (FIRST_REST, None);
        }
        let kind = Some(mem::discriminant(&cause));
        if mem::replace(&mut said, kind) != kind {
            messages::say(format_args!("indexing has halted, and will be tried again: {cause}"));
        }
        activity.halt_ingest(cause.to_string());
        let until = Instant::now() + rest;
        while Instant::now() < until {
            if signals::stop_requested() {
                return Ok(());
            }
            thread::sleep(POLL);
        }
        rest = LONGEST_REST.min(2 * rest);
        opened = reopening.clone().create(false).open(&path);
    }
}

/// Lets requests have the processor before this thread, and on Linux before the threads that it starts.
fn give_way() {
    let low = PRIORITY.try_into().map_or(ThreadPriority::Min, ThreadPriority::Crossplatform);
    if let Err(cause) = set_current_thread_priority(low) {
        tracing::debug!("the ingest keeps its priority: {cause}");
    }
}
