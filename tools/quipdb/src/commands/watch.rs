//! `quipdb watch`.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use quipdb::frontend;
use quipdb::report::Event;

use crate::Status;
use crate::context::Context;
use crate::folders::{FolderArgs, observed, say_problems};
use crate::output::Output;
use crate::{progress, signals};

#[derive(clap::Args)]
pub struct Args {
    /// The folders to follow
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// Let a scan forget files even if over half of a folder's are gone, or their drive is missing
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    reading: FolderArgs,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let options = args.reading.options().force(args.force);
    frontend::check_add(&options, &args.folders)?;
    for folder in &args.folders {
        ensure!(folder.is_dir(), "{folder:?} is not a folder");
    }
    let (json, failure) = (context.json, Arc::new(OnceLock::new()));
    let (noted, seen) = (failure.clone(), failure.clone());
    let observer = move |event| match event {
        Event::Committed(tally) => {
            if let Err(cause) = progress::aside(|| Output::new(json).tally(tally)) {
                _ = noted.set(cause);
            }
        }
        event => say_problems(event),
    };
    // Upkeep has run in the background all along, so stopping does not wait for any.
    let database = context.options().open(context.path()?)?;
    observed(context, options, observer, |options| {
        let stop = move || signals::stop_requested() || seen.get().is_some();
        database.watch(&args.folders, &options.clone().until(stop))
    })?;
    Arc::into_inner(failure).and_then(OnceLock::into_inner).map_or(Ok(Status::Done), Err)
}
