//! `--watch`: the thread that writes.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;

use anyhow::{Result, ensure};
use quipdb::{AddOptions, Database};

use super::activity::Activity;
use super::lanes::give_way;
use crate::context::Context;
use crate::folders::{observed, say_problems};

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
