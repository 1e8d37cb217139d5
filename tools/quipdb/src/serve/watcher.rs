//! `--watch`: the thread that writes.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;

use anyhow::{Result, ensure};
use quipdb::{AddOptions, Database};
use thread_priority::{ThreadPriority, set_current_thread_priority};

use super::activity::Activity;
use crate::context::Context;
use crate::folders::{observed, say_problems};

/// Of 99, which on Linux is `nice` 10. At the very lowest, any busy program would stall the ingest.
const PRIORITY: u8 = 22;

/// Returns once the database exists and is locked. How the watch ended, at a signal or a fault, goes to `end`.
pub fn start(
    context: &Context,
    folders: Vec<PathBuf>,
    options: AddOptions,
    activity: Arc<Activity>,
    end: Sender<Result<()>>,
) -> Result<()> {
    options.check(&folders)?;
    for folder in &folders {
        ensure!(folder.is_dir(), "{folder:?} is not a folder");
    }
    let (path, context, (open, opened)) = (context.path()?.to_owned(), context.clone(), mpsc::channel());
    activity.begin_ingest();
    thread::spawn(move || {
        // Before opening, so that the threads that decode and cluster inherit it.
        give_way();
        let database = match Database::open(path) {
            Ok(database) => database,
            Err(cause) => return drop(open.send(Err(cause))),
        };
        _ = open.send(Ok(()));
        let observer = move |event| {
            activity.note(&event);
            say_problems(event)
        };
        let outcome = observed(&context, options, observer, |options| database.watch(&folders, options));
        drop(database);
        _ = end.send(outcome.map(drop));
    });
    Ok(opened.recv()??)
}

/// Lets requests have the processor before this thread, and on Linux before the threads that it starts.
fn give_way() {
    let low = PRIORITY.try_into().map_or(ThreadPriority::Min, ThreadPriority::Crossplatform);
    if let Err(cause) = set_current_thread_priority(low) {
        tracing::debug!("the ingest keeps its priority: {cause}");
    }
}
