//! `quipdb watch`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::mpsc;

use anyhow::{Result, ensure};
use quipdb::{Database, Event};

use crate::Status;
use crate::context::Context;
use crate::folders::{FolderArgs, observed, say_problems};
use crate::output::Output;
use crate::progress;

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
    options.check(&args.folders)?;
    for folder in &args.folders {
        ensure!(folder.is_dir(), "{folder:?} is not a folder");
    }
    let (json, (failure, failed)) = (context.json, mpsc::channel());
    let observer = move |event| match event {
        Event::Committed(tally) => match progress::aside(|| Output::new(json).tally(tally)) {
            Ok(()) => ControlFlow::Continue(()),
            Err(cause) => ControlFlow::Break(_ = failure.send(cause)),
        },
        event => say_problems(event),
    };
    // Upkeep has run in the background all along, so stopping does not wait for any.
    let database = Database::open(context.path()?)?;
    observed(context, options, observer, |options| database.watch(&args.folders, options))?;
    failed.try_recv().map_or(Ok(Status::Done), Err)
}
